"""The commands that lead from images and vectors to scores."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from pipeline.classes.reading import ClassListOptions, read_classes
from pipeline.cli.console import ALL_NAMES, console_runner, echo_json
from pipeline.cli.parameters import (
    ClassesArgument,
    CsvOutFlag,
    FeaturesFlag,
    JsonFlag,
    StoreAndThreads,
    StoreFlag,
    VectorsFlag,
    WordNetFlag,
)
from pipeline.engine.options import PresetOptions
from pipeline.errors import InputError
from pipeline.prototypes.recipes import PrototypeOptions
from pipeline.report.text import score_summary
from pipeline.sources.flickr.plan import VisualnessOptions
from pipeline.sources.flickr.visualness.table import as_csv
from pipeline.stages.features import FeatureOptions
from pipeline.stages.scores import EvaluateOptions, ModelOptions
from pipeline.store.output import OutputFile
from pipeline.workflows.imagenet500 import run_imagenet500
from pipeline.workflows.scoring import build_prototypes, evaluate_prototypes, extract_features
from pipeline.workflows.visualness import (
    VisualnessSources,
    lists_words,
    measure_visualness,
    plan_survey,
    words_to_score,
)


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
    sources: VisualnessSources,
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
    output = (
        OutputFile(out, runner.store, classes, sources.images, sources.tags, wordnet)
        if out
        else None
    )
    wanted = words_to_score(runner, classes, words, parents, wordnet) if classes else None
    if dry_run:
        if wanted is None or sources.is_given:
            raise InputError("`dry_run` is about Flickr; give it a list, and no `images` or `rows`")
        echo(plan_survey(runner.store, wanted, options, extraction))
        return
    # Only a class list can say whose rows must be left out.
    has_classes = classes and sources.rows and not lists_words(classes, words)
    listed = read_classes(classes, runner) if classes and has_classes else []
    measured = measure_visualness(runner, wanted, sources, options, extraction, listed, wordnet)
    if measured.visualness.measured:
        table = as_csv(measured.scores, measured.visualness)
        if output:
            output.write_text(table)
        else:
            echo(table, nl=False)
    if measured.shortfall:
        raise measured.shortfall


def prototypes(
    classes: ClassesArgument,
    *,
    vectors: VectorsFlag,
    out: Annotated[Path, Option(help="The .npz file to write.")],
    options: PrototypeOptions,
    features: FeaturesFlag = None,
    weights: Annotated[
        Path | None, Option(help="Also write each definition's word weights, as JSON.")
    ] = None,
    wordnet: WordNetFlag = None,
    lists: ClassListOptions,
    machine: StoreFlag,
) -> None:
    """Build one vector per class. With --features, the recipe learns from the seen classes."""
    build_prototypes(
        console_runner(machine, ALL_NAMES, lists=lists),
        classes,
        vectors,
        options,
        features=features or [],
        wordnet=wordnet,
        out=out,
        weights=weights,
    )


def evaluate(
    *,
    features: FeaturesFlag = None,
    classes: Annotated[Path | None, Option(help="A class list with a 'split' column.")] = None,
    prototypes: Annotated[Path | None, Option(help="An .npz with 'ids' and 'vectors'.")] = None,
    xlsa17: Annotated[
        Path | None, Option(help="A folder with res101.mat and att_splits.mat, instead.")
    ] = None,
    chosen: ModelOptions,
    options: EvaluateOptions,
    wordnet: WordNetFlag = None,
    defaults: PresetOptions,
    as_json: JsonFlag = False,
    lists: ClassListOptions,
    machine: StoreFlag,
) -> None:
    """Score prototypes on zero-shot image classification."""
    scores = evaluate_prototypes(
        console_runner(machine, ALL_NAMES, lists=lists),
        chosen.model,
        options,
        features=features or [],
        classes=classes,
        prototypes=prototypes,
        xlsa17=xlsa17,
        thesis=defaults.is_thesis,
        wordnet=wordnet,
    )
    if as_json:
        echo_json(scores)
    else:
        echo(score_summary(scores))


def imagenet_500(
    images: Annotated[Path, Argument(help="A folder with a folder or .tar file per unseen class.")],
    *,
    vectors: VectorsFlag,
    model: Annotated[str, Option(help="The zero-shot model.")] = "best",
    recipe: Annotated[str, Option(help="The recipe for the prototypes.")] = "best",
    protocol: Annotated[
        Path, Option(help="A folder with train, goz_v1 and goz_v1_urls.txt, or else downloaded.")
    ] = Path("imagenet-500"),
    partial: Annotated[
        bool, Option("--partial", help="Go on if images are missing, off-protocol.")
    ] = False,
    extraction: FeatureOptions,
    wordnet: WordNetFlag = None,
    as_json: JsonFlag = False,
    machine: StoreAndThreads,
) -> None:
    """Score vectors on ImageNet-500, from its 50,000 test images alone."""
    scores = run_imagenet500(
        console_runner(machine),
        images,
        vectors,
        ModelOptions.from_flags(model=model).model,
        PrototypeOptions.from_flags(recipe=recipe),
        extraction,
        protocol=protocol,
        partial=partial,
        wordnet=wordnet,
    )
    if as_json:
        echo_json(scores)
    else:
        echo(score_summary(scores))
