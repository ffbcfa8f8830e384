"""Airflow DAGs that publish releases."""

from airflow.sdk import dag, task
from tagvec_wiring import (
    DAG_DEFAULTS,
    RELEASES,
    SCORES,
    SERVICE,
    class_list_params,
    requested_list,
    take_jobs,
)

from pipeline.service import steps


@dag(schedule=[SCORES], **DAG_DEFAULTS)
def tagvec_publish() -> None:
    """Publishes what is new, moves `latest` if it is good enough, and reports what changed."""
    paths = take_jobs(SCORES.name)
    task(steps.release, outlets=[RELEASES]).expand(path=paths)


@dag(params=class_list_params(), **DAG_DEFAULTS)
def tagvec_quick() -> None:
    """Publishes prototypes for a new class list from the current release, with no training."""

    @task(outlets=[RELEASES], retries=min(SERVICE.retries, 1))
    def release() -> str:
        name, class_list, classes = requested_list()
        return steps.quick_release(name, class_list, classes)

    release()


tagvec_publish()
tagvec_quick()
