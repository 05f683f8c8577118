"""Runs a network the fastest way that the device allows."""

import io
import logging
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout

import onnxruntime
import torch
from torch import Tensor, nn

from configs import UserError

Runner = Callable[..., list[Tensor]]  # a network's inputs to its outputs, always as a list of floats
_FATAL_ONLY = 4  # onnxruntime's log level

onnxruntime.disable_telemetry_events()


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def wake(device: torch.device) -> None:
    """CUDA's first convolution takes seconds, which must pass before a watchdog starts counting."""
    with half_precision(device):
        conv = nn.Conv2d(8, 8, 3, device=device)
        conv(torch.zeros(1, 8, 16, 16, device=device)).cpu()


def half_precision(device: torch.device) -> torch.autocast:
    """On CUDA only: a CPU is slower in it."""
    return torch.autocast(device.type, torch.float16, enabled=device.type == "cuda")


def runner(network: nn.Module, graph: bytes | None, device: torch.device) -> Runner:
    """onnxruntime on a CPU when there is a graph, as it takes half the time. Otherwise torch."""
    if graph and device.type == "cpu":
        return _onnx_runner(graph)
    network.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]

    @torch.inference_mode()
    def run(*inputs: Tensor) -> list[Tensor]:
        with half_precision(device):
            outputs = network(*inputs)
        if isinstance(outputs, Tensor):
            return [outputs.float()]
        return [output.float() for output in outputs]

    return run


def _onnx_runner(graph: bytes) -> Runner:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # other processes need the cores
    options.enable_mem_pattern = False  # it plans memory for each input size, and no two sheets are alike
    options.log_severity_level = _FATAL_ONLY
    try:
        session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    except Exception as error:  # its errors share no narrower base
        raise UserError(f"the bundle's graph is damaged: {error}") from None
    names = [each.name for each in session.get_inputs()]

    def run(*inputs: Tensor) -> list[Tensor]:
        feed = {name: tensor.contiguous().numpy() for name, tensor in zip(names, inputs, strict=True)}
        return [torch.from_numpy(output) for output in session.run(None, feed)]

    return run


def export_graph(network: nn.Module, example: tuple[Tensor, ...], free_axes: list[tuple[int, ...]]) -> bytes:
    """The network as ONNX. `free_axes` gives, for each input, the axes whose length may change."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    shapes = [dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for axes in free_axes]
    with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
        program = torch.onnx.export(network.cpu().eval(), example, dynamic_shapes=shapes, dynamo=True)
    assert program
    model = program.model_proto
    for part in (model.graph, *model.graph.node, *model.graph.value_info, *model.graph.initializer):
        part.ClearField("metadata_props")  # stack traces, with the paths of the machine that trained it
    return bytes(model.SerializeToString())
