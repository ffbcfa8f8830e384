"""The server's application, and starting it."""

import os
import socket
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

import prometheus_client as prometheus
import uvicorn
from anyio import to_thread
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline

from embeddings.errors import EmbeddingError
from pipeline.engine.runner import Runner
from pipeline.errors import InputError, missing_extra
from pipeline.server import limits
from pipeline.server.catalogue import Catalogue
from pipeline.server.guard import LOOPBACK, Guard
from pipeline.server.photos import PhotoModels
from pipeline.server.routes import make_routes
from zsl.errors import WeightsError

PAGE = Path(__file__).with_name("page")
TOKEN_VARIABLE = "TAGVEC_SERVER_TOKEN"
MIN_TOKEN_LENGTH = 16
MAX_CONNECTIONS = 1000


def serve(
    runner: Runner, target: str | None, host: str, port: int, poll: float, wordnet: Path | None
) -> None:
    """Answer requests until the process is told to stop."""
    token = os.environ.get(TOKEN_VARIABLE) or None
    if (token or host not in LOOPBACK) and len(token or "") < MIN_TOKEN_LENGTH:
        raise InputError(
            f"to listen on {host}, set {TOKEN_VARIABLE} to a secret of at least "
            f"{MIN_TOKEN_LENGTH} characters, which clients must send"
        )
    catalogue = Catalogue(target)
    catalogue.refresh()
    app = make_app(catalogue, PhotoModels(runner, wordnet), wordnet, token, poll)
    is_ipv6 = ":" in host
    family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
    with socket.create_server((host, port), family=family, backlog=MAX_CONNECTIONS) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address = f"{f'[{host}]' if is_ipv6 else host}:{listener.getsockname()[1]}"
        names = ", ".join(catalogue.indexes) or "no release"
        runner.reporter.info(f"serving {names} at http://{address}; Ctrl-C stops it")
        config = uvicorn.Config(
            app, log_level="warning", proxy_headers=False, limit_concurrency=MAX_CONNECTIONS
        )
        uvicorn.Server(config).run([listener])


def make_app(
    catalogue: Catalogue, models: PhotoModels, wordnet: Path | None, token: str | None, poll: float
) -> FastAPI:
    """The routes, the page and the docs, behind the guard."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        # Every request that the guard lets in has a thread, so photos never hold up the others.
        to_thread.current_default_thread_limiter().total_tokens = 3 * limits.MAX_WAITING
        stopped = threading.Event()
        threading.Thread(target=catalogue.follow, args=(poll, stopped), daemon=True).start()
        yield
        stopped.set()

    app = FastAPIOffline(
        title="tagvec",
        version=version("tagvec"),
        lifespan=lifespan,
        redoc_url=None,
        redirect_slashes=False,
        swagger_ui_parameters={"validatorUrl": None},
    )
    registry = _registry(catalogue)
    app.add_middleware(Guard, token=token, registry=registry)
    documented = [Depends(HTTPBearer(auto_error=False))] if token else []  # the guard checks it
    checks = [*documented, Depends(_refuse_unknown_parameters)]
    app.include_router(make_routes(catalogue, models, wordnet), dependencies=checks)
    app.mount("/page", StaticFiles(directory=PAGE))
    for kind in (InputError, EmbeddingError, RequestValidationError):
        app.add_exception_handler(kind, _refused)
    for missing in (ModuleNotFoundError, WeightsError):
        app.add_exception_handler(missing, _unavailable)

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(PAGE / "index.html")

    @app.get("/health")
    async def health() -> dict[str, str]:
        """The server answers. `target` says whether its releases are up to date."""
        return {"status": "ok", "target": "current" if catalogue.is_current else "unreachable"}

    @app.get("/metrics")
    async def metrics() -> Response:
        """Requests, memory and versions, for Prometheus."""
        return Response(prometheus.generate_latest(registry), media_type="text/plain")

    return app


async def _refuse_unknown_parameters(request: Request) -> None:
    """A misspelt `version` must not be answered from the latest release."""
    known = [each.name for each in request.scope["route"].dependant.query_params]
    for name in request.query_params:
        if name not in known:
            raise InputError(f"this route's URL takes no {name!r}, only {known}")


def _registry(catalogue: Catalogue) -> prometheus.CollectorRegistry:
    class Releases:
        def collect(self) -> list[prometheus.Metric]:
            family = prometheus.metrics_core.GaugeMetricFamily
            latest = family("tagvec_latest_version", "Or 0 if there is none.", labels=["series"])
            for name, index in catalogue.indexes.items():
                latest.add_metric([name], index.latest or 0)
            return [latest, family("tagvec_target_up", "1 if it was read.", catalogue.is_current)]

    registry = prometheus.CollectorRegistry()
    prometheus.ProcessCollector(registry=registry)
    registry.register(Releases())
    return registry


async def _refused(_: Request, error: Exception) -> JSONResponse:
    message = str(error)
    if isinstance(error, RequestValidationError):  # the default answer would repeat the input
        # Of a union's complaints, the most deeply nested is about the form that was meant.
        first = max(error.errors(), key=lambda each: len(each["loc"]))
        message = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    return JSONResponse({"detail": message[:1000].encode(errors="replace").decode()}, 422)


async def _unavailable(_: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"detail": missing_extra(error) or "a network could not be loaded"}, 503)
