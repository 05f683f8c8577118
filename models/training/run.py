"""The training loop that every model shares: a time budget, checkpoints, curves, and one process or many."""

import hashlib
import json
import logging
import shutil
import sys
import time
from dataclasses import dataclass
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

    last_batch_size: int  # how many samples that call drew, which need not be the recipe's `batch`

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def preview(self) -> NDArray[np.uint8] | None:
        """An RGB picture of what the networks now make of some samples."""
        return None


def contact_sheet(rows: list[Tensor]) -> NDArray[np.uint8]:
    """Batches of (N, 3, H, W) from 0 to 1 as one RGB picture, with a row for each batch."""
    columns = torch.cat(rows, 2)
    sheet = torch.cat(list(columns), 2)
    pixels = (sheet.clamp(0, 1) * 255).byte()
    return pixels.permute(1, 2, 0).cpu().numpy()


@dataclass
class _Position:
    """How far a stage has come."""

    progress: float = 0  # from 0 to 1
    steps: int = 0
    samples: int = 0  # over all processes


class Run:
    """Keeps its checkpoints and curves beside the bundle. Another run of the same `plan` carries on from them."""

    def __init__(self, bundle: Path, plan: object, seed: int) -> None:
        check_destination(bundle)
        folder = bundle.absolute().with_name(f"{bundle.absolute().name}.training")
        identity = hashlib.sha256(json.dumps(plan, sort_keys=True).encode()).hexdigest()[:12]
        parallel = DistributedDataParallelKwargs(find_unused_parameters=True, broadcast_buffers=False)
        gpu = torch.cuda.is_available()
        has_bfloat16 = gpu or torch.cpu.get_capabilities().get("avx512_bf16")
        precision = "bf16" if has_bfloat16 else "no"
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
        """Returns the number of samples drawn, by all processes and before any resume too.

        The rate follows the clock, so any budget ends in a settled model.
        """
        task.to(self.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        optimiser = Optimiser(task, stage.rate, stage.weight_decay, stage.muon)
        position = self._restore(name, task, optimiser)
        if position.steps and self.leads:
            print(f"{name} resumed at step {position.steps}", file=sys.stderr)
        parallel_task = self._accelerator.prepare(task)
        started_s = time.monotonic() - position.progress * seconds
        saved_s = time.monotonic()
        recent: list[dict[str, Tensor]] = []  # each step's loss terms since the last checkpoint
        columns = TextColumn(name), BarColumn(), TextColumn("{task.description}")
        with Progress(*columns, console=Console(stderr=True), disable=not self.leads) as bar:
            row = bar.add_task("", total=1)
            while position.progress < 1:
                terms = parallel_task(position.progress)
                loss = torch.stack(list(terms.values())).sum()
                optimiser.step(loss, position.progress)
                recent.append({term: value.detach() for term, value in terms.items()})
                self._advance(position, (time.monotonic() - started_s) / seconds, task.last_batch_size)
                minutes_left = (1 - position.progress) * seconds / 60
                bar.update(row, completed=position.progress, description=f"{minutes_left:.1f} min left")

                if position.progress >= 1 or time.monotonic() - saved_s > _CHECKPOINT_EVERY_S:
                    if self.leads:
                        self._save(name, task, optimiser, position)
                        losses = self._plot(name, task, recent, position.steps)
                        bar.console.print(f"{name} {position.progress:4.0%}  step {position.steps}  {losses}")
                    recent = []
                    saved_s = time.monotonic()
        task.eval()
        return position.samples

    def _advance(self, position: _Position, own_progress: float, own_samples: int) -> None:
        """Pools one step over the processes, which must all take the same rate and stop at the same step."""
        own = torch.tensor([own_progress, own_samples], device=self.device)
        progress_sum, samples = self._accelerator.reduce(own, "sum").tolist()
        position.progress = min(progress_sum / self._accelerator.num_processes, 1)
        position.steps += 1
        position.samples += round(samples)

    def finish(self) -> None:
        """Drops the checkpoints, once the bundle is safe."""
        self._accelerator.wait_for_everyone()
        if self._curves:
            self._curves.close()
            shutil.rmtree(self._checkpoints)
        self._accelerator.end_training()

    def _plot(self, name: str, task: Task, recent: list[dict[str, Tensor]], steps: int) -> str:
        """Adds the mean of each loss term, and a preview, to the curves. Returns the means as text."""
        assert self._curves
        means = {}
        for term in recent[-1]:
            values = [row[term] for row in recent if term in row]
            means[term] = float(torch.stack(values).mean())
            self._curves.add_scalar(f"{name}/{term}", means[term], steps)
        with torch.no_grad():
            picture = task.eval().preview()
        task.train()
        if picture is not None:
            self._curves.add_image(name, picture, steps, dataformats="HWC")
        self._curves.flush()
        return "  ".join(f"{term} {mean:.4f}" for term, mean in means.items())

    def _save(self, name: str, task: Task, optimiser: Optimiser, position: _Position) -> None:
        state = {f"task.{key}": value for key, value in task.state_dict().items()} | optimiser.state()
        state["position"] = torch.tensor([position.progress, position.steps, position.samples], dtype=torch.float64)
        partial = self._checkpoints / f"{name}.partial"
        save_file({key: value.contiguous() for key, value in state.items()}, partial)
        partial.replace(self._checkpoints / f"{name}.safetensors")

    def _restore(self, name: str, task: Task, optimiser: Optimiser) -> _Position:
        path = self._checkpoints / f"{name}.safetensors"
        if not path.exists():
            return _Position()
        state = load_file(path)
        task.load_state_dict({key: state[f"task.{key}"] for key in task.state_dict()})
        optimiser.restore(state)
        progress, *counts = state["position"].tolist()  # an older checkpoint has no count of samples
        position = _Position(progress, *map(int, counts))
        self.rng.bit_generator.advance(position.steps << 32)  # type: ignore[attr-defined]  # not the same batches again
        return position
