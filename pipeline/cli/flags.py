"""Flags that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pipeline.cli.console import ConsoleReporter
from pipeline.errors import one_of
from pipeline.runner.executor import Runner
from pipeline.runner.forgetting import remember_copy
from pipeline.runner.options import PRESETS, MachineOptions
from pipeline.store import open_store
from pipeline.store.artifact import Artifact
from pipeline.store.copies import copy_artifact
from pipeline.store.local import Store

StoreFlag = Annotated[
    str | None,
    Option(
        "--store",
        help="Folder or s3:// URL for finished stages [default: $TAGVEC_STORE, or ./tagvec-store].",
    ),
]
ThreadsFlag = Annotated[
    int | None, Option(help="Cores for importing, counting and training [default: all cores].")
]
PresetFlag = Annotated[str, Option(help="'thesis' keeps the thesis's settings.")]
JsonFlag = Annotated[bool, Option("--json", help="Print JSON instead of text.")]
VectorsArgument = Annotated[
    Path, Argument(help="A folder from `tagvec train`, or a word2vec, GloVe or fastText file.")
]


def make_runner(store: str | None, threads: int | None = None, memory: str | None = None) -> Runner:
    resources = MachineOptions.from_flags(threads=threads, memory=memory).resources()
    return Runner(open_store(store), resources, ConsoleReporter())


def copy_corpus(store: Store, corpus: Artifact, out: Path) -> None:
    remember_copy(store, out)
    copy_artifact(corpus, out)


def is_thesis(preset: str) -> bool:
    return one_of(preset, PRESETS, "preset") == "thesis"
