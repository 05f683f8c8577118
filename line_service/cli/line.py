"""Commands that run the line."""

import json
import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from configs import UserError
from line_service.cli.common import Complaints, Config, Json, Out, conclude, group, keep_freed_memory

app = group()


@app.command()
def demo(
    images: Annotated[Path | None, typer.Option(help="Pictures at 0.686 mm/px, instead of simulated sheets.")] = None,
    recipe: str | None = None,
    sheets: Annotated[int | None, typer.Option(min=1, help="Stop after so many.")] = None,
    rate: Annotated[
        float | None, typer.Option(min=0, help="Sheets a second; 0 is as fast as they are accepted.")
    ] = None,
    workers: Annotated[int | None, typer.Option(min=1)] = None,
    data_dir: Annotated[Path | None, typer.Option(help="By default, a temporary folder.")] = None,
    port: int | None = None,
    as_json: Json = False,
) -> None:
    """Run the whole line with a simulated belt and cutter."""
    from line_service.demo import Demo
    from line_service.settings import load_settings

    with tempfile.TemporaryDirectory(prefix="veneer-demo-") as scratch:
        given = {
            "CAMERA__SOURCE": images and "folder",
            "CAMERA__FOLDER": images,
            "CAMERA__BELT__SHEETS": sheets,
            "CAMERA__BELT__SHEETS_PER_S": rate,
        }
        given |= {
            "WORKERS": workers,
            "WEB__PORT": port,
            "DATA_DIR": data_dir or os.environ.get("VENEER_DATA_DIR", scratch),
        }
        given["PRODUCTS"] = recipe and json.dumps({"standard": {"recipe": recipe}})
        os.environ.update({f"VENEER_{name}": str(value) for name, value in given.items() if value is not None})
        conclude(Demo(load_settings("demo"), lambda text: print(text, flush=True)).run(), as_json)


@app.command()
def run(config: Config) -> None:
    """Start and supervise the line."""
    from line_service.product import Product
    from line_service.service import Service
    from line_service.settings import load_settings
    from line_service.supervisor import Supervisor

    settings = load_settings(config)
    for name, product in settings.products.items():
        Product.build(name, product, settings.camera.calibrated())
    Supervisor(settings, config).run(Service("supervisor"))


@app.command()
def camera(config: Config) -> None:
    """Run the camera process alone."""
    from line_service.acquisition.process import Acquisition
    from line_service.service import Service
    from line_service.settings import load_settings

    keep_freed_memory()
    service = Service("camera")
    Acquisition(load_settings(config)).run(service)


@app.command()
def controller(config: Config) -> None:
    """Run the controller and its page alone."""
    from line_service.controller.process import Controller
    from line_service.service import Service
    from line_service.settings import load_settings
    from line_service.web.server import serving

    service, settings = Service("controller"), load_settings(config)
    with ExitStack() as resources:
        running = Controller(settings, resources)
        resources.enter_context(serving(settings, lambda: running.health, running.metrics.registry))
        running.run(service)


@app.command()
def worker(config: Config) -> None:
    """Run one worker alone."""
    from line_service.service import Service
    from line_service.settings import load_settings

    keep_freed_memory()
    service, settings = Service("worker"), load_settings(config)
    from line_service.worker import Worker

    Worker(settings, service).run()


@app.command()
def cutter_sim(
    config: Config, name: Annotated[str | None, typer.Option(help="By default, the first cutter.")] = None
) -> None:
    """Run a simulated cutter alone."""
    from line_service.cutter.simulator import CutterSimulator
    from line_service.service import Service
    from line_service.settings import load_settings

    service, settings = Service("cutter-sim"), load_settings(config)
    CutterSimulator(settings, name or next(iter(settings.cutters))).run(service)


@app.command()
def check(config: Config) -> None:
    """Validate a config, then try its camera, weights, disk and cutters."""
    from line_service.checkup import checks
    from line_service.settings import load_settings

    complain = Complaints()
    for name, attempt in checks(load_settings(config)).items():
        try:
            print(f"ok  {name}: {attempt()}", flush=True)
        except (ValueError, OSError) as error:
            complain(f"{name}: {error}")
    complain.exit()


@app.command()
def keys(out: Out) -> None:
    """Make the keys that listening beyond this machine needs."""
    from line_service.keys import make_keys

    print(f"The page's password, which is not stored: {make_keys(out)}")


@app.command()
def example(
    name: Annotated[str, typer.Argument(help="Such as lines/mill or recipes/ps-1. With none, lists them.")] = "",
) -> None:
    """Print a shipped config, recipe or set of dies, to copy and edit."""
    import configs

    folders = "lines", "recipes", "dies", "knowledge", "training", "training/inpainters"
    files = {f"{folder}/{stem}": path for folder in folders for stem, path in configs.shipped(folder).items()}
    if name and name not in files:
        raise UserError(configs.unknown("example", name, list(files)))
    sys.stdout.buffer.write(files[name].read_bytes() if name else "\n".join([*files, ""]).encode())
