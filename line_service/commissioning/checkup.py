"""`veneer check`: tries each part of a line without running it."""

import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial

from camera.calibration.model import Rectifier
from camera.sources.genicam import GenicamSource
from camera.sources.nodes import GenicamSettings
from configs import UserError
from line_service.acquisition.sources import pictures_of
from line_service.commissioning.cameras import grab
from line_service.config.settings import Settings
from line_service.cutter.links import open_link
from line_service.cutter.protocol import Signals, Status
from line_service.domain.files import PICTURES
from line_service.grading.placing import stamps_of
from line_service.runtime.locks import lock
from line_service.store import soundness, state
from line_service.store.database import StoreError, connect, has_store
from line_service.transport.keys import keys_for

_CUTTER_S = 4


def checks(settings: Settings) -> dict[str, Callable[[], str]]:
    """Each returns what it found, or raises UserError or OSError."""
    products = {f"product {name}": partial(_product, settings, name) for name in settings.products}
    cutters = {f"cutter {name}": partial(_cutter, settings, name) for name in settings.cutters}
    return {
        "addresses": lambda: _addresses(settings),
        "camera": lambda: _camera(settings),
        **products,
        "disk": lambda: _disk(settings),
        "store": lambda: _store(settings),
        **cutters,
    }


def _addresses(settings: Settings) -> str:
    addresses = [settings.web.url, settings.controller_endpoint()]
    return (
        ", ".join(f"{address} with keys" for address in addresses if keys_for(address, settings.keys))
        or "this machine only"
    )


def _camera(settings: Settings) -> str:
    calibration = settings.camera.calibrated()
    if settings.camera.simulated:
        picture = pictures_of(settings.camera)(0)
    else:
        lock(settings.data_dir, "controller").close()  # a running line has the camera
        untriggered: GenicamSettings = settings.camera.genicam.model_copy(update={"trigger": "free"})
        with closing(GenicamSource(untriggered)) as source:
            picture = grab(source, 5).rgb()
    height, width = Rectifier(calibration)(picture).shape[:2]
    belt = calibration.empty_belt
    if belt and belt.view_px != (width, height):
        raise UserError(f"the belt was taught at another size than {width} × {height} px: run `veneer calibrate belt`")
    taught = "its belt is taught" if belt else "warning: its belt is not taught (see `veneer calibrate belt`)"
    return f"{width} × {height} px at {calibration.mm_per_px} mm/px; {taught}"


def _product(settings: Settings, name: str) -> str:
    from line_service.inspection.cache import ModelCache  # slow to import, so the quick checks report first
    from models.runtime import best_device

    product, blobs = settings.build_product(name)
    stamps_of(product.patcher, "along")  # refuses dies that the margin fills
    device = best_device()
    ModelCache(blobs.__getitem__, device).warm_up(product)
    warnings = [f"warning: {each}" for each in product.recipe.warnings()]
    return "; ".join([f"recipe {product.recipe.name}, weights run on {device}", *warnings])


def _disk(settings: Settings) -> str:
    for folder in settings.data_dir, settings.data_dir / PICTURES:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=folder) as probe:
                probe.write(b"probe")
        except OSError as error:
            raise UserError(f"cannot write in {folder}: {error.strerror}") from None
    if (free_gb := shutil.disk_usage(settings.data_dir).free / 1e9) < settings.store.free_gb:
        raise UserError(f"{settings.data_dir} has {free_gb:.1f} GB free, less than store.free_gb")
    return f"{free_gb:.0f} GB free in {settings.data_dir}"


def _store(settings: Settings) -> str:
    if not has_store(settings.data_dir):
        return "none yet"
    return f"{soundness.verify(settings.data_dir)} sheets, all readable"


def _cutter(settings: Settings, name: str) -> str:
    cutter = settings.cutters[name]
    void_through = _void_through(settings)
    with lock(settings.data_dir, "controller"), closing(open_link(settings, name)) as link:
        if cutter.simulated:
            return "simulated"
        for beat in range(1, 10 * _CUTTER_S):
            link.signal(Signals(beat=beat, hold_infeed=True, void_through=void_through))
            if any(isinstance(message, Status) for message in link.poll()):
                return "answers; " + ("punching" if cutter.punch else "observing only")
            time.sleep(0.1)
    raise UserError(f"no heartbeat on the {cutter.link} link in {_CUTTER_S} s")


def _void_through(settings: Settings) -> int:
    """A cutter acts on the check's signals, and a lower number would bring voided jobs back."""
    if not has_store(settings.data_dir):
        return 0
    try:
        with closing(connect(settings.data_dir)) as database:
            return state.read(database, state.Choices).void_through
    except (UserError, StoreError):
        raise UserError("not tried, since the store cannot say which jobs are void") from None
