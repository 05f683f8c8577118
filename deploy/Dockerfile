# docker build -f deploy/Dockerfile .                          for a CPU
# docker build -f deploy/Dockerfile --build-arg TORCH=cuda .   for an NVIDIA GPU
ARG TORCH=cpu

FROM python:3.11-slim AS cpu
ENV TORCH_INDEX=https://download.pytorch.org/whl/cpu

FROM python:3.11-slim AS cuda
ENV TORCH_INDEX=https://pypi.org/simple

FROM ${TORCH} AS build
WORKDIR /source
COPY requirements.lock ./
RUN python -m venv /opt/veneer && /opt/veneer/bin/pip install --index-url "$TORCH_INDEX" "$(grep ^torch== requirements.lock)"
COPY pyproject.toml README.md ./
COPY camera camera
COPY configs configs
COPY line_service line_service
COPY models models
RUN /opt/veneer/bin/pip install --constraint requirements.lock ".[links]"

FROM python:3.11-slim
COPY --from=build /opt/veneer /opt/veneer
RUN useradd --system --uid 10001 veneer && install -d -o veneer -m 0750 /var/lib/veneer
USER veneer
ENV PATH=/opt/veneer/bin:$PATH
VOLUME /var/lib/veneer
ENTRYPOINT ["veneer"]
CMD ["run", "--config", "/etc/veneer/line.toml"]
