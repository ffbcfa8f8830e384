"""What tagvec's DAGs share: settings, Assets, Params, and the shape of a level."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

from airflow.sdk import Asset, Connection, Param, get_current_context, task
from airflow.sdk.exceptions import AirflowFailException, AirflowNotFoundException
from airflow.sdk.log import mask_secret

from pipeline.classes.class_list import MAX_CLASSES
from pipeline.release.series import NAME
from pipeline.service import handover, levels
from pipeline.service.alerts import alert
from pipeline.service.jobs import config_path
from pipeline.sources.flickr.errors import RefusedError
from pipeline.workflows.config import load_outline

OUTLINE = load_outline(config_path())
SERVICE = OUTLINE.service
CORPORA, EMBEDDINGS, SCORES, RELEASES = (
    Asset(f"tagvec_{name}") for name in ("corpora", "embeddings", "scores", "releases")
)
GPU_QUEUE = "gpu"
# The pool has one slot, so the pace of one task is that of all workers and runs.
CALLS_FLICKR: dict[str, Any] = {"pool": "flickr", "execution_timeout": timedelta(hours=2)}
# A level with nothing to do skips its mapped task, which must not skip what follows.
AFTER_A_LEVEL: dict[str, Any] = {"trigger_rule": "none_failed"}


def _connection(name: str) -> Any:
    with suppress(AirflowNotFoundException):
        return Connection.get(name)
    return None


def _alert(context: Any) -> None:
    url = os.environ.get("TAGVEC_ALERT_URL") or getattr(
        _connection("tagvec_alerts"), "password", None
    )
    error = context.get("exception") or context.get("reason") or "its worker stopped answering"
    alert(url, context["ti"].dag_id, context["ti"].task_id, context["ti"].run_id, str(error))


DAG: dict[str, Any] = {
    "tags": ["tagvec"],
    "is_paused_upon_creation": False,
    "default_args": {
        "retries": SERVICE.retries,
        "retry_delay": timedelta(seconds=SERVICE.retry_seconds),
        "execution_timeout": timedelta(hours=SERVICE.timeout_hours),
        "on_failure_callback": _alert,
    },
}


def class_list_params() -> dict[str, Any]:
    text = ["null", "string"]
    return {
        "name": Param(None, "Of the releases.", type=text, pattern=f"^{NAME.pattern}$"),
        "class_list": Param(None, "A URL, or a path from the config.", type=text, maxLength=2000),
        "classes": Param(
            None,
            "Instead of a file: a name or WordNet id per line.",
            type=["null", "array"],
            items={"type": "string", "minLength": 1, "maxLength": 500},
            maxItems=MAX_CLASSES,
        ),
    }


def asked_list() -> tuple[Any, Any, Any]:
    params = get_current_context()["params"]
    if unknown := set(params) - set(class_list_params()):
        raise AirflowFailException(
            f"unknown Params {sorted(unknown)}; use name, class_list, classes"
        )
    return params["name"], params["class_list"], params["classes"]


@contextmanager
def flickr_key() -> Iterator[None]:
    """From the Connection `flickr`, if there is one; otherwise the environment's stays."""
    if connection := _connection("flickr"):
        os.environ["FLICKR_API_KEY"] = connection.login or ""
        os.environ["FLICKR_API_SECRET"] = connection.password or ""
    mask_secret(os.environ.get("FLICKR_API_KEY", ""))
    try:
        yield
    except RefusedError as error:
        raise AirflowFailException(str(error)) from None  # a retry would be refused too


def announce(asset: Any, jobs: list[str]) -> None:
    handover.offer(asset.name, jobs)
    get_current_context()["outlet_events"][asset].extra = {"jobs": jobs}


@task
def jobs(asset: str) -> list[str]:
    context = get_current_context()
    found = handover.take(asset, context["run_id"])
    if not found and not context["triggering_asset_events"]:
        raise AirflowFailException("this DAG follows tagvec_collect; trigger that one")
    return found


def level(name: str, paths: Any, after: Any = None, on_gpu: bool = False, **settings: Any) -> Any:
    """A task that plans, and one mapped over its batches, which is returned."""
    batches = task(levels.plan, task_id=f"plan_{name}", **AFTER_A_LEVEL)(name, paths)
    if after is not None:
        after >> batches
    queue = {"queue": GPU_QUEUE} if on_gpu else {}
    return task(levels.work, task_id=name, **queue, **settings).expand(path=batches)
