"""`prototypes` and `evaluate`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from embeddings.recipes import RECIPES
from pipeline.classes.benchmarks import Benchmark, FeaturesBenchmark, Xlsa17Benchmark
from pipeline.classes.class_list import read_class_list
from pipeline.cli.flags import JsonFlag, PresetFlag, StoreFlag, is_thesis, make_runner
from pipeline.errors import InputError, one_of
from pipeline.report.text import score_summary
from pipeline.runner.grid import vectors_input
from pipeline.runner.options import EvaluateOptions
from pipeline.stages.prototypes import PROTOTYPES, PrototypesStage
from pipeline.stages.scores import EvaluateStage, read_scores
from pipeline.store.copies import copy_file
from zsl.models import MODELS


def prototypes(
    classes: Annotated[Path, Argument(help="A class list, or an xlsa17 folder.")],
    vectors: Annotated[
        Path, Option(help="A folder from `tagvec train`, or a word2vec, GloVe or fastText file.")
    ],
    out: Annotated[Path, Option(help="The .npz file to write.")],
    recipe: Annotated[str, Option(help=f"{', '.join(RECIPES)}.")] = "name",
    store: StoreFlag = None,
) -> None:
    """Build one vector per class."""
    recipe = one_of(recipe, RECIPES, "recipe")
    runner = make_runner(store)
    if classes.is_dir():
        entries = Xlsa17Benchmark(classes, runner.store).classes()
    else:
        entries = read_class_list(runner.store.input_file(classes).path)
    stage = PrototypesStage(entries, vectors_input(runner, vectors), recipe)
    copy_file(runner.run(stage, recipe).path / PROTOTYPES, out)


def evaluate(
    features: Annotated[Path | None, Option(help="An .npz with 'features' and 'labels'.")] = None,
    classes: Annotated[Path | None, Option(help="A class list with a 'split' column.")] = None,
    prototypes: Annotated[Path | None, Option(help="An .npz with 'ids' and 'vectors'.")] = None,
    xlsa17: Annotated[
        Path | None, Option(help="A folder with res101.mat and att_splits.mat, instead.")
    ] = None,
    model: Annotated[str, Option(help=f"{', '.join(MODELS)}.")] = "ridge-s2v",
    runs: Annotated[int, Option(help="Seeds to average a stochastic model over.")] = 5,
    seed: Annotated[int, Option(help="Draws the validation classes; also the first seed.")] = 0,
    preset: PresetFlag = "default",
    as_json: JsonFlag = False,
    store: StoreFlag = None,
) -> None:
    """Score prototypes on zero-shot image classification."""
    model = one_of(model, MODELS, "model")
    options = EvaluateOptions.from_flags(runs=runs, seed=seed)
    runner = make_runner(store)
    benchmark: Benchmark
    if xlsa17 and not (features or classes):
        benchmark = Xlsa17Benchmark(xlsa17, runner.store)
    elif features and classes and prototypes and not xlsa17:
        benchmark = FeaturesBenchmark(features, classes, runner.store)
    else:
        raise InputError("give either --features, --classes and --prototypes, or --xlsa17")
    given = runner.store.input_file(prototypes) if prototypes else None
    stage = EvaluateStage(benchmark, given, model, options, is_thesis(preset))
    scores = read_scores(runner.run(stage, model))
    echo(json.dumps(scores, indent=1) if as_json else score_summary(scores))
