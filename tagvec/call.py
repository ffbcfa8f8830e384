"""What every step does around its workflow: checking keywords, and passing on warnings."""

import os
import shutil
import warnings
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from types import TracebackType
from typing import Any, Self, TypeVar

from embeddings.errors import EmbeddingError
from pipeline.classes.reading import ClassListOptions
from pipeline.cli.console import ConsoleReporter
from pipeline.engine.options import MachineOptions, Options
from pipeline.engine.runner import Runner
from pipeline.engine.stage import Progress, Reporter
from pipeline.errors import InputError, missing_extra, suggest
from pipeline.plugins.loading import name_of
from pipeline.plugins.runs import start_run
from pipeline.results import Result
from pipeline.store import open_store
from pipeline.store.artifact import Artifact
from pipeline.workflows.config import Config
from tagvec.arguments import Inputs, as_path
from tagvec.configs import config_from
from zsl.errors import DatasetError, quote_first_few

Checked = TypeVar("Checked", bound=Options)
Finished = TypeVar("Finished", bound=Result)


class CollectingReporter(Reporter):
    """Keeps the warnings. With `progress`, it shows the rest as the command line does."""

    def __init__(self, progress: bool) -> None:
        self.warnings: list[str] = []
        self._shown = ConsoleReporter() if progress else Reporter()

    def running(self, label: str) -> AbstractContextManager[Progress]:  # type: ignore[override]
        return self._shown.running(label)

    def finished(self, label: str, artifact: Artifact, reused: bool) -> None:
        for notice in artifact.manifest.notices:
            text = notice.message
            if notice.names:
                text += f" ({len(notice.names):,}): {quote_first_few(notice.names)}"
            self.warn(text)
        without_notices = artifact.manifest.model_copy(update={"notices": []})
        self._shown.finished(label, replace(artifact, manifest=without_notices), reused)

    def info(self, text: str) -> None:
        self._shown.info(text)

    def warn(self, text: str) -> None:
        text = text.strip()  # some are indented to line up with the progress
        if text not in self.warnings:
            self.warnings.append(text)


class Call:
    """One call of a step, as a `with` block. `accepted` is the TypedDict of its keywords."""

    def __init__(self, keywords: Mapping[str, Any], accepted: type) -> None:
        names = accepted.__annotations__
        for name in keywords:
            if name not in names:
                raise InputError(f"unknown option {name!r}; {suggest(name, names)}")
        self.keywords = dict(keywords)
        self.reporter = CollectingReporter(bool(keywords.get("progress")))
        self.files = Inputs(lambda: self.runner)

    def __enter__(self) -> Self:
        start_run()
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        for folder in self.files.written:  # records name their owners
            shutil.rmtree(folder, ignore_errors=True)
        for message in self._warnings():
            warnings.warn(message, stacklevel=3)  # at the step's caller
        if isinstance(error, InputError | EmbeddingError | DatasetError):
            error.args = (self._reworded(str(error)),)
        elif advice := missing_extra(error):
            raise ImportError(advice) from None
        elif isinstance(error, OSError):
            message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
            raise InputError(self._reworded(message)) from error

    def options(self, options: type[Checked]) -> Checked:
        """The keywords that are fields of a command's class of options, checked by it."""
        values = {}
        for name in options.model_fields:
            value = self.keywords.get(name)
            if isinstance(value, os.PathLike):
                value = os.fspath(value)
            elif name in ("model", "recipe") and value is not None:
                value = name_of(value)
            values[name] = value
        return options.from_flags(**values)

    @cached_property
    def machine(self) -> MachineOptions:
        """The store, threads and memory that were asked for."""
        return self.options(MachineOptions)

    @cached_property
    def runner(self) -> Runner:
        """Runs stages in the store that was asked for."""
        store = open_store(self.machine.store)
        lists = self.options(ClassListOptions)
        runner = Runner(store, self.machine.resources(), self.reporter)
        runner.class_format = lists.class_format
        runner.class_key = lists.class_key
        return runner

    def config(self, given: object) -> Path | Config:
        """A config's file, or a dict as a checked config."""
        if not isinstance(given, Mapping):
            return as_path(given, "config")
        if self.keywords.get("store") is None:
            self.keywords["store"] = given.get("store")  # where its values in memory are written
        return config_from(given, self.files)

    def last_artifact(self, kind: str) -> Artifact:
        """What the call's last stage of this kind left in the store."""
        artifacts = [step.artifact for step in self.runner.steps.values()]
        return [each for each in artifacts if each.manifest.kind == kind][-1]

    def finish(self, result: Finished) -> Finished:
        """Give a result the call's warnings."""
        result.warnings = self._warnings()
        return result

    def _warnings(self) -> list[str]:
        return [self._reworded(message) for message in self.reporter.warnings]

    def _reworded(self, message: str) -> str:
        """Name an argument in the place of its file of records, which the user has never seen."""
        for folder, argument in self.files.written.items():
            for name in ("records.parquet", "records.jsonl"):
                message = message.replace(f"{folder}/{name}", name).replace(name, f"`{argument}`")
        return message
