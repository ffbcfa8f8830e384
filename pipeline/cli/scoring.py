"""`evaluate`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option, echo

from pipeline.cli.flags import (
    DeviceFlag,
    FeaturesFlag,
    JsonFlag,
    ModelFlag,
    PresetFlag,
    SeedFlag,
    StoreFlag,
    WordNetFlag,
    is_thesis,
    make_runner,
)
from pipeline.errors import InputError, one_of
from pipeline.report.text import score_summary
from pipeline.stages.scores import EvaluateOptions, EvaluateStage, read_scores
from pipeline.zeroshot.benchmarks import Benchmark, FeaturesBenchmark, Xlsa17Benchmark
from zsl.models import MODELS


def evaluate(
    features: FeaturesFlag = None,
    classes: Annotated[Path | None, Option(help="A class list with a 'split' column.")] = None,
    prototypes: Annotated[Path | None, Option(help="An .npz with 'ids' and 'vectors'.")] = None,
    xlsa17: Annotated[
        Path | None, Option(help="A folder with res101.mat and att_splits.mat, instead.")
    ] = None,
    model: ModelFlag = "ridge-s2v",
    runs: Annotated[int, Option(help="Seeds to average a stochastic model over.")] = 5,
    seed: SeedFlag = 0,
    generalised: Annotated[
        bool, Option("--generalised", "--generalized", help="Also score among all classes.")
    ] = False,
    errors: Annotated[bool, Option("--errors", help="Also analyse errors in WordNet.")] = False,
    device: DeviceFlag = None,
    wordnet: WordNetFlag = None,
    preset: PresetFlag = "default",
    as_json: JsonFlag = False,
    store: StoreFlag = None,
) -> None:
    """Score prototypes on zero-shot image classification."""
    model = one_of(model, MODELS, "model")
    options = EvaluateOptions.among(locals())
    runner = make_runner(store)
    benchmark: Benchmark
    if xlsa17 and not (features or classes):
        benchmark = Xlsa17Benchmark(xlsa17, runner.store)
    elif features and classes and prototypes and not xlsa17:
        files = [runner.store.input_file(file) for file in features]
        benchmark = FeaturesBenchmark.of_list(files, classes, runner.store)
    else:
        raise InputError("give either --features, --classes and --prototypes, or --xlsa17")
    given = runner.store.input_file(prototypes) if prototypes else None
    stage = EvaluateStage(benchmark, given, model, options, is_thesis(preset), wordnet)
    scores = read_scores(runner.run(stage, model))
    echo(json.dumps(scores, indent=1) if as_json else score_summary(scores))
