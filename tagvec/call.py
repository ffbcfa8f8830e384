"""What every step does around its workflow: checking keywords, warning, and wording errors."""

import os
import warnings
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from types import TracebackType
from typing import Any, Self, TypeVar

from embeddings.errors import EmbeddingError
from pipeline.classes.reading import ClassListOptions
from pipeline.engine.options import MachineOptions, Options
from pipeline.engine.runner import Runner
from pipeline.errors import InputError, suggest
from pipeline.plugins.given import name_of
from pipeline.plugins.runs import start_run
from pipeline.store import open_store
from pipeline.store.artifact import Artifact
from pipeline.workflows.config import Config
from tagvec.inputs.configs import config_from
from tagvec.inputs.files import InputFiles, as_path
from tagvec.messages import CollectingReporter, with_keywords
from tagvec.options import Location
from tagvec.results.base import Result
from zsl.errors import DatasetError

Checked = TypeVar("Checked", bound=Options)
Finished = TypeVar("Finished", bound=Result)


class Call:
    """One call of a step, as a `with` block. `accepted` is the TypedDict of its keywords."""

    def __init__(self, keywords: Mapping[str, Any], accepted: type) -> None:
        names = accepted.__annotations__
        for name in keywords:
            if name not in names:
                raise InputError(f"unknown option {name!r}; {suggest(name, names)}")
        self.keywords = dict(keywords)
        self.reporter = CollectingReporter(bool(keywords.get("progress")))
        self.files = InputFiles(lambda: self.runner)

    def __enter__(self) -> Self:
        start_run()
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.files.remove()
        for message in self._warnings():
            warnings.warn(message, stacklevel=3)  # at the step's caller
        if isinstance(error, InputError | EmbeddingError | DatasetError):
            error.args = (self._reworded(str(error)),)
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

    def config(self, given: Location | Mapping[str, Any]) -> Path | Config:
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
        return with_keywords(self.files.with_arguments(message))
