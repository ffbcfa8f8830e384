"""Airflow DAGs that publish releases."""

from airflow.sdk import dag, task
from tagvec_wiring import DAG, RELEASES, SCORES, SERVICE, asked_list, class_list_params, jobs

from pipeline.service import steps


@dag(schedule=[SCORES], **DAG)
def tagvec_publish() -> None:
    """Publishes what is new, and moves `latest` if it is good enough."""
    task(steps.release, outlets=[RELEASES]).expand(path=jobs(SCORES.name))


@dag(params=class_list_params(), **DAG)
def tagvec_quick() -> None:
    """Publishes prototypes for a new class list from the current release, with no training."""

    @task(outlets=[RELEASES], retries=min(SERVICE.retries, 1))
    def release() -> str:
        return steps.quick_release(*asked_list())

    release()


tagvec_publish()
tagvec_quick()
