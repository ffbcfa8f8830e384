"""What every request passes before a route sees it: who may ask, how much, and how many at once."""

import asyncio
import secrets
import time
from collections import Counter, deque
from urllib.parse import urlsplit

import prometheus_client as prometheus
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pipeline.server import limits

LOOPBACK = ("127.0.0.1", "localhost", "::1")
PRIVATE_PATHS = ("/v1", "/metrics")  # the page, the docs and /health hold no data
UPLOAD_PATHS = ("/labels", "/tags")
POLICY = "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'; base-uri 'none'"
DOCS_POLICY = f"{POLICY}; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'"


class Guard:
    """ASGI middleware. It runs on the event loop alone, so its counts need no lock."""

    def __init__(
        self, app: ASGIApp, token: str | None, registry: prometheus.CollectorRegistry
    ) -> None:
        self._app = app
        self._token = token
        self._waiting: Counter[bool] = Counter()  # by whether they bring photos
        self._bytes_held = 0
        self._seconds = prometheus.Histogram(
            "tagvec_request_seconds", "Requests.", ["route", "status"], registry=registry
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started = time.perf_counter()
        status = 500

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = MutableHeaders(scope=message)
                is_docs = scope["path"] == "/docs"
                headers["Content-Security-Policy"] = DOCS_POLICY if is_docs else POLICY
                headers["X-Content-Type-Options"] = "nosniff"
                headers["Cache-Control"] = "no-store"
            await send(message)

        try:
            self._check_caller(scope)
            if scope["path"].startswith("/v1"):
                await self._within_limits(scope, receive, send_with_headers)
            else:
                await self._app(scope, receive, send_with_headers)
        except HTTPException as refusal:
            answer = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
            await answer(scope, receive, send_with_headers)
        finally:
            route = getattr(scope.get("route"), "path", "other")  # never what a client typed
            self._seconds.labels(route, status).observe(time.perf_counter() - started)

    def _check_caller(self, scope: Scope) -> None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        # Any web page can reach loopback through the browser, under its own name or origin.
        if not self._token and _host_name(host) not in LOOPBACK:
            raise HTTPException(403, "this server answers only to localhost")
        if "origin" in headers and headers["origin"].lower().partition("://")[2] != host:
            raise HTTPException(403, "pages of other sites may not call this server")
        if self._token and scope["path"].startswith(PRIVATE_PATHS):
            scheme, _, given = headers.get("authorization", "").partition(" ")
            is_right = secrets.compare_digest(given.encode(), self._token.encode())
            if scheme.lower() != "bearer" or not is_right:
                message = "send the server's token, as Authorization: Bearer TOKEN"
                raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})

    async def _within_limits(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Read the whole body first, so that a slow sender takes nobody's place."""
        is_upload = scope["path"].endswith(UPLOAD_PATHS)
        most = limits.MAX_UPLOAD_BYTES if is_upload else limits.MAX_JSON_BYTES
        messages: deque[Message] = deque()
        size = 0
        started = time.monotonic()

        async def replay() -> Message:
            return messages.popleft() if messages else await receive()

        try:
            self._require_room(is_upload, int(Headers(scope=scope).get("content-length", 0)), most)
            while not messages or messages[-1].get("more_body"):
                left = limits.SECONDS_TO_SEND - (time.monotonic() - started)
                try:
                    messages.append(await asyncio.wait_for(receive(), left))
                except TimeoutError:
                    raise HTTPException(408, "the request took too long to arrive") from None
                received = len(messages[-1].get("body", b""))
                size += received
                self._bytes_held += received
                self._require_room(is_upload, size, most)
            self._waiting[is_upload] += 1
            try:
                await self._app(scope, replay, send)
            finally:
                self._waiting[is_upload] -= 1
        finally:
            self._bytes_held -= size

    def _require_room(self, is_upload: bool, size: int, most: int) -> None:
        if size > most:
            raise HTTPException(413, f"this request may hold at most {most >> 20} MiB")
        is_full = size > 0 and self._bytes_held > limits.MAX_BYTES_HELD
        if is_full or self._waiting[is_upload] >= limits.MAX_WAITING:
            raise HTTPException(503, "the server is busy; try again", {"Retry-After": "1"})


def _host_name(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None
