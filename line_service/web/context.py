"""What a request handler is given."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Path, Request
from fastapi.responses import HTMLResponse

from line_service.config.recipe import Recipe
from line_service.config.settings import Settings
from line_service.monitoring.health import Health
from line_service.store.database import Database, connect
from line_service.web.rendering import render


@dataclass(frozen=True)
class Context:
    """The line's settings, and its health at the time of the request."""

    settings: Settings
    health: Health

    @contextmanager
    def database(self) -> Iterator[Database]:
        with closing(connect(self.settings.data_dir)) as database:
            yield database

    def grades(self, product: str) -> list[str]:
        """Those of the product's recipe, best first. None, if the config no longer has that product."""
        settings = self.settings.products.get(product)
        return [grade.name for grade in Recipe.load(settings.recipe).grades] if settings else []

    def page(self, template: str, **values: object) -> HTMLResponse:
        return HTMLResponse(render(template, health=self.health, zone=self.settings.shifts.time_zone, **values))


async def _context(request: Request) -> Context:
    return Context(request.app.state.settings, request.app.state.health())


Line = Annotated[Context, Depends(_context)]
Sequence = Annotated[int, Path(ge=0, lt=2**62)]
