"""`resolve`, `imagenet-split` and `prototypes`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from pipeline.classes import imagenet, imagenet_splits
from pipeline.classes.descriptions import UNRESOLVED
from pipeline.classes.reading import read_classes
from pipeline.classes.wordnet import open_wordnet
from pipeline.cli import flags
from pipeline.cli.console import say
from pipeline.errors import InputError, one_of
from pipeline.files.spreadsheet import csv_text
from pipeline.stages.prototypes import PROTOTYPES, WORD_WEIGHTS, PrototypesStage
from pipeline.stages.scores import EvaluateOptions
from pipeline.store import open_store
from pipeline.store.copies import copy_file, protect_inputs, write_text
from pipeline.workflows.inputs import combined_input
from pipeline.zeroshot.benchmarks import Benchmark, FeaturesBenchmark, Xlsa17Benchmark
from pipeline.zeroshot.texts import ClassTexts
from zsl.datasets import xlsa17

ClassesArgument = Annotated[
    Path, Argument(help="A class list, imagenet-500, or an ImageNet-500 or xlsa17 folder.")
]
# The last column is only for reading, so that a corrected id brings its own definition.
RESOLVED_COLUMNS = ("id", "name", "split", "definition", "parent", "wordnet", "senses")


def resolve(
    classes: ClassesArgument,
    out: Annotated[Path | None, Option(help="The CSV file to write [default: stdout].")] = None,
    wordnet: flags.WordNetFlag = None,
    store: flags.StoreFlag = None,
) -> None:
    """Find each class's WordNet synset, and show the other senses of ambiguous names."""
    protect_inputs(out, classes)
    entries = read_classes(classes, open_store(store))
    database, rows, unknown = open_wordnet(wordnet, "to resolve names"), [], []
    for entry in entries:
        senses = [database[entry.synset]] if entry.synset else database.senses(entry.synonyms)
        meanings = [f"{sense.id}: {sense.definition}" for sense in senses]
        if not senses:
            unknown.append(entry.label)
        elif len(senses) > 1:
            say(f"{entry.label} is ambiguous; the first sense below was taken", "yellow")
            for meaning in meanings:
                say(f"  {meaning}")
        own = entry.id, ", ".join(entry.synonyms), entry.split, entry.definition, entry.parent
        rows.append((*own, senses[0].id if senses else None, " | ".join(meanings)))
    if unknown:
        say(f"{UNRESOLVED} ({len(unknown):,}): {'; '.join(unknown)}", "yellow")
    table = csv_text([RESOLVED_COLUMNS, *rows])
    write_text(out, table) if out else echo(table, nl=False)


def imagenet_split(
    split: Annotated[str, Argument(help=f"{', '.join(imagenet_splits.SPLITS)}.")],
    out: Annotated[Path | None, Option(help="The CSV file to write [default: stdout].")] = None,
    counts: Annotated[
        Path | None, Option(help="Your ImageNet folder, or a table with 'id' and 'count'.")
    ] = None,
    wordnet: flags.WordNetFlag = None,
    store: flags.StoreFlag = None,
) -> None:
    """Write the class list of one of Xian et al.'s ImageNet splits."""
    protect_inputs(out, counts)
    split = one_of(split, imagenet_splits.SPLITS, "split")
    numbers = imagenet_splits.read_counts(counts) if counts else None
    if not (unseen := imagenet_splits.unseen_ids(split, numbers, wordnet)):
        raise InputError(f"{counts} has images of no unseen class of {split}")
    sides = {"seen": imagenet.ilsvrc_ids(), "unseen": unseen}
    rows = ((each, imagenet.lemmas()[each], side) for side, ids in sides.items() for each in ids)
    table = csv_text([("id", "name", "split"), *rows])
    write_text(out, table) if out else echo(table, nl=False)
    say(f"{len(sides['seen']):,} seen and {len(unseen):,} unseen classes")


def prototypes(
    classes: ClassesArgument,
    vectors: flags.VectorsFlag,
    out: Annotated[Path, Option(help="The .npz file to write.")],
    recipe: flags.RecipeFlag = "name",
    visualness: flags.VisualnessFlag = None,
    features: flags.FeaturesFlag = None,
    mu: flags.MuFlag = None,
    tau: flags.TauFlag = None,
    seed: flags.SeedFlag = 0,
    weights: Annotated[
        Path | None, Option(help="Also write each definition's word weights, as JSON.")
    ] = None,
    wordnet: flags.WordNetFlag = None,
    store: flags.StoreFlag = None,
) -> None:
    """Build one vector per class. With --features, the recipe learns from the seen classes."""
    for output in (out, weights):
        protect_inputs(output, classes, *vectors, visualness, *features or [])
    mixture = flags.recipe_from(recipe, mu, tau, visualness)
    if weights and not mixture.reads_definitions:
        raise InputError("--weights needs a recipe with a definition")
    runner = flags.make_runner(store)
    benchmark: Benchmark | None = None
    if features:
        files = [runner.store.input_file(file) for file in features]
        benchmark = FeaturesBenchmark.of_list(files, classes, runner.store)
    elif mixture.learns and (classes / xlsa17.FEATURES).is_file():
        benchmark = Xlsa17Benchmark(classes, runner.store)
    texts = ClassTexts.of(read_classes(classes, runner.store), mixture, wordnet)
    seed = EvaluateOptions.from_flags(seed=seed).seed
    stage = PrototypesStage(texts, combined_input(runner, vectors), mixture, benchmark, seed)
    artifact = runner.run(stage, "+".join(mixture.parts))
    copy_file(artifact.path / PROTOTYPES, out)
    if weights:
        copy_file(artifact.path / WORD_WEIGHTS, weights)
