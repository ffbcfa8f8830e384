"""Running a stage's parts on several cores.

loky, unlike multiprocessing, does not run the caller's script again in each worker.
"""

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from threading import Thread

from loky import BrokenProcessPool, ProcessPoolExecutor

from pipeline.engine.stage import Outcome, Resources, Stage, Workspace
from pipeline.errors import InputError

ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

# Set once in each worker and not sent with every part, since a stage may name 100,000 files.
_stage: Stage
_work: Workspace


def run_in_processes(stage: Stage, parts: Sequence[str], work: Workspace) -> Iterator[Outcome]:
    """Run the parts in worker processes, and yield each part's outcome in order."""
    workers = min(work.resources.threads, len(parts))
    worker_workspace = replace(work, resources=Resources(1, work.resources.memory // workers))
    pool = ProcessPoolExecutor(
        workers,
        initializer=_start_worker,
        initargs=(stage, worker_workspace, os.getpid()),
        env=ONE_THREAD,
    )
    try:
        yield from pool.map(_run_part, parts)
    except BrokenProcessPool:
        raise InputError("a worker was killed, perhaps for its memory; lower `threads`") from None
    finally:
        pool.shutdown(kill_workers=True)


def _start_worker(stage: Stage, work: Workspace, parent: int) -> None:
    global _stage, _work
    _stage = stage
    _work = work
    Thread(target=_exit_with_parent, args=[parent], daemon=True).start()


def _run_part(part: str) -> Outcome:
    outcome = Outcome()
    _stage.run_part(part, _work, outcome)
    return outcome


def _exit_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
