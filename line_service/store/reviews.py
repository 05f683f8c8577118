"""The grades that people gave to held sheets."""

import time

from configs import UserError
from line_service.domain.codes import Outcome
from line_service.store.database import Database
from line_service.store.state import log_event


def give_grade(database: Database, sequence: int, grade: str | None) -> None:
    """None rejects the sheet. A later grade replaces an earlier one, and the log keeps both."""
    with database:
        # The record stays as it was made. This column is what searches and reports read.
        query = (
            "UPDATE sheets SET grade_after = ? WHERE sequence = ? AND outcome = ? RETURNING coalesce(plc_id, sheet_id)"
        )
        rows = database.execute(query, [grade, sequence, Outcome.REVIEW]).fetchall()
        if not rows:
            raise UserError("only a held sheet can be given a grade")
        database.execute("REPLACE INTO reviews VALUES (?, ?, ?)", [sequence, grade, time.time()])
        log_event(database, f"Held sheet {rows[0][0]} {f'graded {grade}' if grade else 'rejected'}")


def result(database: Database, sequence: int) -> dict[str, object] | None:
    """None until a person has decided."""
    row = database.execute("SELECT grade, at FROM reviews WHERE sequence = ?", [sequence]).fetchone()
    return dict(row) if row else None
