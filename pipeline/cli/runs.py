"""The commands `run`, `report` and `demo`."""

import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from pipeline.cli.console import ConsoleReporter, console_runner, echo_json
from pipeline.cli.parameters import JsonFlag, StoreAndThreads
from pipeline.report.files import PAGE
from pipeline.report.results import RunResults, require_complete
from pipeline.report.text import score_tables
from pipeline.results import format_table
from pipeline.stages.demo import CLASSES
from pipeline.vectors.opening import find_neighbours
from pipeline.workflows.demo import RELEASES, STAND_IN, run_demo
from pipeline.workflows.running import run_config, write_report

DEMO_WORDS = ("tiger", "violin", "canoe", "mushroom")
NEXT_STEPS = """\
Next, explore these vectors:
  {tagvec} neighbours {vectors} volcano "sea lion"
  {tagvec} prototypes {classes} --vectors {vectors} --out prototypes.npz
or train on your own table of photos (columns: owner, title, tags):
  {tagvec} import photos.csv --out corpus
  {tagvec} pairs corpus --out pairs
  {tagvec} train pairs --model fasttext --out vectors
`{tagvec} run CONFIG.toml` does all of it for a whole grid; see docs/reference/config.md.
To serve the demo's release, with a page at http://127.0.0.1:8000:
  {tagvec} serve {releases}"""


def run(
    config: Annotated[Path, Argument(help="A TOML config; see docs/reference/config.md.")],
    *,
    out: Annotated[
        Path | None, Option(help="Also copy the vectors, prototypes and report here.")
    ] = None,
    as_json: JsonFlag = False,
    machine: StoreAndThreads,
) -> None:
    """Run every stage a config asks for, reusing finished ones."""
    results = run_config(config, machine, ConsoleReporter(), out)
    if as_json:
        echo_json(results.to_json())
    else:
        echo(_results_text(results, out))
    require_complete(results.failures)


def _results_text(results: RunResults, out: Path | None) -> str:
    folders = []
    for name, artifact in results.vectors.items():
        folder = out / "vectors" / name if out else artifact.fetched_folder
        folders.append([f"vectors {name}", str(folder)])
    sections = [score_tables(results.summary()), format_table(folders)]
    return "\n\n".join(section for section in sections if section)


def report(
    source: Annotated[
        Path, Argument(help="The --out folder or JSON of `run`; or a config, which is run first.")
    ],
    *,
    out: Annotated[
        Path,
        Option(help="A folder for HTML, JSON and CSV; one such file; or tables, as .tex or .md."),
    ] = Path("tagvec-report"),
    machine: StoreAndThreads,
) -> None:
    """Write a run's results as one HTML page, as JSON and CSV, or as tables for a paper."""
    written = write_report(source, machine, ConsoleReporter(), out)
    echo(written.path)
    require_complete(written.failures)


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
        releases=shlex.quote(str(out / RELEASES)),
        classes=shlex.quote(str(out / CLASSES)),
    )
    echo(f"\n{STAND_IN}\n\n{score_tables(results.summary())}\n")
    echo(f"Nearest words (word2vec):\n{format_table(nearest)}\n")
    echo(f"Report: {out / PAGE}\n\n{next_steps}")


def _own_command() -> str:
    """How to call tagvec from here; after `make demo` it is not on the PATH."""
    script = Path(sys.executable).with_name("tagvec")
    return "tagvec" if shutil.which("tagvec") or not script.exists() else os.path.relpath(script)
