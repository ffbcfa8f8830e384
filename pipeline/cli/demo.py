"""The command `demo`."""

import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated

from typer import Option, echo

from pipeline.cli.console import console_runner
from pipeline.cli.parameters import (
    StoreAndThreads,
)
from pipeline.report.files import PAGE
from pipeline.report.text import format_table, score_tables
from pipeline.workflows.demo import CLASSES, STAND_IN, run_demo
from pipeline.workflows.vectors import find_neighbours

DEMO_WORDS = ("tiger", "violin", "canoe", "mushroom")
NEXT_STEPS = """\
Next, explore these vectors:
  {tagvec} neighbours {vectors} volcano "sea lion"
  {tagvec} prototypes {classes} --vectors {vectors} --out prototypes.npz
or train on your own table of photos (columns: owner, title, tags):
  {tagvec} import photos.csv --out corpus
  {tagvec} pairs corpus --out pairs
  {tagvec} train pairs --model fasttext --out vectors
`{tagvec} run CONFIG.toml` does all of it for a whole grid; see docs/reference/config.md."""


def demo(
    *,
    out: Annotated[Path, Option(help="Where the demo leaves its results.")] = Path("tagvec-demo"),
    machine: StoreAndThreads,
) -> None:
    """Run the whole pipeline on real data that needs no key."""
    runner = console_runner(machine)
    results = run_demo(runner, out)
    vectors = str(out / "vectors/wordnet/word2vec")
    nearest = []
    for query, found in find_neighbours(runner, vectors, DEMO_WORDS, top=6).items():
        nearest.append([f"  {query}", ", ".join(word for word, _ in found)])
    next_steps = NEXT_STEPS.format(
        tagvec=shlex.quote(_own_command()),
        vectors=shlex.quote(vectors),
        classes=shlex.quote(str(out / CLASSES)),
    )
    echo(f"\n{STAND_IN}\n\n{score_tables(results)}\n")
    echo(f"Nearest words (word2vec):\n{format_table(nearest)}\n")
    echo(f"Report: {out / PAGE}\n\n{next_steps}")


def _own_command() -> str:
    """How to call tagvec from here; after `make demo` it is not on the PATH."""
    script = Path(sys.executable).with_name("tagvec")
    return "tagvec" if shutil.which("tagvec") or not script.exists() else os.path.relpath(script)
