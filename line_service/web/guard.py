"""Who may see the page, and who may change anything through it."""

import base64
import binascii
from collections.abc import Awaitable, Callable
from functools import lru_cache
from pathlib import Path
from urllib.parse import urlsplit

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse

from line_service.transport.keys import PASSWORD, is_local, password_matches

_FOR_MONITORS = "/metrics", "/targets", "/health"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; form-action 'self'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """Middleware that every request passes through."""

    def __init__(self, keys: Path | None, on_loopback: bool) -> None:
        """With keys, the page needs its password even on loopback, since a proxy may pass it on from there."""
        self._stored = (keys / PASSWORD).read_text() if keys else None
        self._on_loopback = on_loopback
        self._admits = lru_cache(64)(self._check)

    async def __call__(self, request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
        response = self._refusal(request) or await proceed(request)
        response.headers.update(_HEADERS)
        return response

    def _refusal(self, request: Request) -> Response | None:
        headers = request.headers
        # Another site can point a name of its own at 127.0.0.1, and would then count as this page.
        local_name = is_local(request.url.hostname or "")
        if not self._stored and not local_name:
            return PlainTextResponse("Open this page as localhost.", 403)
        local_monitor = self._on_loopback and local_name and request.url.path in _FOR_MONITORS
        if self._stored and not local_monitor and not self._admits(headers.get("authorization", "")):
            return PlainTextResponse("The password, please.", 401, {"WWW-Authenticate": 'Basic realm="veneer-line"'})
        foreign = "origin" in headers and urlsplit(headers["origin"]).netloc != headers.get("host")
        foreign = foreign or headers.get("sec-fetch-site", "same-origin") != "same-origin"
        if foreign and request.method not in ("GET", "HEAD"):
            return PlainTextResponse("Only this page may change the line.", 403)
        return None

    def _check(self, authorization: str) -> bool:
        try:
            password = base64.b64decode(authorization.removeprefix("Basic ")).decode().partition(":")[2]
        except (binascii.Error, ValueError):
            return False
        return password_matches(self._stored or "", password)
