PYTHON ?= python3
BIN = .venv/bin
DATA ?= ../shared/data

.PHONY: install demo test check benchmark gpu lock

install: .venv/installed

.venv/installed: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "$$(grep ^torch== requirements.lock)"
	$(BIN)/pip install --quiet --constraint requirements.lock --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/veneer demo

test: install
	$(BIN)/pytest -q

check: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: install
	$(BIN)/python -m benchmarks --data $(DATA) $(ONLY)

gpu: install
	$(BIN)/python -c 'import sys, torch; sys.exit(None if torch.cuda.is_available() else "no GPU")'
	$(BIN)/pytest -q tests/gpu
	$(BIN)/python -m benchmarks --data $(DATA) detection inpainting line

# Pins what is installed. CUDA's own packages follow torch's pin, and differ by platform. The pinned genicam has
# the simulator that the tests need, but no wheel for other platforms, which get a later one.
lock:
	$(BIN)/pip list --format=freeze --exclude-editable | grep -Eiv '^(pip|setuptools|nvidia|cuda|triton)' \
		| sed -e 's/+cpu//' -e '/^genicam==/s/$$/; platform_machine == "x86_64" and python_version < "3.14"/' > requirements.lock
