"""`features` and `visualness`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from pipeline.classes.descriptions import Describer
from pipeline.classes.reading import read_classes
from pipeline.cli.console import NAMES_SHOWN, ConsoleReporter, say
from pipeline.cli.flags import (
    BackboneFlag,
    CropsFlag,
    DeviceFlag,
    StoreFlag,
    ThreadsFlag,
    WordNetFlag,
    make_runner,
)
from pipeline.engine.runner import Runner
from pipeline.errors import InputError
from pipeline.sources.flickr.options import VisualnessOptions
from pipeline.sources.flickr.visualness.table import as_csv
from pipeline.stages.features import FeatureOptions
from pipeline.store.copies import copy_file, protect_inputs, write_text
from pipeline.workflows import visualness as measuring
from pipeline.workflows.images import extract_features

DEFAULTS = VisualnessOptions()


def features(
    images: Annotated[Path, Argument(help="A folder with a folder or a .tar file per class.")],
    out: Annotated[Path, Option(help="The .npz file to write.")],
    backbone: BackboneFlag = None,
    crops: CropsFlag = None,
    device: DeviceFlag = None,
    threads: ThreadsFlag = None,
    store: StoreFlag = None,
) -> None:
    """Extract a pretrained backbone's features from images."""
    protect_inputs(out, images)
    options = FeatureOptions.from_flags(backbone=backbone, crops=crops, device=device)
    runner = make_runner(store, threads)
    runner.reporter = ConsoleReporter(NAMES_SHOWN)
    copy_file(extract_features(runner, images, options, "").path, out)


def visualness(
    classes: Annotated[
        Path | None,
        Argument(help="A class list, for the words of its definitions; or a column 'word'."),
    ] = None,
    out: Annotated[Path | None, Option(help="The CSV file to write [default: stdout].")] = None,
    words: Annotated[bool, Option("--words", help="The file is a plain list of words.")] = False,
    parents: Annotated[
        bool, Option("--parents", help="Also the words of the parents' definitions.")
    ] = False,
    images: Annotated[
        Path | None, Option(help="A folder with a folder of images per word, instead of Flickr.")
    ] = None,
    limit: Annotated[int, Option(help="Images per word.")] = DEFAULTS.limit,
    min_images: Annotated[
        int, Option(help="A word with fewer gets the neutral score.")
    ] = DEFAULTS.min_images,
    max_downloads: Annotated[int | None, Option(help="Stop after this many downloads.")] = None,
    downloads_per_hour: Annotated[int | None, Option(help="[default: --calls-per-hour]")] = None,
    calls_per_hour: Annotated[
        int, Option(help="Searches; one per word.")
    ] = DEFAULTS.calls_per_hour,
    timeout: Annotated[float, Option(help="Seconds to wait for a reply.")] = DEFAULTS.timeout,
    endpoint: Annotated[str, Option(help="The API's address.")] = DEFAULTS.endpoint,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only print the downloads and time needed; needs no key.")
    ] = False,
    backbone: BackboneFlag = None,
    crops: CropsFlag = None,
    device: DeviceFlag = None,
    wordnet: WordNetFlag = None,
    threads: ThreadsFlag = None,
    store: StoreFlag = None,
) -> None:
    """Score how visual words are, by how alike their images are."""
    options, extraction = VisualnessOptions.among(locals()), FeatureOptions.among(locals())
    protect_inputs(out, classes, images)
    runner = make_runner(store, threads)
    runner.reporter = ConsoleReporter(NAMES_SHOWN)
    wanted = None
    if classes:
        wanted = measuring.listed_words(classes, words) or _defining_words(
            runner, classes, parents, wordnet
        )
    if images and not dry_run:
        measured = measuring.from_folders(runner, images, wanted, options, extraction)
    elif wanted is None or images:
        raise InputError("name a list of classes or words to search Flickr for, or give --images")
    elif dry_run:
        echo(measuring.plan_survey(runner.store, wanted, options, extraction))
        return
    else:
        measured = measuring.from_flickr(runner, wanted, options, extraction)
    if measured.visualness.measured:
        table = as_csv(measured.scores, measured.visualness)
        write_text(out, table) if out else echo(table, nl=False)
    if measured.shortfall:
        raise measured.shortfall


def _defining_words(
    runner: Runner, classes: Path, parents: bool, wordnet: Path | None
) -> list[str]:
    texts = Describer(read_classes(classes, runner.store), True, parents, wordnet).texts()
    words = list(dict.fromkeys(word for text in texts for word in text.defining_words))
    if not words:
        raise InputError(
            f"no class of {classes} has a definition; for a list of words, add --words"
        )
    say(f"the definitions of {len(texts):,} classes hold {len(words):,} words; see also --words")
    return words
