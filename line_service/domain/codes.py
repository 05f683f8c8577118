"""The codes in a record, each with its words for people."""

from enum import StrEnum
from typing import Self


class Code(StrEnum):
    """Stored and sent as its value, and shown as its `words`."""

    words: str

    def __new__(cls, value: str, words: str = "") -> Self:
        code = str.__new__(cls, value)
        code._value_ = value
        code.words = words or value.replace("_", " ")
        return code


class Outcome(Code):
    """What is to happen to a sheet."""

    CLEAR = "clear"
    PATCH = "patch"
    DOWNGRADE = "downgrade"
    REJECT = "reject"
    REVIEW = "review", "held"
    NOT_INSPECTED = "not_inspected"


class Reason(Code):
    """Why a sheet has its outcome, or why a stretch of belt was not seen."""

    # Graded
    AT_TARGET = "at_target", "it makes the target grade"
    BELOW_TARGET = "below_target", "it falls short of the target grade"
    NO_GRADE = "no_grade", "it makes no grade"
    # Held for a person
    SECOND_PIECE = "second_piece", "there is more than one piece"
    OVERLAP = "overlap", "one sheet may lie on another"
    UNCLEAR_EDGE = "unclear_edge", "a datum edge is not straight and clear"
    WRONG_SCALE = "wrong_scale", "its size makes no sense at this scale"
    GLARE = "glare", "glare hides part of it"
    PARTLY_BLURRED = "partly_blurred", "part of it is blurred"
    UNEXPLAINED = "unexplained", "part of it is unlike its wood"
    MISSING_WOOD = "missing_wood", "wood is missing"
    UNSURE_PUNCH = "unsure_punch", "a punch might not remove the whole defect"
    # The picture
    MOSAIC = "mosaic", "the picture is a colour sensor's raw mosaic"
    BELT_CHANGED = "belt_changed", "the belt in view is not the one that was taught"
    BLACK_FRAME = "black_frame", "the picture is too dark"
    BLOWN_OUT = "blown_out", "the picture is overexposed"
    BLURRED = "blurred", "the picture is blurred"
    NO_SHEET = "no_sheet", "no sheet is in view"
    # The sheet
    OFF_PICTURE = "off_picture", "the sheet runs out of view"
    WRONG_SIZE = "wrong_size", "the sheet is not the product's size"
    TOO_LONG = "too_long", "the sheet is too long"
    TOO_LARGE = "too_large", "the sheet is too large"
    TOO_MANY_DEFECTS = "too_many_defects", "the sheet has too many defects"
    # The camera
    INCOMPLETE_FRAME = "incomplete_frame", "a frame was incomplete"
    LOST_FRAMES = "lost_frames", "frames were lost"
    UNKNOWN_AGE = "unknown_age", "a frame waited too long to say which sheet it shows"
    SILENCE = "silence", "the camera gave no frames"
    IO_ERROR = "io_error", "the camera's driver failed"
    ABSENT = "absent", "the camera was absent"
    CAMERA_START = "camera_start", "the camera was starting"
    SEAM = "seam", "two frames did not match"
    FRAMES_APART = "frames_apart", "two frames did not overlap"
    NO_IDENTITY = "no_identity", "the PLC gave no new id or position"
    # No plan in time
    OVERLOAD = "overload", "the workers were overloaded"
    LATE = "late", "the plan came too late"
    BACKLOG = "backlog", "the controller was away too long"
    NO_WORKER = "no_worker", "no worker was running"
    WORKER_LOST = "worker_lost", "the worker did not answer"
    WORKER_ERROR = "worker_error", "the worker failed"
    GPU_MEMORY = "gpu_memory", "the GPU ran out of memory"
    BAD_CAPTURE = "bad_capture", "the camera's message was damaged"
    # People
    LINE_CLEARED = "line_cleared", "the line was cleared"
    SHUTDOWN = "shutdown", "the line was stopped"


class Action(Code):
    """What the plan does about one defect."""

    LEAVE = "leave"
    PATCH = "patch"
    CANNOT_PATCH = "cannot_patch"


class Obstacle(Code):
    """Why a defect cannot be patched."""

    TOO_LARGE = "too_large", "no die covers it"
    NEAR_EDGE = "near_edge", "it is too near the edge"
    WOULD_CUT_KNOT = "would_cut_knot", "a patch would cut through a knot"
    PATCH_SPACING = "patch_spacing", "other patches leave no room"
    PATCH_LIMIT = "patch_limit", "no more patches are allowed"
    KIND_NOT_PATCHED = "kind_not_patched", "its kind is not patched"
    LENS_DIRT = "lens_dirt", "it may be dirt on the lens"


class Flag(Code):
    """Something worth knowing about a sheet, beside its outcome."""

    LENS_DIRT = "lens_dirt", "suspected dirt on the lens"
    OFF_PICTURE = "off_picture", "only part of it is in view"
    BELT_DRIFT = "belt_drift", "the belt or the light has changed since it was taught"
    NO_TEMPLATES = "no_templates", "a patch has no template"
    NO_PLUGS = "no_plugs", "a patch has no matched plug"
