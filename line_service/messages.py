"""What the camera, the workers and the controller say to each other."""

from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from camera.formats import Layout
from line_service.record import Frozen, Identity, Plug, Point, Record

Word = Annotated[str, Field(pattern=r"^[\w-]{1,64}$")]
Port = Annotated[int, Field(ge=0, le=65535)]


class Message(Frozen):
    version: Literal[1] = 1


class BeltState(Frozen):
    """As a PLC reports it."""

    running: bool
    speed_mm_per_s: float = Field(0, ge=0)
    position_mm: float = Field(0, ge=-1e15, le=1e15)
    sheet_id: str = Field("", max_length=200)  # of the sheet under the camera


class Sighting(Message):
    """One entry in the camera's numbered account of the belt."""

    session: Word
    sequence: int = Field(ge=0, lt=2**62)
    boot: str = ""  # of the controller whose clock `at_s` is on
    at_s: float
    identity: Identity


class Capture(Sighting):
    """One sheet. Its frames follow, unless it has a fault."""

    type: Literal["capture"] = "capture"
    fault: Word | None = None
    layouts: list[Layout] = []
    tops_px: list[int] = []
    rows: int | None = None  # of the stitched picture


class Blind(Sighting):
    """Sheets may have passed unseen since the sighting before this one."""

    type: Literal["blind"] = "blind"
    reason: Word


class CameraStatus(Message):
    type: Literal["camera"] = "camera"
    session: Word
    fault: Word | None
    detail: str
    metrics_port: Port


class Pulse(Message):
    """The controller's heartbeat, and its acknowledgement of a session's sightings."""

    type: Literal["pulse"] = "pulse"
    boot: str
    clock_s: float
    received: int
    stored: int
    ready: bool  # a worker and a cutter are there
    room: int  # sheets that the line can have in hand without making any wait long
    belt: BeltState | None
    belt_age_s: float


class Ready(Message):
    type: Literal["ready"] = "ready"
    product: str  # the one that it has loaded
    last_lease: str
    metrics_port: Port


class Load(Message):
    type: Literal["load"] = "load"
    product: str


class Fetch(Message):
    type: Literal["fetch"] = "fetch"
    key: str


class Blob(Message):
    """Its content follows, if the controller has it."""

    type: Literal["blob"] = "blob"
    key: str


class Lease(Message):
    type: Literal["lease"] = "lease"
    id: str
    capture: Capture
    product: str
    time_left_s: float
    templates: bool
    dirt_px: list[Point] = []
    taken: dict[str, list[list[float]]] = {}  # of the stock


class Planned(Message):
    type: Literal["planned"] = "planned"
    lease: str
    record: Record


class Fitted(Message):
    """The second step's result. The content of each file follows."""

    type: Literal["fitted"] = "fitted"
    lease: str
    record: Record
    offers: dict[int, list[Plug]]  # by patch id
    files: list[Annotated[str, Field(pattern=r"^[a-z0-9-]{1,40}\.(png|jpg)$")]]


class Failed(Message):
    type: Literal["failed"] = "failed"
    lease: str
    reason: Word


ToController = Capture | Blind | CameraStatus | Ready | Fetch | Planned | Fitted | Failed
TO_CONTROLLER: TypeAdapter[ToController] = TypeAdapter(Annotated[ToController, Field(discriminator="type")])
TO_WORKER: TypeAdapter[Load | Blob | Lease] = TypeAdapter(Annotated[Load | Blob | Lease, Field(discriminator="type")])
TO_CAMERA = TypeAdapter(Pulse)
