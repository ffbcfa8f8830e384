"""The commands `features` and `visualness`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from pipeline.classes.reading import ClassListOptions
from pipeline.cli.console import console_runner
from pipeline.cli.parameters import (
    CsvOutFlag,
    StoreAndThreads,
    WordNetFlag,
)
from pipeline.errors import InputError
from pipeline.sources.flickr.options import VisualnessOptions
from pipeline.sources.flickr.visualness.table import as_csv
from pipeline.stages.features import FeatureOptions
from pipeline.store.output_file import OutputFile
from pipeline.workflows.images import extract_features
from pipeline.workflows.visualness import NO_WORDS, measure_visualness, plan_survey
from pipeline.workflows.word_lists import words_to_score


def features(
    images: Annotated[Path, Argument(help="A folder with a folder or a .tar file per class.")],
    *,
    out: Annotated[Path, Option(help="The .npz file to write.")],
    options: FeatureOptions,
    machine: StoreAndThreads,
) -> None:
    """Extract a pretrained backbone's features from images."""
    extract_features(console_runner(machine), images, options, out=out)


def visualness(
    classes: Annotated[
        Path | None,
        Argument(help="A class list, for the words of its definitions; or a column 'word'."),
    ] = None,
    *,
    out: CsvOutFlag = None,
    words: Annotated[bool, Option("--words", help="The file is a plain list of words.")] = False,
    parents: Annotated[
        bool, Option("--parents", help="Also the words of the parents' definitions.")
    ] = False,
    images: Annotated[
        Path | None, Option(help="A folder with a folder of images per word, instead of Flickr.")
    ] = None,
    options: VisualnessOptions,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only print the downloads and time needed; needs no key.")
    ] = False,
    extraction: FeatureOptions,
    wordnet: WordNetFlag = None,
    lists: ClassListOptions,
    machine: StoreAndThreads,
) -> None:
    """Score how visual words are, by how alike their images are."""
    runner = console_runner(machine, lists=lists)
    output = OutputFile(out, runner.store, classes, images, wordnet) if out else None
    wanted = words_to_score(runner, classes, words, parents, wordnet) if classes else None
    if dry_run:
        if wanted is None or images:
            raise InputError(NO_WORDS)
        echo(plan_survey(runner.store, wanted, options, extraction))
        return
    measured = measure_visualness(runner, wanted, images, options, extraction)
    if measured.visualness.measured:
        table = as_csv(measured.scores, measured.visualness)
        if output:
            output.write_text(table)
        else:
            echo(table, nl=False)
    if measured.shortfall:
        raise measured.shortfall
