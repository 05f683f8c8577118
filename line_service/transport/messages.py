"""What the camera, the workers and the controller say to each other."""

from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from camera.formats import Layout
from line_service.domain.base import Frozen, Point
from line_service.domain.belt import BeltState
from line_service.domain.codes import Reason
from line_service.domain.fitting import Fit, Rectangle
from line_service.domain.plan import Verdict
from line_service.domain.record import Identity, Shadow

Word = Annotated[str, Field(pattern=r"^[\w-]{1,64}$")]
Port = Annotated[int, Field(ge=0, le=65535)]


class Message(Frozen):
    """The JSON header of whatever crosses a socket between the line's own processes."""

    version: Literal[1] = 1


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
    fault: Reason | None = None
    layouts: list[Layout] = []
    tops_px: list[int] = []
    rows: int | None = None  # of the stitched picture


class Blind(Sighting):
    """Sheets may have passed unseen since the sighting before this one."""

    type: Literal["blind"] = "blind"
    reason: Reason


class CameraStatus(Message):
    """The camera process's heartbeat."""

    type: Literal["camera"] = "camera"
    session: Word
    fault: Reason | None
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
    """An idle worker asks for work."""

    type: Literal["ready"] = "ready"
    product: str  # the one that it has loaded
    last_lease: str
    metrics_port: Port


class Load(Message):
    """The controller tells a worker which product to get ready for."""

    type: Literal["load"] = "load"
    product: str


class Fetch(Message):
    """A worker asks for the content that has this hash."""

    type: Literal["fetch"] = "fetch"
    key: str


class Blob(Message):
    """Its content follows, if the controller has it."""

    type: Literal["blob"] = "blob"
    key: str


class Lease(Message):
    """One sheet, lent to one worker for a time. Its frames follow."""

    type: Literal["lease"] = "lease"
    id: str
    capture: Capture
    product: str
    time_left_s: float
    templates: bool
    repeats_px: list[Point] = []  # where recent sheets had a defect at one place in the view
    used_stock: dict[str, list[Rectangle]] = {}


class Planned(Message):
    """The first step's result. Anything but a plan is the last, and the sheet's picture follows it."""

    type: Literal["planned"] = "planned"
    lease: str
    sheet_id: str
    verdict: Verdict
    seconds: dict[str, float] = {}


class Fitted(Message):
    """The second step's result. The content of each file follows."""

    type: Literal["fitted"] = "fitted"
    lease: str
    sheet_id: str
    fits: dict[int, Fit]  # by patch id
    shadow: Shadow | None = None
    seconds: dict[str, float] = {}  # of both steps
    files: list[Annotated[str, Field(pattern=r"^[a-z0-9-]{1,40}\.(png|jpg)$")]]


class Failed(Message):
    """The worker could not serve this lease."""

    type: Literal["failed"] = "failed"
    lease: str
    reason: Reason


ToController = Capture | Blind | CameraStatus | Ready | Fetch | Planned | Fitted | Failed
TO_CONTROLLER: TypeAdapter[ToController] = TypeAdapter(Annotated[ToController, Field(discriminator="type")])
TO_WORKER: TypeAdapter[Load | Blob | Lease] = TypeAdapter(Annotated[Load | Blob | Lease, Field(discriminator="type")])
TO_CAMERA = TypeAdapter(Pulse)
