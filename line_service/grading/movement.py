"""What another recipe, or another detector, would do to the grade mix."""

from collections import Counter
from collections.abc import Iterable

from line_service.domain.record import Record

Movement = dict[str, dict[str, int]]


def movement(pairs: Iterable[tuple[Record, Record]]) -> Movement:
    """How the grade mix and the punch count move from each first record, `now`, to its second, `then`."""
    now, then = Counter[str](), Counter[str]()
    for before, after in pairs:
        now.update(_counts(before))
        then.update(_counts(after))
        then["sheets whose grade changes"] += _grade(before) != _grade(after)
    return {"now": dict(now), "then": dict(then)}


def _counts(record: Record) -> dict[str, int]:
    return {"sheets": 1, "punches": len(record.patches), _grade(record): 1}


def _grade(record: Record) -> str:
    return f"grade {record.grade_after or 'reject'}" if record.graded else record.outcome.words
