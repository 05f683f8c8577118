"""The training loop that every model shares: a time budget, checkpoints, curves, and one process or many."""

import hashlib
import json
import logging
import shutil
import sys
import time
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from numpy.typing import NDArray
from pydantic import PositiveFloat, PositiveInt
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.utils.tensorboard import SummaryWriter

from configs import Table
from models.bundle import check_destination
from models.training.optimiser import Optimiser

_CHECKPOINT_EVERY_S = 30


class Stage(Table):
    """The part of a recipe that every stage of training has."""

    batch: PositiveInt
    rate: PositiveFloat
    weight_decay: float = 0.05
    muon: bool = True  # false leaves every weight to Adam, as the papers do


class Task(nn.Module):
    """The networks being trained, with their data. Called with the run's progress, it returns each loss term."""

    def preview(self) -> NDArray[np.uint8] | None:
        """An RGB picture of what the networks now make of some samples."""
        return None


class Run:
    """Keeps its checkpoints and curves beside the bundle. Another run of the same `plan` carries on from them."""

    def __init__(self, bundle: Path, plan: object, seed: int) -> None:
        check_destination(bundle)
        folder = bundle.absolute().with_name(f"{bundle.absolute().name}.training")
        identity = hashlib.sha256(json.dumps(plan, sort_keys=True).encode()).hexdigest()[:12]
        parallel = DistributedDataParallelKwargs(find_unused_parameters=True, broadcast_buffers=False)
        gpu = torch.cuda.is_available()
        precision = "bf16" if gpu or torch.cpu.get_capabilities().get("avx512_bf16") else "no"
        self._accelerator = Accelerator(cpu=not gpu, mixed_precision=precision, kwargs_handlers=[parallel])
        self.device: torch.device = self._accelerator.device
        self.leads: bool = self._accelerator.is_main_process
        self._checkpoints = folder / f"checkpoints-{identity}"
        self._checkpoints.mkdir(parents=True, exist_ok=True)
        self._curves = SummaryWriter(folder / "curves" / identity) if self.leads else None
        self.rng = np.random.default_rng([seed, self._accelerator.process_index])
        torch.manual_seed(seed)
        torch.set_flush_denormal(True)  # weights that decay towards zero otherwise slow a CPU severalfold
        logging.getLogger("accelerate").setLevel(logging.ERROR)

    def train(self, name: str, task: Task, stage: Stage, seconds: float) -> int:
        """Returns the number of samples seen. The rate follows the clock, so any budget ends in a settled model."""
        task.to(self.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        optimiser = Optimiser(task, stage.rate, stage.weight_decay, stage.muon)
        progress, steps = self._restore(name, task, optimiser)
        if steps and self.leads:
            print(f"{name} resumed at step {steps}", file=sys.stderr)
        step = self._accelerator.prepare(task)
        started, saved = time.monotonic() - progress * seconds, time.monotonic()
        recent: list[dict[str, Tensor]] = []
        columns = TextColumn(name), BarColumn(), TextColumn("{task.description}")
        with Progress(*columns, console=Console(stderr=True), disable=not self.leads) as bar:
            row = bar.add_task("", total=1)
            while progress < 1:
                terms = step(progress)
                optimiser.step(torch.stack(list(terms.values())).sum(), progress)
                recent.append({term: value.detach() for term, value in terms.items()})
                steps += 1
                # Every process must take the same rate and stop at the same step.
                clock = torch.tensor((time.monotonic() - started) / seconds, device=self.device)
                progress = min(float(self._accelerator.reduce(clock, "mean")), 1)
                bar.update(row, completed=progress, description=f"{(1 - progress) * seconds / 60:.1f} min left")
                if progress >= 1 or time.monotonic() - saved > _CHECKPOINT_EVERY_S:
                    if self.leads:
                        self._save(name, task, optimiser, progress, steps)
                        bar.console.print(
                            f"{name} {progress:4.0%}  step {steps}  {self._plot(name, task, recent, steps)}"
                        )
                    recent, saved = [], time.monotonic()
        task.eval()
        return steps * stage.batch * int(self._accelerator.num_processes)

    def finish(self) -> None:
        """Drops the checkpoints, once the bundle is safe."""
        self._accelerator.wait_for_everyone()
        if self._curves:
            self._curves.close()
            shutil.rmtree(self._checkpoints)
        self._accelerator.end_training()

    def _plot(self, name: str, task: Task, recent: list[dict[str, Tensor]], steps: int) -> str:
        assert self._curves
        means = {term: float(torch.stack([row[term] for row in recent if term in row]).mean()) for term in recent[-1]}
        for term, mean in means.items():
            self._curves.add_scalar(f"{name}/{term}", mean, steps)
        with torch.no_grad():
            if (picture := task.eval().preview()) is not None:
                self._curves.add_image(name, picture, steps, dataformats="HWC")
        task.train()
        self._curves.flush()
        return "  ".join(f"{term} {mean:.4f}" for term, mean in means.items())

    def _save(self, name: str, task: Task, optimiser: Optimiser, progress: float, steps: int) -> None:
        state = {f"task.{key}": value for key, value in task.state_dict().items()} | optimiser.state()
        state["position"] = torch.tensor([progress, steps], dtype=torch.float64)
        partial = self._checkpoints / f"{name}.partial"
        save_file({key: value.contiguous() for key, value in state.items()}, partial)
        partial.replace(self._checkpoints / f"{name}.safetensors")

    def _restore(self, name: str, task: Task, optimiser: Optimiser) -> tuple[float, int]:
        if not (path := self._checkpoints / f"{name}.safetensors").exists():
            return 0, 0
        state = load_file(path)
        task.load_state_dict({key: state[f"task.{key}"] for key in task.state_dict()})
        optimiser.restore(state)
        progress, steps = state["position"].tolist()
        self.rng.bit_generator.advance(int(steps) << 32)  # type: ignore[attr-defined]  # not the first batches again
        return progress, int(steps)
