"""What a request handler is given."""

import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Path, Request
from fastapi.responses import HTMLResponse

from configs import UserError
from line_service.config.recipe import Recipe
from line_service.config.settings import Settings
from line_service.monitoring.health import Health
from line_service.store.database import Database, connect, is_outside_cause
from line_service.web.rendering import render


class NoRecordsError(Exception):
    """The store cannot be read. The page must still show the line's state."""


@dataclass(frozen=True)
class Context:
    """The line's settings, and its health at the time of the request."""

    settings: Settings
    health: Health

    @contextmanager
    def database(self) -> Iterator[Database]:
        if lost := dict(self.health.problems).get("store_lost"):
            raise NoRecordsError(lost)  # and it stays closed, so that it can be rescued as it is
        try:
            with closing(connect(self.settings.data_dir)) as database:
                yield database
        except Exception as error:
            if isinstance(error, UserError | zlib.error) or is_outside_cause(error):
                raise NoRecordsError(error) from None
            raise

    def grades(self, product: str) -> list[str]:
        """Those of the product's recipe, best first. None, if the config no longer has that product."""
        settings = self.settings.products.get(product)
        return [grade.name for grade in Recipe.load(settings.recipe).grades] if settings else []

    def page(self, template: str, **values: object) -> HTMLResponse:
        return HTMLResponse(render(template, health=self.health, zone=self.settings.shifts.time_zone, **values))


async def _context(request: Request) -> Context:
    return Context(request.app.state.settings, request.app.state.health())


async def without_records(request: Request, error: Exception) -> HTMLResponse:
    page = (await _context(request)).page("no-records.html", cause=str(error))
    page.status_code = 503
    return page


Line = Annotated[Context, Depends(_context)]
Sequence = Annotated[int, Path(ge=0, lt=2**62)]
