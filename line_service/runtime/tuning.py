"""Settings of the process itself. This imports no numerical library, since those read them as they load."""

import ctypes
import gc
import os

_TRIM_THRESHOLD = -1  # glibc's names for mallopt
_MMAP_THRESHOLD = -3


def tune_process() -> None:
    """Must come before any numerical library is imported."""
    if threads := os.environ.get("OMP_NUM_THREADS"):
        os.environ.setdefault("OPENCV_FOR_THREADS_NUM", threads)
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # torch's idle threads would spin while onnxruntime's work
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", ORT_DISABLE_TELEMETRY="1")


def keep_freed_memory() -> None:
    """glibc hands each large array back to the kernel, and faulting it in again takes a third of a sheet's time."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_TRIM_THRESHOLD, 256 * 2**20)
        mallopt(_MMAP_THRESHOLD, 128 * 2**20)


def freeze_loaded_objects() -> None:
    """Once torch is imported, a full garbage collection walks its objects for a tenth of a second, in mid-sheet."""
    gc.freeze()
