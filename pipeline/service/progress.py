"""How far each job has come on its way through the DAGs."""

import json
import time
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel

from pipeline.store.local import JOBS, Store

FILE = "progress.json"


class Progress(BaseModel):
    """One job's state. Only tasks that run alone write it."""

    format_version: int = 1
    run: str = ""  # the id of the run that started it
    name: str = ""  # of the class list that was asked for
    started: str
    state: Literal["running", "done", "failed"] = "running"
    step: str = ""
    runs: list[str] = []  # the runs that it has passed through, as DAG/RUN
    seconds: float = 0
    flickr_calls: int = 0
    result: str = ""


def note(store: Store, job: str, run: str | None = None, **changes: str) -> None:
    """Record some of a job's fields, and that it has entered `run`, which is DAG/RUN."""
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    progress = _read(store, job) or Progress(started=now)
    progress = Progress.model_validate(progress.model_dump() | {"state": "running"} | changes)
    if run:
        progress.runs.append(run)
        progress.run = progress.run or run.partition("/")[2]
    progress.seconds = _age(progress)
    store.write(f"{job}/{FILE}", progress.model_dump_json().encode())


def note_failure(store: Store, run: str, error: str) -> None:
    """Mark the unfinished jobs that are in this run."""
    for job, progress in _all(store).items():
        if progress.runs[-1:] == [run] and progress.state == "running":
            note(store, job, state="failed", result=error[:200])


def job_statuses(store: Store) -> list[Progress]:
    """Every job, the newest first, with its time and its calls so far."""
    jobs = _all(store)
    for job, progress in jobs.items():
        if progress.state == "running":
            progress.seconds = _age(progress)
        for name in store.names(job):
            if name.startswith("ledger-"):
                progress.flickr_calls += json.loads(store.read(f"{job}/{name}") or b"{}")["spent"]
    return sorted(jobs.values(), key=lambda progress: progress.started, reverse=True)


def _all(store: Store) -> dict[str, Progress]:
    jobs = [f"{JOBS}/{name}" for name in store.names(JOBS)]
    return {job: progress for job in jobs if (progress := _read(store, job))}


def _read(store: Store, job: str) -> Progress | None:
    content = store.read(f"{job}/{FILE}")
    return Progress.model_validate_json(content) if content else None


def _age(progress: Progress) -> float:
    return round(time.time() - datetime.fromisoformat(progress.started).timestamp(), 1)
