"""Reads what a cutter wrote, on any link. What is unambiguous is taken, and the rest is given a reason."""

import json
from contextlib import suppress
from typing import Any

from pydantic import TypeAdapter, ValidationError

from line_service.cutter.protocol import Accepted, Envelope, Heard, Status
from line_service.domain.job import JobSequence, Report

_SEQUENCE: TypeAdapter[int] = TypeAdapter(JobSequence)
_MOST_FAULTS_NAMED = 3


def read_message(content: bytes, source: str) -> list[Heard]:
    """For a link on which each message says what it is."""
    try:
        fields = fields_of(content)
    except ValueError as error:
        return [Envelope(source, problem=str(error))]
    kind = fields.get("type")
    if kind == "status":
        return read_status(fields, source)
    if kind == "report":
        return [read_report(fields, source)]
    if kind != "accepted":
        return [Envelope(source, problem="type: should be 'status', 'accepted' or 'report'")]
    try:
        return [Accepted.model_validate(fields)]
    except ValidationError as error:
        return [Envelope(source, problem=f"an acceptance's {_faults(error)}")]


def fields_of(content: bytes) -> dict[str, Any]:
    """In UTF-8, UTF-16 or UTF-32. A null counts as left out. Raises ValueError."""
    try:
        written = json.loads(content)
        json.dumps(written, ensure_ascii=False).encode()  # half a surrogate pair could not be stored
    except (ValueError, RecursionError) as error:
        raise ValueError(f"not JSON: {error}") from None
    if not isinstance(written, dict):
        raise ValueError("not a JSON object")
    fields = {name: value for name, value in written.items() if value is not None}
    return fields | {name: str(fields[name]).strip().lower() for name in ("type", "state") if name in fields}


def read_status(fields: dict[str, Any], source: str) -> list[Heard]:
    """It is a heartbeat whatever else is wrong with it."""
    try:
        return [Status.model_validate(fields)]
    except ValidationError as error:
        faulty = {fault["loc"][0] for fault in error.errors()}
        sound = Status.model_validate({name: value for name, value in fields.items() if name not in faulty})
        return [sound, Envelope(source, problem=f"a status's {_faults(error)}")]


def read_report(fields: dict[str, Any], source: str) -> Envelope:
    text = json.dumps(fields, ensure_ascii=False)
    sequence = None
    with suppress(ValidationError):
        sequence = _SEQUENCE.validate_python(fields.get("sequence"))
    try:
        return Envelope(source, text, sequence, Report.model_validate(fields))
    except ValidationError as error:
        return Envelope(source, text, sequence, problem=f"a report's {_faults(error)}")


def _faults(error: ValidationError) -> str:
    faults = error.errors()[:_MOST_FAULTS_NAMED]
    return "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in faults)
