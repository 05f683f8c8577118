"""Run by another Python: YOLO11n's forward pass at 2048 × 2048 in float32, in seconds, by runtime."""

import json
import os
import tempfile
import timeit

os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=tempfile.gettempdir())

import torch  # noqa: I001  # must come first
import onnxruntime
from ultralytics import YOLO, settings

settings.update({"sync": False})
onnxruntime.disable_telemetry_events()
threads, picture = int(os.environ["OMP_NUM_THREADS"]), torch.rand(1, 3, 2048, 2048)
with tempfile.TemporaryDirectory() as folder, torch.no_grad():
    os.chdir(folder)
    model, options = YOLO("yolo11n.yaml"), onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model.export(format="onnx", imgsz=2048, simplify=False), options)
    torch.set_num_threads(threads)
    network = model.model.fuse().eval().to(memory_format=torch.channels_last)
    runs = {"onnxruntime": lambda: session.run(None, {"images": picture.numpy()}), "torch": lambda: network(picture)}
    print(json.dumps({name: sorted(timeit.repeat(run, number=1, repeat=5))[2] for name, run in runs.items()}))
