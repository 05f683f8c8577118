"""Writes simulated sheets as an ordinary data set, which is how they reach training."""

from pathlib import Path

import cv2

from camera.simulator.flaws import SHARES
from camera.simulator.scene import Scene

CLASSES = ["background", *SHARES]


def write_sample(scene: Scene, folder: Path, name: str) -> None:
    """Adds the scene to a data set of pictures and grey masks."""
    pictures = {"images": cv2.cvtColor(scene.picture, cv2.COLOR_RGB2BGR), "masks": scene.class_mask(CLASSES)}
    for part, picture in pictures.items():
        (folder / part).mkdir(parents=True, exist_ok=True)
        _, png = cv2.imencode(".png", picture)
        (folder / part / f"{name}.png").write_bytes(png.tobytes())
    (folder / "classes.txt").write_text("\n".join(CLASSES) + "\n")
