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
    this_run,
    use_webhook,
)

from pipeline.service import steps


@dag(schedule=[SCORES], **DAG_DEFAULTS)
def tagvec_publish() -> None:
    """Publishes what is new, moves `latest` if it is good enough, and reports what changed."""

    # One at a time, since the jobs publish to the same series.
    @task(outlets=[RELEASES], max_active_tis_per_dag=1)
    def release(path: str) -> str | None:
        use_webhook()
        return steps.release(path)

    release.expand(path=take_jobs(SCORES.name))


@dag(params=class_list_params(), **DAG_DEFAULTS)
def tagvec_quick() -> None:
    """Publishes prototypes for a new class list from the current release, with no training."""

    @task(outlets=[RELEASES], retries=min(SERVICE.retries, 1))
    def release() -> str:
        use_webhook()
        return steps.quick_release(requested_list(), this_run())

    release()


tagvec_publish()
tagvec_quick()
