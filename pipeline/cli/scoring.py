"""The commands `prototypes` and `evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Option, echo

from pipeline.classes.reading import ClassListOptions
from pipeline.cli.console import ALL_NAMES, console_runner, echo_json
from pipeline.cli.parameters import (
    ClassesArgument,
    FeaturesFlag,
    JsonFlag,
    StoreFlag,
    VectorsFlag,
    WordNetFlag,
)
from pipeline.engine.options import PresetOptions
from pipeline.report.text import score_summary
from pipeline.stages.prototypes import PrototypeOptions
from pipeline.stages.scores import EvaluateOptions, ModelOptions
from pipeline.workflows.scoring import build_prototypes, evaluate_prototypes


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
