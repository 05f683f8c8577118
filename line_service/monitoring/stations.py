"""The metrics of the camera, a worker and the simulated cutter. Each serves its own, on a port that it reports."""

from typing import get_args

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    ProcessCollector,
    disable_created_metrics,
    start_http_server,
)

from camera.sources import FaultKind

disable_created_metrics()


def new_registry() -> CollectorRegistry:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    return registry


class _Served:
    def __init__(self) -> None:
        self._registry = new_registry()
        self.port = start_http_server(0, "127.0.0.1", self._registry)[0].server_port


class CameraMetrics(_Served):
    """The camera process's."""

    def __init__(self) -> None:
        super().__init__()
        self.frames = Counter("veneer_frames", "Whole frames read.", registry=self._registry)
        self.faults = Counter("veneer_frame_faults", "Camera faults.", ["kind"], registry=self._registry)
        self.held = Gauge(
            "veneer_camera_held_bytes", "Frames whose outcome is not yet stored.", registry=self._registry
        )
        for kind in get_args(FaultKind):
            self.faults.labels(kind)


class WorkerMetrics(_Served):
    """One worker's."""

    def __init__(self) -> None:
        super().__init__()
        self.busy = Counter("veneer_worker_busy_seconds", "Time spent on sheets.", registry=self._registry)
        self.failures = Counter(
            "veneer_worker_failures", "Sheets that raised an error.", ["reason"], registry=self._registry
        )
        self.gpu_memory = Gauge("veneer_gpu_memory_bytes", "GPU memory reserved; 0 on a CPU.", registry=self._registry)
        for reason in "gpu_memory", "worker_error":
            self.failures.labels(reason)


class CutterMetrics(_Served):
    """The simulated cutter's."""

    def __init__(self) -> None:
        super().__init__()
        self.punches = Counter("veneer_simulated_punches", "Punches made.", registry=self._registry)
        self.diverted = Counter("veneer_simulated_diverted", "Sheets that came with no job.", registry=self._registry)
