"""The commands `resolve` and `imagenet-split`, which write class lists."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from pipeline.classes import imagenet, imagenet_splits
from pipeline.classes.descriptions import UNRESOLVED
from pipeline.classes.imagenet_splits import SPLITS
from pipeline.classes.reading import ClassListOptions, read_classes
from pipeline.classes.senses import is_doubtful, rank_senses
from pipeline.classes.wordnet import open_wordnet
from pipeline.cli.console import console_runner
from pipeline.cli.parameters import ClassesArgument, CsvOutFlag, StoreFlag, WordNetFlag
from pipeline.engine.runner import Runner
from pipeline.errors import InputError, one_of
from pipeline.files.delimited import csv_text
from pipeline.store.output import OutputFile

# The last column is only for reading, so that a corrected id brings its own definition.
RESOLVED_COLUMNS = ("id", "name", "split", "definition", "parent", "wordnet", "senses")


def resolve(
    classes: ClassesArgument,
    *,
    out: CsvOutFlag = None,
    wordnet: WordNetFlag = None,
    lists: ClassListOptions,
    machine: StoreFlag,
) -> None:
    """Find each class's WordNet synset, and show the other senses of ambiguous names."""
    table = resolve_names(console_runner(machine, lists=lists), classes, wordnet, out)
    if not out:
        echo(table, nl=False)


def imagenet_split(
    split: Annotated[str, Argument(help=f"{', '.join(SPLITS)}.")],
    *,
    out: CsvOutFlag = None,
    counts: Annotated[
        Path | None, Option(help="Your ImageNet folder, or a table with 'id' and 'count'.")
    ] = None,
    wordnet: WordNetFlag = None,
    machine: StoreFlag,
) -> None:
    """Write the class list of one of Xian et al.'s ImageNet splits."""
    table = list_imagenet_split(console_runner(machine), split, counts, wordnet, out)
    if not out:
        echo(table, nl=False)


def resolve_names(runner: Runner, classes: Path, wordnet: Path | None, out: Path | None) -> str:
    """The class list as CSV, with each class's synset and the other senses of its name."""
    output = OutputFile(out, runner.store, classes, wordnet) if out else None
    entries = read_classes(classes, runner)
    database = open_wordnet(wordnet, "to resolve names")
    rows = []
    unknown = []
    for entry, senses in zip(entries, rank_senses(entries, database), strict=True):
        meanings = [f"{sense.synset.id}: {sense.synset.definition}" for sense in senses]
        if not senses:
            unknown.append(entry.label)
        elif is_doubtful(senses):
            doubt = "may be misspelled" if senses[0].is_corrected else "is ambiguous"
            runner.reporter.warn(f"{entry.label} {doubt}; the first sense below was taken")
            for sense, meaning in zip(senses, meanings, strict=True):
                runner.reporter.info(f"  {sense.probability:4.0%} {meaning}")
        name = ", ".join(entry.synonyms)
        synset = senses[0].synset.id if senses else None
        all_senses = " | ".join(meanings)
        rows.append(
            (entry.id, name, entry.split, entry.definition, entry.parent, synset, all_senses)
        )
    if unknown:
        runner.reporter.warn(f"{UNRESOLVED} ({len(unknown):,}): {'; '.join(unknown)}")
    table = csv_text([RESOLVED_COLUMNS, *rows])
    if output:
        output.write_text(table)
    return table


def list_imagenet_split(
    runner: Runner, split: str, counts: Path | None, wordnet: Path | None, out: Path | None
) -> str:
    """One of Xian et al.'s ImageNet splits, as CSV."""
    output = OutputFile(out, runner.store, counts, wordnet) if out else None
    split = one_of(split, imagenet_splits.SPLITS, "split")
    image_counts = imagenet_splits.read_counts(counts) if counts else None
    seen = imagenet.ilsvrc_ids()
    unseen = imagenet_splits.unseen_ids(split, image_counts, wordnet)
    if not unseen:
        raise InputError(f"{counts} has images of no unseen class of {split}")
    names = imagenet.lemmas()
    rows = [(synset, names[synset], "seen") for synset in seen]
    rows += [(synset, names[synset], "unseen") for synset in unseen]
    table = csv_text([("id", "name", "split"), *rows])
    if output:
        output.write_text(table)
    runner.reporter.info(f"{len(seen):,} seen and {len(unseen):,} unseen classes")
    return table
