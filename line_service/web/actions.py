"""What an operator can change. Each is one row in the store, which the controller follows between sheets."""

from typing import Literal

from fastapi import APIRouter, HTTPException
from fastapi.responses import RedirectResponse

from line_service.domain.codes import Outcome
from line_service.store import pictures, reviews, sheets, state
from line_service.web.context import Line, Sequence

router = APIRouter()


@router.post("/sheets/{sequence}/flag")
def flag(line: Line, sequence: Sequence, what: Literal["wrong_call", "missed_defect"]) -> RedirectResponse:
    with line.database() as database:
        pictures.flag(database, sequence, what)
    return RedirectResponse(f"/sheets/{sequence}", 303)


@router.post("/sheets/{sequence}/grade")
def give_grade(line: Line, sequence: Sequence, grade: str = "") -> RedirectResponse:
    """With no grade, the sheet is rejected."""
    with line.database() as database:
        sheet = sheets.get(database, sequence)
        if not sheet or sheet.outcome is not Outcome.REVIEW:
            raise HTTPException(404, "no such held sheet")
        if grade and grade not in line.grades(sheet.product):
            raise HTTPException(400, "the sheet's product has no such grade")
        reviews.give_grade(database, sequence, grade or None)
    return RedirectResponse(f"/sheets/{sequence}", 303)


@router.post("/product")
def change_product(line: Line, name: str) -> RedirectResponse:
    if name not in line.settings.products:
        raise HTTPException(404, "no such product")
    with line.database() as database, state.choosing(database, f"Product changed to {name}") as choices:
        choices.product = name
    return RedirectResponse("/controls", 303)


@router.post("/cleared")
def line_cleared(line: Line) -> RedirectResponse:
    with line.database() as database:
        state.clear_line(database)
    return RedirectResponse("/controls", 303)
