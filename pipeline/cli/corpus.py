"""The commands `import` and `pairs`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pipeline.classes.reading import ClassListOptions
from pipeline.cli.console import ALL_NAMES, console_runner
from pipeline.cli.parameters import (
    StoreAndThreads,
)
from pipeline.engine.options import MachineOptions, PresetOptions
from pipeline.stages.corpus import ImportOptions
from pipeline.stages.pairs import PairOptions
from pipeline.workflows.corpora import count_pairs, import_corpus


def import_(
    files: Annotated[
        list[str], Argument(help="Paths, globs or URLs; see docs/how-to/import-a-corpus.md.")
    ],
    *,
    out: Annotated[Path, Option(help="The corpus folder to write.")],
    options: ImportOptions,
    preset: PresetOptions,
    classes: Annotated[
        Path | None, Option(help="Keep only records that mention a class of this list.")
    ] = None,
    lists: ClassListOptions,
    machine: StoreAndThreads,
) -> None:
    """Turn tables, YFCC100M, saved replies, captions, web archives or Wikipedia into a corpus."""
    options = options.with_preset(preset.is_thesis)
    import_corpus(console_runner(machine, lists=lists), files, options, classes, out=out)


def pairs(
    corpora: Annotated[list[Path], Argument(help="Folders from `tagvec import` or `collect`.")],
    *,
    out: Annotated[Path, Option(help="The pairs folder to write.")],
    options: PairOptions,
    machine: MachineOptions,
) -> None:
    """Count each word pair once per user."""
    count_pairs(console_runner(machine, ALL_NAMES), corpora, options, out)
