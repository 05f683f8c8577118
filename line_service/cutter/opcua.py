"""The OPC UA link: a server with the result fields of OPC 40100, and a valid/acknowledge handshake."""

import json
import logging
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from asyncua import sync, ua
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.server.user_managers import UserManager

from configs import UserError
from line_service.cutter.protocol import Accepted, Envelope, Heard, Signals
from line_service.cutter.reading import read_message
from line_service.domain.job import Job, Report
from line_service.transport.keys import ALLOWED, OPCUA_URI

NAMESPACE = "urn:veneer-line"
_TYPES = ua.VariantType
# Each node's type and first value:
_TEXT = _TYPES.String, ""
_FLAG = _TYPES.Boolean, False
_COUNT = _TYPES.Int64, 0
_REAL = _TYPES.Double, 0.0
_OURS: dict[str, tuple[Any, Any]] = {
    **dict.fromkeys(
        ["ResultId", "JobId", "PartId", "InternalRecipeId", "InternalConfigurationId", "ResultContent", "Grade"], _TEXT
    ),
    **dict.fromkeys(["ResultValid", "IsPartial", "IsSimulated", "HoldInfeed"], _FLAG),
    **dict.fromkeys(["Sequence", "PositionMm", "Heartbeat", "VoidThrough", "ReportStored"], _COUNT),
    **dict.fromkeys(["SheetSizeMm", "PunchXMm", "PunchYMm", "PunchAngleDeg"], (_TYPES.Double, [])),
    "ResultState": (_TYPES.Int32, 0),
    **dict.fromkeys(["CreationTime", "ExpiryTime"], (_TYPES.DateTime, datetime.fromtimestamp(0, UTC))),
    "ReportProblem": _TEXT,
    "PunchDie": (_TYPES.String, []),
    "Templates": (_TYPES.ByteString, []),
}
_THEIRS: dict[str, tuple[Any, Any]] = {
    **dict.fromkeys(["PlcHeartbeat", "Acknowledge", "ReportSequence"], _COUNT),
    **dict.fromkeys(["SheetId", "ReportResultId", "ReportState"], _TEXT),
    **dict.fromkeys(["BeltPositionMm", "BeltSpeedMmPerS"], _REAL),
    "BeltRunning": _FLAG,
    "ReportPunched": (_TYPES.Int32, []),
}
_COMPLETED = 1  # OPC 40100's result state
_LONGEST_TEXT = 254  # of a PLC's string
_FROM_STATUS, _FROM_REPORT = "status", "report"
_NEVER = datetime.max.replace(tzinfo=UTC)

logging.getLogger("asyncua").setLevel(logging.CRITICAL)


class _Gate(UserManager):  # type: ignore[misc]
    """Admits a client only over a channel that it opened with one of these certificates."""

    def __init__(self, certificates: list[bytes] | None) -> None:
        self._certificates = certificates

    def get_user(self, iserver: Any, username: Any = None, password: Any = None, certificate: Any = None) -> Any:
        return User(role=UserRole.User) if self._certificates is None or certificate in self._certificates else None


class OpcuaLink:
    """The controller is the server, and the PLC reads and writes its nodes."""

    def __init__(self, endpoint: str, keys: Path | None) -> None:
        """With keys, clients need a listed certificate."""
        self._server = server = sync.Server()
        try:
            server.set_endpoint(endpoint)
            server.set_server_name("veneer-line")
            server.tloop.post(server.aio_obj.set_application_uri(OPCUA_URI))
            self._secure(keys)
            self._nodes = self._add_nodes()
            server.start()
        except OSError as error:
            server.tloop.stop()
            raise UserError(f"cannot use {endpoint}: {error.strerror}") from None
        self._shown = 0  # the sequence of the job on offer
        self._status = _status_in({name: first for name, (_, first) in _THEIRS.items()})
        self._answered: Envelope | None = None
        self._taken: Report | None = None  # the answered report, if it had no problem
        self._report_write: Any = None  # the last write to ReportSequence that has been dealt with
        self._polled_write: Any = None

    def _secure(self, keys: Path | None) -> None:
        server, policies = self._server, ua.SecurityPolicyType
        certificates = [file.read_bytes() for file in (keys / ALLOWED).glob("*.der")] if keys else None
        server.aio_obj.iserver.set_user_manager(_Gate(certificates))
        server.set_security_policy([policies.Basic256Sha256_SignAndEncrypt if keys else policies.NoSecurity])
        if keys:
            server.tloop.post(server.aio_obj.load_certificate(keys / "opcua.der"))
            server.tloop.post(server.aio_obj.load_private_key(keys / "opcua.pem"))

    def _add_nodes(self) -> dict[str, Any]:
        space = self._server.register_namespace(NAMESPACE)
        line = self._server.nodes.objects.add_object(ua.NodeId("VeneerLine", space), f"{space}:VeneerLine")
        nodes = {}
        for name, (kind, value) in (_OURS | _THEIRS).items():
            first = ua.Variant(value, kind)
            nodes[name] = line.add_variable(
                ua.NodeId(name, space), f"{space}:{name}", first, datatype=ua.NodeId(kind.value)
            )
            if name in _THEIRS:
                nodes[name].set_writable()
        return nodes

    def offer(self, job: Job, templates: dict[str, bytes]) -> None:
        if job.sequence == self._shown:
            return
        self._shown = job.sequence
        self._write(
            ResultValid=False,
            Sequence=job.sequence,
            ResultId=job.sheet_id,
            JobId=str(job.sequence),
            PartId=job.plc_id or "",
            PositionMm=job.position_mm,
            InternalRecipeId=job.recipe_id,
            InternalConfigurationId=job.configuration_id,
            IsSimulated=job.simulated,
            ResultState=_COMPLETED,
            CreationTime=job.captured_at,
            ExpiryTime=job.expires_at or _NEVER,
            ResultContent=job.model_dump_json(),
            Grade=job.grade or "",
            SheetSizeMm=list(job.size_mm),
            PunchDie=[punch.die for punch in job.punches],
            PunchXMm=[punch.head_mm[0] for punch in job.punches],
            PunchYMm=[punch.head_mm[1] for punch in job.punches],
            PunchAngleDeg=[punch.head_angle_deg for punch in job.punches],
            Templates=[templates.get(punch.template or "", b"") for punch in job.punches],
        )
        self._write(ResultValid=True)

    def withdraw(self, sequence: int) -> None:
        if sequence == self._shown:
            self._write(ResultValid=False)
            self._shown = 0

    def signal(self, signals: Signals) -> None:
        self._write(Heartbeat=signals.beat, HoldInfeed=signals.hold_infeed, VoidThrough=signals.void_through)

    def poll(self) -> list[Heard]:
        writes = self._server.tloop.post(self._read())
        values = {name: write.Value.Value for name, write in writes.items()}
        heard: list[Heard] = []
        if (status := _status_in(values)) != self._status:
            self._status = status
            heard += read_message(status, _FROM_STATUS)
        if self._shown and values["Acknowledge"] == self._shown:
            heard.append(Accepted(sequence=self._shown))
            self.withdraw(self._shown)
        self._polled_write = writes["ReportSequence"]
        if self._polled_write is not self._report_write:  # it is written last, so only now is a report whole
            heard += self._new_report(values)
        return heard

    def answer(self, envelope: Envelope, problem: str) -> None:
        if envelope.source == _FROM_REPORT:
            self._answered = envelope
            self._taken = None if problem else envelope.report
            self._report_write = self._polled_write
            self._write(ReportProblem=problem[:_LONGEST_TEXT], ReportStored=envelope.sequence or 0)

    def _new_report(self, values: dict[str, Any]) -> list[Heard]:
        if not values["ReportSequence"]:
            self.answer(Envelope(_FROM_REPORT), "")
            return []
        heard = read_message(_report_in(values), _FROM_REPORT)
        if heard == [self._answered] or self._is_next_report_begun(values):
            self._report_write = self._polled_write
            return []
        return heard

    def _is_next_report_begun(self, values: dict[str, Any]) -> bool:
        """A PLC that writes every node in each cycle repeats the old number until it comes to the new one."""
        if not self._taken or values["ReportSequence"] != self._taken.sequence:
            return False
        return bool(values["ReportResultId"] != self._taken.sheet_id)

    def close(self) -> None:
        self._server.stop()

    async def _read(self) -> dict[str, Any]:
        """In one turn of the server's loop, so that a report is never read half written."""
        return {name: self._server.aio_obj.read_attribute_value(self._nodes[name].nodeid) for name in _THEIRS}

    def _write(self, **values: Any) -> None:
        async def write() -> None:
            for name, value in values.items():
                await self._nodes[name].aio_obj.write_value(ua.Variant(value, _OURS[name][0]))

        self._server.tloop.post(write())


def _status_in(values: dict[str, Any]) -> bytes:
    """As another link would carry it."""
    belt = {
        "running": values["BeltRunning"],
        "speed_mm_per_s": values["BeltSpeedMmPerS"],
        "position_mm": values["BeltPositionMm"],
        "sheet_id": values["SheetId"] or "",
    }
    return json.dumps({"type": "status", "beat": values["PlcHeartbeat"], "belt": belt}, default=str).encode()


def _report_in(values: dict[str, Any]) -> bytes:
    report = {
        "type": "report",
        "sequence": values["ReportSequence"],
        "sheet_id": values["ReportResultId"],
        "state": values["ReportState"],
        "punched": values["ReportPunched"],
    }
    return json.dumps(report, default=str).encode()
