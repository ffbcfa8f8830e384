"""Passing jobs from one DAG to the next.

Airflow can lose an Asset event that arrives while it starts a run for an earlier one. So an event
only wakes the next DAG, whose run then takes every job that waits for it in the store.
"""

from collections.abc import Sequence

from pipeline.service.jobs import Session
from pipeline.store.local import JOBS


def offer(asset: str, jobs: Sequence[str]) -> None:
    store = Session.open().store
    for job in jobs:
        store.write(f"{job}/{asset}.offered", b"")


def take(asset: str, run: str) -> list[str]:
    """The jobs that no other run has taken. A retry gets the same ones again."""
    store, taken = Session.open().store, []
    for job in (f"{JOBS}/{name}" for name in store.names(JOBS)):
        if f"{asset}.offered" in (files := store.names(job)):
            if f"{asset}.taken" not in files:
                store.create(f"{job}/{asset}.taken", run.encode())
            taken += [job] * (store.read(f"{job}/{asset}.taken") == run.encode())
    return taken
