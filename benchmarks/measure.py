"""Timing a whole `tagvec` command, start-up included."""

import argparse
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow.compute as pc

from pipeline.pairs.shards import Shard

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT.parent / "shared" / "data"
# A child's peak starts at its parent's size, so a small process starts the command.
LAUNCHER = """
import resource, subprocess, sys
code = subprocess.call(sys.argv[2:])
open(sys.argv[1], "w").write(str(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))
sys.exit(code)
"""

REPEATS = 3

Result = TypeVar("Result")


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the largest process's peak, resident

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.megabytes:,.0f} MB"


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--threads", type=int, default=2)
    return parser


def tagvec(folder: Path, *arguments: object, env: Mapping[str, str] | None = None) -> Cost:
    return python(folder, "pipeline", *arguments, env=env)


def python(folder: Path, *arguments: object, env: Mapping[str, str] | None = None) -> Cost:
    """Run a module in `folder`, which holds its store and gets its output as `stdout`."""
    folder.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-m", *map(str, arguments)]
    settings = os.environ | {"TAGVEC_STORE": "store", "PYTHONPATH": str(ROOT), **(env or {})}
    os.sync()  # or writing out a generated input would be timed too
    started = time.perf_counter()
    with (folder / "stdout").open("w") as out:
        launcher = [sys.executable, "-c", LAUNCHER, "peak"]
        subprocess.run([*launcher, *command], cwd=folder, env=settings, stdout=out, check=True)
    seconds = time.perf_counter() - started
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return Cost(seconds, int((folder / "peak").read_text()) * bytes_per_unit / 1e6)


def fastest(folder: Path, *arguments: object) -> Cost:
    """Of three runs, each with an empty store."""
    costs = []
    for _ in range(REPEATS):
        shutil.rmtree(folder / "store", ignore_errors=True)
        costs.append(tagvec(folder, *arguments))
    return min(costs)


def sample_corpus(home: Path) -> Path:
    tagvec(home, "import", *sorted(DATA.glob("flickr/*.jsonl.gz")), "--out=corpus")
    return home / "corpus"


def sample_pairs(home: Path) -> Path:
    tagvec(home, "pairs", sample_corpus(home), "--out=pairs")
    return home / "pairs"


def sample_shard(home: Path) -> Shard:
    """The whole Flickr sample, split into words, without its phrases."""
    tagvec(home, "pairs", sample_corpus(home), "--out=whole", "--shards=1", "--store=one-shard")
    shard = Shard.load(next(home.glob("one-shard/artifacts/words/*/*/shard-0")))
    is_word = ~pc.match_substring(shard.spellings, " ").to_numpy(zero_copy_only=False)
    kept = is_word[shard.words]
    starts = np.concatenate([[0], np.cumsum(kept)])[shard.starts]
    numbers = (np.cumsum(is_word) - 1).astype(np.int32)
    return Shard(shard.users, starts, numbers[shard.words[kept]], shard.spellings.filter(is_word))


def timed(work: Callable[[], Result]) -> tuple[Result, float]:
    os.sync()
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def verdict(peer_seconds: float, own_seconds: float, target: float) -> bool:
    print(f"{peer_seconds / own_seconds:.1f} times faster (target: {target})")
    return peer_seconds / own_seconds >= target
