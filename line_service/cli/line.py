"""Commands that run the line."""

import json
import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from line_service.cli.common import Complaints, Config, Json, Out, conclude, group
from line_service.runtime.tuning import freeze_loaded_objects, keep_freed_memory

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
    from line_service.config.settings import load_settings
    from line_service.simulation.demo import Demo

    with tempfile.TemporaryDirectory(prefix="veneer-demo-") as scratch:
        given = {
            "CAMERA__SOURCE": "folder" if images else None,
            "CAMERA__FOLDER": images,
            "CAMERA__BELT__SHEETS": sheets,
            "CAMERA__BELT__SHEETS_PER_S": rate,
            "WORKERS": workers,
            "WEB__PORT": port,
            "DATA_DIR": data_dir or os.environ.get("VENEER_DATA_DIR", scratch),
            "PRODUCTS": json.dumps({"standard": {"recipe": recipe}}) if recipe else None,
        }
        # As variables, so that each of the line's processes gets them too.
        os.environ.update({f"VENEER_{name}": str(value) for name, value in given.items() if value is not None})
        conclude(Demo(load_settings("demo"), lambda text: print(text, flush=True)).run(), as_json)


@app.command()
def run(config: Config) -> None:
    """Start and supervise the line."""
    from line_service.config.settings import load_settings
    from line_service.runtime.service import Service
    from line_service.runtime.supervisor import Supervisor

    settings = load_settings(config)
    settings.check_products()
    Supervisor(settings, config).run(Service("supervisor"))


@app.command()
def camera(config: Config) -> None:
    """Run the camera process alone."""
    from line_service.acquisition.process import Acquisition
    from line_service.config.settings import load_settings
    from line_service.runtime.service import Service

    keep_freed_memory()
    service = Service("camera")
    Acquisition(load_settings(config)).run(service)


@app.command()
def controller(config: Config) -> None:
    """Run the controller and its page alone."""
    from line_service.config.settings import load_settings
    from line_service.controller.process import Controller
    from line_service.controller.standby import Standby
    from line_service.runtime.locks import lock
    from line_service.runtime.service import Service
    from line_service.store.database import loss_behind
    from line_service.web.server import serving

    service = Service("controller")
    settings = load_settings(config)
    try:
        with ExitStack() as resources:
            running = Controller(settings, resources)
            resources.enter_context(serving(settings, lambda: running.health, running.metrics.registry))
            running.run(service)
    except Exception as error:
        if not (cause := loss_behind(error, settings.data_dir)):
            raise
        standby = Standby(settings, cause)
        with lock(settings.data_dir, "controller"), serving(settings, lambda: standby.health, standby.metrics.registry):
            standby.run(service)


@app.command()
def worker(config: Config) -> None:
    """Run one worker alone."""
    from line_service.config.settings import load_settings
    from line_service.runtime.service import Service

    keep_freed_memory()
    service = Service("worker")
    settings = load_settings(config)
    from line_service.worker.process import Worker

    freeze_loaded_objects()
    Worker(settings, service).run()


@app.command()
def cutter_sim(
    config: Config, name: Annotated[str | None, typer.Option(help="By default, the first cutter.")] = None
) -> None:
    """Run a simulated cutter alone."""
    from line_service.config.settings import load_settings
    from line_service.runtime.service import Service
    from line_service.simulation.cutter import CutterSimulator

    service = Service("cutter-sim")
    settings = load_settings(config)
    CutterSimulator(settings, name or next(iter(settings.cutters))).run(service)


@app.command()
def check(config: Config) -> None:
    """Validate a config, then try its camera, weights, disk, store and cutters."""
    from configs import UserError
    from line_service.commissioning.checkup import checks
    from line_service.config.settings import load_settings

    complain = Complaints()
    for name, attempt in checks(load_settings(config)).items():
        try:
            print(f"ok  {name}: {attempt()}", flush=True)
        except (UserError, OSError) as error:
            complain(f"{name}: {error}")
    complain.exit()


@app.command()
def keys(
    out: Out,
    address: Annotated[
        list[str] | None, typer.Option(help="An address or name by which a PLC reaches OPC UA. Repeat for each.")
    ] = None,
    renew_opcua: Annotated[bool, typer.Option("--renew-opcua", help="Make only OPC UA's certificate anew.")] = False,
) -> None:
    """Make the keys that listening beyond this machine needs."""
    from line_service.transport.keys import make_certificate, make_keys

    if renew_opcua:
        make_certificate(out, address or [])
        print(f"Have each PLC trust {out / 'opcua.der'}, and then restart the controller.")
    else:
        print(f"The page's password, which is not stored: {make_keys(out, address or [])}")


@app.command()
def example(
    name: Annotated[str, typer.Argument(help="Such as lines/mill or recipes/ps-1. With none, lists them.")] = "",
) -> None:
    """Print a shipped config, recipe or set of dies, to copy and edit."""
    import configs

    folders = "lines", "recipes", "dies", "knowledge", "training", "training/inpainters"
    files = {f"{folder}/{stem}": path for folder in folders for stem, path in configs.shipped(folder).items()}
    if name and name not in files:
        raise configs.UserError(configs.unknown("example", name, list(files)))
    sys.stdout.buffer.write(files[name].read_bytes() if name else "\n".join([*files, ""]).encode())
