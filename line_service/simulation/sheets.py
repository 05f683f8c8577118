"""`veneer simulate`: simulated sheets as a labelled data set."""

from pathlib import Path

from camera.simulator.dataset import write_sample
from camera.simulator.grain import SPECIES
from camera.simulator.scene import BACKLIGHT, DARK_BELT, Setup, render
from configs import UserError, unknown


def write_sheets(
    out: Path, count: int, frame_px: int, species: list[str], flaws: float, backlight: bool, seed: int
) -> None:
    """With no `species`, of them all."""
    if strangers := [name for name in species if name not in SPECIES]:
        raise UserError(unknown("species", strangers[0], list(SPECIES)))
    if out.exists() and any(out.iterdir()):
        raise UserError(f"{out} is not empty")
    belt = BACKLIGHT if backlight else DARK_BELT
    setup = Setup.filling(frame_px, species=tuple(species or SPECIES), flaws_per_sheet=flaws, belt=belt)
    for index in range(count):
        write_sample(render(setup, seed, index), out, f"sheet{seed}n{index:05}")
