"""What another recipe, or another detector, would do to the grade mix."""

from collections import Counter
from collections.abc import Iterable

from line_service.record import Record


def movement(pairs: Iterable[tuple[Record, Record]]) -> dict[str, dict[str, int]]:
    """How the grade mix and the punch count move from each first record to its second."""
    table = {"now": Counter[str](), "then": Counter[str]()}
    for pair in pairs:
        for counts, record in zip(table.values(), pair, strict=True):
            counts.update({"sheets": 1, "punches": len(record.patches), f"grade {record.grade_after or 'reject'}": 1})
        table["then"]["sheets whose grade changes"] += pair[0].grade_after != pair[1].grade_after
    return {name: dict(counts) for name, counts in table.items()}
