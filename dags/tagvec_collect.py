"""Airflow DAGs that gather corpora: on a schedule, by hand, or for a list in the watched folder."""

from datetime import timedelta
from typing import Any

from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import dag, task
from airflow.sdk.exceptions import AirflowSkipException
from tagvec_wiring import (
    AFTER_A_LEVEL,
    CALLS_FLICKR,
    CORPORA,
    DAG_DEFAULTS,
    SERVICE,
    announce,
    class_list_params,
    flickr_key,
    level,
    requested_list,
    this_run,
    use_webhook,
)

from pipeline.service import alerts, class_lists, flickr, steps
from pipeline.service.jobs import MAX_BATCHES


def _schedule(text: str) -> str | None:
    return None if text == "never" else text


WATCH_SCHEDULE = _schedule(SERVICE.watch_schedule) if SERVICE.watch else None


@dag(
    schedule=_schedule(SERVICE.schedule),
    params=class_list_params(),
    max_active_runs=4,
    **DAG_DEFAULTS,
)
def tagvec_collect() -> None:
    """Collects what the store lacks for the config's class list, the kept ones and any new one.

    The queries of the classes with the fewest users go first.
    """

    @task(retries=min(SERVICE.retries, 1))
    def start() -> str:
        return steps.start(requested_list(), this_run())

    @task(**CALLS_FLICKR)
    def queries(path: str) -> None:
        with flickr_key():
            flickr.collect_batch(path)

    @task(outlets=[CORPORA], **AFTER_A_LEVEL)
    def gather(job: str) -> None:
        use_webhook()
        if not steps.gather(job):
            raise AirflowSkipException("the next run goes on with the harvest")
        announce(CORPORA, [job])

    job = start()
    batches = task(flickr.plan_queries)(job)
    collected = queries.expand(path=batches)
    imported = level("files", [job], execution_timeout=timedelta(hours=2))
    [collected, imported] >> gather(job)


@dag(schedule=WATCH_SCHEDULE, max_active_runs=1, **DAG_DEFAULTS)
def tagvec_watch() -> None:
    """Starts tagvec_collect for each new or changed class list in the watched folder."""

    @task
    def scan() -> list[dict[str, Any]]:
        return class_lists.runs_for_changed_lists()[:MAX_BATCHES]

    TriggerDagRunOperator.partial(
        task_id="trigger",
        trigger_dag_id="tagvec_collect",
        logical_date=None,
        skip_when_already_exists=True,
    ).expand_kwargs(scan())


@dag(schedule="@hourly", max_active_runs=1, **DAG_DEFAULTS)
def tagvec_monitor() -> None:
    """Alerts if no run has succeeded for too long."""

    @task
    def check() -> None:
        use_webhook()
        alerts.check_overdue()

    check()


tagvec_collect()
tagvec_watch()
tagvec_monitor()
