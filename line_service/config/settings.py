"""A line's config: a TOML file, overridden by VENEER_* variables."""

import hashlib
import os
import tempfile
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

import configs
from camera.calibration.model import Calibration, Travel
from camera.sources.nodes import GenicamSettings
from configs import Table, UserError
from line_service.config.product import Blobs, Product, ProductSettings
from line_service.config.shifts import Shifts
from models.bundle import inpainter_parts, shipped

_PATH_KEYS = "data_dir", "keys", "folder", "calibration", "cti"
_LONGEST_SOCKET_FOLDER = 70  # a Unix socket's path holds about a hundred bytes


class SimulatedBelt(Table):
    """A belt that carries a folder's pictures, or the simulator's."""

    sheets_per_s: NonNegativeFloat = 1  # 0: as fast as the line accepts them
    sheets: PositiveInt | None = None
    seed: NonNegativeInt = 0
    frame_px: int = Field(2048, ge=256, le=4096)
    flaws_per_sheet: NonNegativeFloat = 9
    trouble_every: PositiveInt | None = None  # so many sheets, one has a tool on it, a corner missing, or the like


class CameraSettings(Table):
    """Where frames come from, and how they become sheets."""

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

    @property
    def names_sheets(self) -> bool:
        """In a way that a cutter can read for itself."""
        return self.plc != "none" or bool(self.genicam.encoder_node)

    def calibrated(self) -> Calibration:
        if self.calibration:
            return Calibration.read(self.calibration)
        if not self.mm_per_px and not self.simulated:
            raise UserError("a real camera needs camera.calibration (see `veneer calibrate`) or camera.mm_per_px")
        return Calibration(mm_per_px=self.mm_per_px or 0.686, travel=self.travel)


class SimulatedCutter(Table):
    """How a simulated cutter behaves."""

    punch_s: NonNegativeFloat = 0  # a real one takes about a second
    taken_off_every: PositiveInt | None = None  # such sheets pass the camera and never arrive


class CutterSettings(Table):
    """One cutter, and its link."""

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
    """Where the page and the metrics are served."""

    host: str = "127.0.0.1"
    port: int = Field(8750, ge=1, le=65535)

    @property
    def url(self) -> str:
        return f"http://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"


class StoreSettings(Table):
    """How many pictures are kept."""

    pictures_gb: NonNegativeFloat = 20
    free_gb: NonNegativeFloat = 1  # pictures give way to keep this much of the disk free
    sample_one_in: PositiveInt = 200  # sheets, kept for retraining


class Settings(Table):
    """A whole line."""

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
            if cutter.punch and not cutter.simulated and not self.camera.simulated:
                self._refuse_unsafe_punching(name)
        return self

    def _refuse_unsafe_punching(self, cutter: str) -> None:
        if not self.camera.names_sheets:
            raise UserError(f"cutters.{cutter}.punch needs camera.plc or an encoder, for it to know each sheet by")
        if self.camera.mode == "sheet" and self.camera.genicam.times_itself:
            raise UserError(
                f"cutters.{cutter}.punch needs a sensor's line as camera.genicam.trigger, or else "
                'camera.mode = "continuous": a camera that times itself sees one sheet several times'
            )

    @property
    def first_product(self) -> str:
        """The one that runs until an operator chooses."""
        return self.product or next(iter(self.products))

    @property
    def simulated_belt_file(self) -> Path:
        """How the camera process and the simulated cutter share one simulated belt."""
        return self.data_dir / "belt.json"

    def build_product(self, name: str) -> tuple[Product, Blobs]:
        if name not in self.products:
            raise UserError(configs.unknown("product", name, list(self.products)))
        calibration = self.camera.calibrated()
        if calibration.knows_cutter and len({product.datum for product in self.products.values()}) > 1:
            raise UserError("the cutter's frame is calibrated from one datum side, so all products need the same datum")
        return Product.build(name, self.products[name], calibration)

    def check_products(self) -> None:
        """Refuses a bad recipe, set of dies or bundle before any process starts."""
        for name in self.products:
            self.build_product(name)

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
    try:
        variables = EnvSettingsSource(_Environment)()
    except SettingsError as error:
        raise UserError(f"a VENEER_ variable is not valid JSON: {error}") from None
    return Settings.check(configs.merged(written, _anchored(variables, Path.cwd())), name)


def _anchored(value: Any, base: Path, key: str = "") -> Any:
    """The value, with every path in it made absolute."""
    if isinstance(value, dict):
        return {name: _anchored(each, base, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_anchored(each, base, key) for each in value]
    if isinstance(value, str) and _is_path(key, value, base):
        return os.path.normpath(base / Path(value).expanduser())
    return value


def _is_path(key: str, value: str, base: Path) -> bool:
    """Some keys take either a path or a shipped name. A misspelt name stays a name, to be corrected as one."""
    shipped_names = {
        "recipe": configs.shipped("recipes"),
        "dies": configs.shipped("dies"),
        "detector": shipped(),
        "inpainter": shipped(),
    }
    if key not in shipped_names:
        return key in _PATH_KEYS
    name, _ = inpainter_parts(value)
    looks_like_path = bool(Path(value).suffix) or "/" in value or (base / name).exists()
    return name not in shipped_names[key] and looks_like_path
