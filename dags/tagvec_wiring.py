"""What tagvec's DAGs share: settings, Assets, Params, and the shape of a level."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from airflow.sdk import Asset, Connection, Param, get_current_context, task
from airflow.sdk.exceptions import AirflowFailException, AirflowNotFoundException
from airflow.sdk.log import mask_secret

from pipeline.classes.class_list import MAX_CLASSES
from pipeline.release.series import NAME
from pipeline.service import alerts, handover, levels, progress
from pipeline.service.jobs import Session, config_path
from pipeline.sources.flickr.replies import RefusedError
from pipeline.workflows.config import load_outline

OUTLINE = load_outline(config_path())
SERVICE = OUTLINE.service

# Each DAG updates one Asset, which starts the next DAG.
CORPORA = Asset("tagvec_corpora")
EMBEDDINGS = Asset("tagvec_embeddings")
SCORES = Asset("tagvec_scores")
RELEASES = Asset("tagvec_releases")

GPU_QUEUE = "gpu"
# The pool has one slot, so the pace of one task is that of all workers and runs.
CALLS_FLICKR: dict[str, Any] = {"pool": "flickr", "execution_timeout": timedelta(hours=2)}
# A level with nothing to do skips its mapped task, which must not skip what follows.
AFTER_A_LEVEL: dict[str, Any] = {"trigger_rule": "none_failed"}


def _connection(name: str) -> Any:
    try:
        return Connection.get(name)
    except AirflowNotFoundException:
        return None


def use_webhook() -> None:
    """Send this task's alerts to the environment's URL, or else to the Connection's."""
    if not os.environ.get(alerts.URL_VARIABLE):
        connection = _connection("tagvec_alerts")
        os.environ[alerts.URL_VARIABLE] = (connection and connection.password) or ""


def this_run() -> str:
    """The DAG and the run of this task, as DAG/RUN."""
    task_instance = get_current_context()["ti"]
    return f"{task_instance.dag_id}/{task_instance.run_id}"


def _alert(context: Any) -> None:
    failed = context["ti"]
    dag, task_id, run = failed.dag_id, failed.task_id, failed.run_id
    error = context.get("exception") or context.get("reason") or "its worker stopped answering"
    use_webhook()
    text = f"{dag}.{task_id} failed in {run}: {str(error)[:1000]}"
    alerts.alert("failed", text, dag=dag, task=task_id, run=run)
    progress.note_failure(Session.open().store, f"{dag}/{run}", str(error))


DAG_DEFAULTS: dict[str, Any] = {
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
    """Declare the Params by which a run is given a class list."""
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


def requested_list() -> tuple[Any, Any, Any]:
    """Return this run's Params `name`, `class_list` and `classes`, and refuse any other."""
    params = get_current_context()["params"]
    unknown = set(params) - set(class_list_params())
    if unknown:
        raise AirflowFailException(
            f"unknown Params {sorted(unknown)}; use name, class_list, classes"
        )
    return params["name"], params["class_list"], params["classes"]


@contextmanager
def flickr_key() -> Iterator[None]:
    """Use the key of the Connection `flickr`, or else the environment's, and mask it in logs."""
    connection = _connection("flickr")
    if connection:
        os.environ["FLICKR_API_KEY"] = connection.login or ""
        os.environ["FLICKR_API_SECRET"] = connection.password or ""
    mask_secret(os.environ.get("FLICKR_API_KEY", ""))
    try:
        yield
    except RefusedError as error:
        raise AirflowFailException(str(error)) from None  # a retry would be refused too


def announce(asset: Any, jobs: list[str]) -> None:
    """Hand jobs to the DAG that follows `asset`, and list them in the Asset's event."""
    handover.offer(asset.name, jobs)
    get_current_context()["outlet_events"][asset].extra = {"jobs": jobs}


@task(task_id="jobs")
def take_jobs(asset: str) -> list[str]:
    """Claim the jobs that the DAG before this one has announced, and return their paths."""
    context = get_current_context()
    found = handover.take(asset, context["ti"].dag_id, context["run_id"])
    if not found and not context["triggering_asset_events"]:
        raise AirflowFailException("this DAG follows tagvec_collect; trigger that one")
    return found


def level(name: str, paths: Any, after: Any = None, on_gpu: bool = False, **settings: Any) -> Any:
    """Add a level's two tasks: `plan_NAME` lists batches, and `NAME` is mapped over them.

    `paths` are the jobs' paths, and `after` the tasks to wait for. Return the mapped task.
    """
    plan = task(levels.plan, task_id=f"plan_{name}", **AFTER_A_LEVEL)
    batches = plan(name, paths)
    if after is not None:
        after >> batches
    if on_gpu:
        settings["queue"] = GPU_QUEUE
    run_batch = task(levels.run_batch, task_id=name, **settings)
    return run_batch.expand(path=batches)
