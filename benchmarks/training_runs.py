"""Timing and scoring one training: by tagvec, by an earlier commit of it, or by a stock trainer."""

import json
import os
import shutil
import subprocess
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.measure import DATA, ROOT, Cost, python, tagvec
from benchmarks.vector_quality import RowsTest, image_scores
from embeddings.trainers.reference.stock import write_pair_file
from pipeline.pairs.files import StoredPairs
from pipeline.store.artifact import open_artifact

Settings = dict[str, Any]


class Run(NamedTuple):
    seconds: float
    megabytes: float
    rows: float  # top-1, as are the next two
    cifar100: float
    imagenet_mini: float


def check_out(commit: str, folder: Path) -> Path:
    """Unpack one of this repository's commits into `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


class Corpus:
    """The pairs of some folders of the data. Runs on them are recorded in `home`, and reused."""

    def __init__(self, home: Path, folders: list[str]) -> None:
        self.home = home
        files = sorted(path for name in folders for path in DATA.glob(f"{name}/*.jsonl.gz"))
        tagvec(home, "import", *files, "--out=corpus")
        tagvec(home, "pairs", "corpus", "--out=pairs")
        self.path = home / "pairs"
        self.pairs = StoredPairs(open_artifact(self.path, "pairs"))
        self._compiled: set[tuple[Path, str]] = set()

    def run_command(self, source: Path, model: str, settings: Settings) -> Run:
        """Time the whole `tagvec train` of the code in `source`, with its kernels compiled."""

        def train(folder: Path, settings: Settings) -> Cost:
            flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
            command = "train", self.path, "--model", model, *flags, "--out=vectors"
            return tagvec(folder, *command, env={"PYTHONPATH": str(source)})

        def timed_train(folder: Path) -> tuple[Cost, Path]:
            if (source, model) not in self._compiled:
                train(folder / "compiling", settings | {"epochs": 1, "dim": 1})
                self._compiled.add((source, model))
            return train(folder, settings), folder / "vectors"

        return self._recorded(
            "own" if source == ROOT else source.name, model, settings, timed_train
        )

    def run_peer(self, model: str, settings: Settings) -> Run:
        """Time a stock trainer's training call, with its input prepared."""

        def timed_train(folder: Path) -> tuple[Cost, Path]:
            given = dict(settings)
            if model == "glove":
                given["glove_python"] = os.environ["TAGVEC_GLOVE_PYTHON"]
            elif not (self.home / "pairs.txt").exists():
                write_pair_file(self.pairs, self.home / "pairs.txt", seed=0)
            cost = python(folder, "benchmarks.peers", model, self.path, json.dumps(given))
            seconds = float((folder / "stdout").read_text())
            return Cost(seconds, cost.megabytes), folder / "vectors.bin"

        return self._recorded("peer", model, settings, timed_train)

    def _recorded(
        self, side: str, model: str, settings: Settings, train: Callable[[Path], tuple[Cost, Path]]
    ) -> Run:
        name = ",".join([side, model, *(f"{key}={value}" for key, value in settings.items())])
        record = self.home / f"{name}.json"
        if not record.exists():
            folder = self.home / "run"
            shutil.rmtree(folder, ignore_errors=True)
            cost, vectors = train(folder)
            scores = self._rows_test.score(vectors), *image_scores(vectors, folder / "scores")
            record.write_text(json.dumps([*cost, *scores]))
            print(self.home.name, name, record.read_text(), flush=True)
        return Run(*json.loads(record.read_text()))

    @cached_property
    def _rows_test(self) -> RowsTest:
        return RowsTest(self.path)
