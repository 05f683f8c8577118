"""A line's config: a TOML file, overridden by VENEER_* variables."""

import hashlib
import os
import tempfile
from datetime import time
from pathlib import Path
from typing import Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

import configs
from camera.calibration.model import Calibration, Travel
from camera.sources.nodes import GenicamSettings
from configs import Table, UserError
from line_service.product import ProductSettings
from models.bundle import inpainter_parts, shipped

_LONGEST_SOCKET_FOLDER = 70  # a Unix socket's path holds about a hundred bytes


class SimulatedBelt(Table):
    sheets_per_s: NonNegativeFloat = 1  # 0: as fast as the line accepts them
    sheets: PositiveInt | None = None
    seed: NonNegativeInt = 0
    frame_px: int = Field(2048, ge=256, le=4096)
    flaws_per_sheet: NonNegativeFloat = 9


class CameraSettings(Table):
    source: Literal["genicam", "folder", "simulator"] = "genicam"
    genicam: GenicamSettings = GenicamSettings()
    folder: Path | None = None
    belt: SimulatedBelt = SimulatedBelt()  # carries the folder's or the simulator's pictures
    calibration: Path | None = None
    mm_per_px: PositiveFloat | None = None  # without a calibration
    travel: Travel = "up"  # without a calibration
    mode: Literal["sheet", "continuous"] = "sheet"  # one frame of each sheet, or overlapping frames of the belt
    plc: Literal["none", "position", "id"] = "none"  # what a cutter link tells of the sheet under the camera
    speed_mm_per_s: PositiveFloat = 2000
    longest_sheet_mm: PositiveFloat = 3500
    silence_s: PositiveFloat = 5
    buffer_mb: PositiveInt = 256

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if self.source == "folder" and not self.folder:
            raise UserError("the source 'folder' needs a folder")
        if self.simulated and self.mode == "continuous":
            raise UserError("a simulated belt gives one frame of each sheet: the mode must be 'sheet'")
        return self

    @property
    def simulated(self) -> bool:
        return self.source != "genicam"

    def calibrated(self) -> Calibration:
        if self.calibration:
            return Calibration.read(self.calibration)
        if not self.mm_per_px and not self.simulated:
            raise UserError("a real camera needs camera.calibration (see `veneer calibrate`) or camera.mm_per_px")
        return Calibration(mm_per_px=self.mm_per_px or 0.686, travel=self.travel)


class SimulatedCutter(Table):
    punch_s: NonNegativeFloat = 0  # a real one takes about a second
    taken_off_every: PositiveInt | None = None  # such sheets pass the camera and never arrive


class CutterSettings(Table):
    link: Literal["zeromq", "opcua", "folder"] = "zeromq"
    endpoint: str | None = None  # where the link listens; by default on this machine only
    folder: Path | None = None
    punch: bool = False  # false: jobs go out without their punches
    buffer: PositiveInt = 32  # open jobs; with every cutter's full, the line asks to hold the infeed
    report_s: PositiveFloat = 600  # an accepted job with no report by then is `unknown`
    simulated: SimulatedCutter | None = None

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if self.link == "folder" and not self.folder:
            raise UserError("the link 'folder' needs a folder")
        if self.simulated and self.link != "zeromq":
            raise UserError("the simulated cutter speaks only the link 'zeromq'")
        return self


class WebSettings(Table):
    host: str = "127.0.0.1"
    port: int = Field(8750, ge=1, le=65535)

    @property
    def url(self) -> str:
        return f"http://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"


class StoreSettings(Table):
    pictures_gb: NonNegativeFloat = 20
    free_gb: NonNegativeFloat = 1  # pictures give way to keep this much of the disk free
    sample_one_in: PositiveInt = 200  # sheets, kept for retraining


class Shifts(Table):
    time_zone: ZoneInfo = ZoneInfo("UTC")
    starts: list[time] = Field([time(6), time(14), time(22)], min_length=1)


class Settings(Table):
    data_dir: Path = Path("veneer-data")
    travel_s: PositiveFloat = 4  # from a sheet's last frame to the cutter
    workers: NonNegativeInt = 1  # that `veneer run` starts
    watchdog_s: PositiveFloat = 6
    endpoint: str | None = None  # where the camera and the workers find the controller
    keys: Path | None = None
    product: str | None = None  # until an operator chooses; by default the first
    products: dict[str, ProductSettings] = Field({"default": ProductSettings()}, min_length=1)
    camera: CameraSettings = CameraSettings()
    cutters: dict[str, CutterSettings] = Field({"cutter": CutterSettings()}, min_length=1)
    web: WebSettings = WebSettings()
    store: StoreSettings = StoreSettings()
    shifts: Shifts = Shifts()

    @model_validator(mode="after")
    def _safe(self) -> Self:
        if self.product is not None and self.product not in self.products:
            raise UserError(configs.unknown("product", self.product, list(self.products)))
        for name, cutter in self.cutters.items():
            if not name.replace("-", "_").isidentifier() or len(name) > 24:
                raise UserError(f"a cutter's name is a word of up to 24 letters, digits, - and _, not '{name}'")
            blind = not self.camera.simulated and self.camera.plc == "none" and not self.camera.genicam.encoder_node
            if cutter.punch and not cutter.simulated and blind:
                raise UserError(
                    f"cutters.{name}.punch needs camera.plc or an encoder, for the cutter to know each sheet by"
                )
        return self

    def socket(self, name: str) -> str:
        """A Unix socket that only this user can reach."""
        folder = self.data_dir / "sockets"
        if len(os.fsencode(folder)) > _LONGEST_SOCKET_FOLDER:
            folder = Path(tempfile.gettempdir(), f"veneer-{hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]}")
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if folder.lstat().st_uid != os.getuid() or folder.lstat().st_mode & 0o077:
            raise UserError(f"{folder} must belong to this user alone")
        return f"ipc://{folder / name}"

    def controller_endpoint(self) -> str:
        return self.endpoint or self.socket("controller")

    def cutter_endpoint(self, name: str) -> str:
        cutter = self.cutters[name]
        return cutter.endpoint or ("opc.tcp://127.0.0.1:4840" if cutter.link == "opcua" else self.socket(f"to-{name}"))


class _Environment(BaseSettings, Settings):
    model_config = SettingsConfigDict(env_prefix="VENEER_", env_nested_delimiter="__")


def load_settings(name: str | Path) -> Settings:
    """Paths in the file count from its folder, and those in variables from the current one."""
    path = configs.locate("lines", name)
    base = Path.cwd() if path in configs.shipped("lines").values() else path.absolute().parent
    written = _anchored({"data_dir": "veneer-data"} | configs.read(path), base)
    return Settings.check(configs.merged(written, _anchored(EnvSettingsSource(_Environment)(), Path.cwd())), name)


def _anchored(value: Any, base: Path, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _anchored(each, base, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_anchored(each, base, key) for each in value]
    names = {
        "recipe": configs.shipped("recipes"),
        "dies": configs.shipped("dies"),
        "detector": shipped(),
        "inpainter": shipped(),
    }
    if isinstance(value, str) and key in ("data_dir", "keys", "folder", "calibration", "cti", *names):
        bare = key in names and (
            inpainter_parts(value)[0] in names[key]
            or not (Path(value).suffix or "/" in value or (base / inpainter_parts(value)[0]).exists())
        )
        return value if bare else os.path.normpath(base / Path(value).expanduser())
    return value
