import pytest
import torch

from models.training import run
from models.training.run import Run, Stage, Task


class PowerCutError(Exception):
    pass


class UnevenTask(Task):
    """Draws batches of 1, 2 and 3 in turn, whatever the recipe says."""

    def __init__(self, most_steps=None):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)
        self.most_steps = most_steps
        self.sizes = []

    def forward(self, progress):
        if len(self.sizes) == self.most_steps:
            raise PowerCutError
        self.last_batch_size = 1 + len(self.sizes) % 3
        self.sizes.append(self.last_batch_size)
        return {"loss": self.layer(torch.ones(self.last_batch_size, 1)).float().square().mean()}


def test_the_samples_drawn_are_counted_across_a_resume(tmp_path, monkeypatch):
    monkeypatch.setattr(run, "_CHECKPOINT_EVERY_S", -1)
    stage = Stage(batch=16, rate=0.01)
    with pytest.raises(PowerCutError):
        Run(tmp_path / "bundle", "plan", 0).train("task", UnevenTask(most_steps=5), stage, seconds=600)

    resumed = UnevenTask()
    samples = Run(tmp_path / "bundle", "plan", 0).train("task", resumed, stage, seconds=0.1)
    assert resumed.sizes
    assert samples == (1 + 2 + 3 + 1 + 2) + sum(resumed.sizes)
