"""`run` and `demo`."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from pipeline import load_vectors
from pipeline.cli.console import NAMES_SHOWN, ConsoleReporter, say
from pipeline.cli.flags import JsonFlag, StoreFlag, ThreadsFlag, make_runner
from pipeline.errors import InputError
from pipeline.report.files import PAGE, RESULTS, report_files, report_of
from pipeline.report.text import aligned, score_tables
from pipeline.store.copies import copy_file, write_text
from pipeline.workflows.config import load_config
from pipeline.workflows.demo import CLASSES, DemoInputs, demo_config
from pipeline.workflows.grid import run_grid, runner_for
from pipeline.zeroshot.lookup import nearest_words

DEMO_WORDS = ("tiger", "violin", "canoe", "mushroom")
STAND_IN = """\
This demo is a stand-in for Flickr and ImageNet-500; its scores say nothing about either.
  Corpus: the 21,841 WordNet entries of ImageNet's classes, in place of tagged photos.
  Images: the 1,000 classifier rows of resnet50.a1_in1k, one per class: 800 seen, 200 unseen.
  Chance is 0.5% top-1."""
NEXT_STEPS = """\
Next, explore these vectors:
  {tagvec} neighbours {vectors} volcano "sea lion"
  {tagvec} prototypes {classes} --vectors {vectors} --out prototypes.npz
or train on your own table of photos (columns: owner, title, tags):
  {tagvec} import photos.csv --out corpus
  {tagvec} pairs corpus --out pairs
  {tagvec} train pairs --model fasttext --out vectors
`{tagvec} run CONFIG.toml` does all of it for a whole grid; see docs/config.md."""


def run(
    config: Annotated[Path, Argument(help="A TOML config; see docs/config.md.")],
    out: Annotated[
        Path | None, Option(help="Also copy the vectors, prototypes and report here.")
    ] = None,
    as_json: JsonFlag = False,
    threads: ThreadsFlag = None,
    store: StoreFlag = None,
) -> None:
    """Run every stage a config asks for, reusing finished ones."""
    settings = load_config(config)
    runner = runner_for(settings, store, threads, ConsoleReporter(NAMES_SHOWN))
    results = run_grid(settings, runner)
    reused = sum(step.reused for step in results.steps)
    say(f"stages: {len(results.steps) - reused} run, {reused} reused")
    if out:
        results.save(out)
        say(f"report: {out / PAGE}")
    else:
        say(f"report: {runner.store.locate(results.keep_report(runner.store, config.stem))}")
    if as_json:
        echo(json.dumps(results.to_json(), indent=1))
        return
    folders = [
        [f"vectors {name}", str(out / "vectors" / name if out else artifact.fetched_home)]
        for name, artifact in results.vectors.items()
    ]
    echo("\n\n".join(filter(None, [score_tables(results), aligned(folders)])))


def report(
    source: Annotated[
        Path, Argument(help="The --out folder or JSON of `run`; or a config, which is run first.")
    ],
    out: Annotated[Path, Option(help="A folder for HTML, JSON and CSV; or one such file.")] = Path(
        "tagvec-report"
    ),
    threads: ThreadsFlag = None,
    store: StoreFlag = None,
) -> None:
    """Write a run's results as one HTML page, and as JSON and CSV."""
    if source.suffix.lower() == ".toml":
        settings = load_config(source)
        runner = runner_for(settings, store, threads, ConsoleReporter(NAMES_SHOWN))
        files = report_files(run_grid(settings, runner).to_json())
    else:
        files = report_of(source / RESULTS if source.is_dir() else source)
    alone = [name for name in files if Path(name).suffix == out.suffix.lower()]
    if out.suffix[1:].isalpha() and not alone and not out.is_dir():
        raise InputError(f"name a folder, or an .html, .json or .csv file, not {out}")
    for name in alone[:1] or files:
        write_text(out if alone else out / name, files[name])
    echo(out if alone else out / PAGE)


def demo(
    out: Annotated[Path, Option(help="Where the demo leaves its results.")] = Path("tagvec-demo"),
    threads: ThreadsFlag = None,
    store: StoreFlag = None,
) -> None:
    """Run the whole pipeline on real data that needs no key."""
    runner = make_runner(store, threads)
    runner.reporter = ConsoleReporter(NAMES_SHOWN)
    inputs = runner.run(DemoInputs(), "")
    results = run_grid(demo_config(inputs), runner)
    results.note = STAND_IN
    results.save(out)
    for name in inputs.manifest.files:
        copy_file(inputs.path / name, out / name)

    folder = out / "vectors/wordnet/word2vec"
    vectors = load_vectors(folder)
    nearest = [
        [f"  {query}", ", ".join(word for word, _ in nearest_words(vectors, query, 6)[0])]
        for query in DEMO_WORDS
    ]
    names = {"tagvec": _own_command(), "vectors": folder, "classes": out / CLASSES}
    steps = NEXT_STEPS.format_map({key: shlex.quote(str(name)) for key, name in names.items()})
    echo(f"\n{STAND_IN}\n\n{score_tables(results)}\n")
    echo(f"Nearest words (word2vec):\n{aligned(nearest)}\n\nReport: {out / PAGE}\n\n{steps}")


def _own_command() -> str:
    """How to call tagvec from here; after `make demo` it is not on the PATH."""
    script = Path(sys.executable).with_name("tagvec")
    return "tagvec" if shutil.which("tagvec") or not script.exists() else os.path.relpath(script)
