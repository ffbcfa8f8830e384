"""Passing jobs from one DAG to the next.

Airflow can lose an Asset event that arrives while it starts a run for an earlier one. So an event
only wakes the next DAG, whose run then takes every job that waits for it in the store.
"""

from collections.abc import Sequence

from pipeline.service import progress
from pipeline.service.jobs import Session
from pipeline.store.local import JOBS


def offer(asset: str, jobs: Sequence[str]) -> None:
    """Mark jobs as waiting for the DAG that follows `asset`."""
    store = Session.open().store
    for job in jobs:
        store.write(f"{job}/{asset}.offered", b"")


def take(asset: str, dag: str, run: str) -> list[str]:
    """Claim and return the waiting jobs that no other run has. A retry gets the same again."""
    store = Session.open().store
    taken = []
    for name in store.names(JOBS):
        job = f"{JOBS}/{name}"
        files = store.names(job)
        if f"{asset}.offered" not in files:
            continue
        marker = f"{job}/{asset}.taken"
        if f"{asset}.taken" not in files:
            store.create(marker, run.encode())  # of two runs that try at once, the first wins
        if store.read(marker) == run.encode():
            progress.note(store, job, f"{dag}/{run}")
            taken.append(job)
    return taken
