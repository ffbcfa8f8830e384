"""A job is one pass from corpora to releases. Tasks pass on only its path in the store."""

import logging
import math
import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self, TypeVar

from pydantic import BaseModel

from pipeline.classes.queries import joined_queries
from pipeline.engine.sharing import SharingRunner
from pipeline.engine.stage import Progress, Reporter
from pipeline.errors import InputError
from pipeline.files.locations import SourceFile
from pipeline.plugins.runs import start_run
from pipeline.store.artifact import Artifact
from pipeline.store.local import JOBS, Store
from pipeline.workflows.config import Config, load_config
from pipeline.workflows.grid import Grid, runner_for
from pipeline.workflows.release_configs import for_release, has_own_list

CONFIG_VARIABLE = "TAGVEC_CONFIG"
MAX_BATCHES = 1000  # Airflow maps a task over at most 1,024 items
PROGRESS_LINES = 20  # the most that one stage logs

Item = TypeVar("Item")
log = logging.getLogger("tagvec")


def config_path() -> Path:
    """Return the path of the service's config, which the environment names."""
    path = os.environ.get(CONFIG_VARIABLE)
    if not path:
        raise InputError(f"set {CONFIG_VARIABLE} to the path of a TOML config")
    return Path(path).resolve()


def chunks(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    """Split `items` into runs of `size`. The last may be shorter."""
    return [items[start : start + size] for start in range(0, len(items), size)]


def batched(items: Sequence[Item], max_batches: int = MAX_BATCHES) -> list[Sequence[Item]]:
    """Split `items` into at most `max_batches` batches, each as small as that allows."""
    return chunks(items, max(1, math.ceil(len(items) / max_batches)))


class Job(BaseModel):
    """What job.json holds, in the job's folder in the store."""

    format_version: int = 1
    lists: dict[str, str] = {}  # the store's copy of each further class list, by its series
    files: dict[str, list[SourceFile]] = {}  # by corpus, listed once for all machines
    corpora: dict[str, list[str]] = {}  # their fingerprints, once they are gathered


class LogReporter(Reporter):
    """Reports progress to the task's log."""

    @contextmanager
    def running(self, label: str) -> Iterator[Progress]:
        log.info("started %s", label)
        logged_step = 0

        def progress(share: float, remaining: str = "") -> None:
            nonlocal logged_step
            step = int(share * PROGRESS_LINES)
            if step > logged_step:
                logged_step = step
                log.info("%s: %d%% %s", label, share * 100, remaining)

        yield progress

    def finished(self, label: str, artifact: Artifact, reused: bool) -> None:
        manifest = artifact.manifest
        log.info("%s %s: %s", "reused" if reused else "built", label, manifest.fingerprint)
        if not reused:
            log.info("facts: %s; dropped: %s", manifest.facts, manifest.dropped)
            for notice in manifest.notices:
                log.warning("%s (%d): %s", notice.message, len(notice.names), notice.names[:5])

    def info(self, text: str) -> None:
        log.info("%s", text)

    def warn(self, text: str) -> None:
        log.warning("%s", text)


@dataclass(frozen=True)
class Session:
    """A job as one task sees it."""

    base: Config  # the service's config, before the job's lists are put in
    runner: SharingRunner
    path: str  # of the job's folder in the store

    @classmethod
    def open(cls, path: str | None = None) -> Self:
        """Open the job at `path`. Without a path, choose one for a new job."""
        config = load_config(config_path())
        local = runner_for(config, os.environ.get("TAGVEC_STORE"), None)
        runner = SharingRunner(
            local.store,
            local.resources,
            LogReporter(),
            class_format=local.class_format,
            class_key=local.class_key,
        )
        path = path or f"{JOBS}/{secrets.token_hex(8)}"
        start_run(path)
        return cls(config, runner, path)

    @classmethod
    def of_batch(cls, path: str) -> Self:
        """Open the job that the batch at `path` belongs to."""
        job_path, _, _ = path.rpartition("/")
        return cls.open(job_path)

    @property
    def store(self) -> Store:
        return self.runner.store

    @cached_property
    def job(self) -> Job:
        """The job as it was stored when this session first read it."""
        return Job.model_validate_json(self.read(f"{self.path}/job.json"))

    def local_copy(self, stored: str) -> Path:
        """A class list of the store, on this machine."""
        path = self.store.local_work() / Path(self.path).name / Path(stored).name
        self.store.download(stored, path)
        return path

    @cached_property
    def config(self) -> Config:
        """The service's config. Its corpora serve the job's further lists too."""
        config = self.base
        if not config.publish.to:
            return config
        lists = {name: self.local_copy(stored) for name, stored in self.job.lists.items()}
        if lists and not has_own_list(config):
            oldest = next(iter(lists))
            config = for_release(config, lists[oldest], oldest)
        config = for_release(config)
        if not lists:
            return config
        corpora = {}
        for name, table in config.corpora.items():
            own = {"collect": table.collect, "classes": table.classes}
            joined = {
                key: joined_queries([first, *lists.values()], self.runner)
                for key, first in own.items()
                if first
            }
            corpora[name] = table.model_copy(update=joined)
        return config.model_copy(update={"corpora": corpora})

    @cached_property
    def grid(self) -> Grid:
        """The stages that the config asks for, over the job's corpora. It never calls Flickr."""
        corpora = {
            name: [self._corpus(fingerprint) for fingerprint in fingerprints]
            for name, fingerprints in self.job.corpora.items()
        }
        tolerated = self.config.service.tolerated_failures
        return Grid(self.config.offline(), self.runner, corpora, tolerated)

    def save_job(self, job: Job) -> Self:
        """Store `job`, and return a fresh session, since this one caches the old job."""
        self.store.write(f"{self.path}/job.json", job.model_dump_json().encode())
        return replace(self)

    def save_batches(self, kind: str, batches: Sequence[BaseModel]) -> list[str]:
        """Store each batch in the job's folder, and return their paths."""
        paths = [f"{self.path}/{kind}-{number}.json" for number in range(len(batches))]
        for path, batch in zip(paths, batches, strict=True):
            self.store.write(path, batch.model_dump_json().encode())
        return paths

    def read(self, name: str) -> bytes:
        """Read a file that an earlier task has put in the store."""
        content = self.store.read(name)
        if content is None:
            raise InputError(f"the store lacks {name}: it was cleaned, or workers' stores differ")
        return content

    def _corpus(self, fingerprint: str) -> Artifact:
        corpus = self.store.find("corpus", fingerprint)
        if not corpus:
            raise InputError(f"the corpus {fingerprint} was removed; run tagvec_collect again")
        return corpus
