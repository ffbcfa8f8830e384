"""The commands `fit` and `classify`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from pipeline.classes.reading import ClassListOptions
from pipeline.cli.console import console_runner, echo_json
from pipeline.cli.parameters import (
    JsonFlag,
    StoreAndThreads,
    VectorsFlag,
    WordNetFlag,
)
from pipeline.labelling.fitted import MIN_CLASSES_TO_ESTIMATE
from pipeline.labelling.options import ClassifyOptions
from pipeline.labelling.saved import Estimate
from pipeline.prototypes.recipes import PrototypeOptions
from pipeline.report.labels import LABEL_FORMATS, label_format
from pipeline.results import JSON_VERSION
from pipeline.stages.benchmarks import rows_backbone
from pipeline.stages.features import FeatureOptions
from pipeline.stages.scores import ModelOptions
from pipeline.workflows.classifying import classify_images
from pipeline.workflows.fitting import fit_classifier
from pipeline.zeroshot.benchmarks import PROXY_NOTE


def fit(
    images: Annotated[
        Path, Argument(help="A folder of images per class, their features, or rows:TIMM_NAME.")
    ],
    *,
    vectors: VectorsFlag,
    out: Annotated[Path, Option(help="The model folder to write.")],
    classes: Annotated[
        Path | None, Option(help="The classes to learn from [default: the folders' names].")
    ] = None,
    chosen: ModelOptions,
    options: PrototypeOptions,
    extraction: FeatureOptions,
    wordnet: WordNetFlag = None,
    as_json: JsonFlag = False,
    lists: ClassListOptions,
    machine: StoreAndThreads,
) -> None:
    """Fit a classifier that can label images of other classes, given only their names."""
    _, classifier = fit_classifier(
        console_runner(machine, lists=lists),
        images,
        vectors,
        chosen.model,
        options,
        extraction,
        classes=classes,
        wordnet=wordnet,
        out=out,
    )
    estimate = classifier.estimate
    is_proxy = rows_backbone([images]) is not None
    if as_json:
        content = {"format_version": JSON_VERSION, "estimate": estimate and asdict(estimate)}
        echo_json(content | {"proxy": True} if is_proxy else content)
        return
    echo(_estimate_text(estimate))
    if estimate and is_proxy:
        echo(PROXY_NOTE)


def classify(
    images: Annotated[Path, Argument(help="A folder of images, one image, or their features.")],
    *,
    classes: Annotated[Path, Option(help="The classes to choose from.")],
    model: Annotated[
        Path | None, Option(help="A folder from `tagvec fit` [default: use the names alone].")
    ] = None,
    top: Annotated[int, Option("--top", "-k", min=1, help="Labels per image.")] = 5,
    format: Annotated[
        str | None,
        Option(help=f"{', '.join(LABEL_FORMATS)} [default: by --out's suffix, or table]."),
    ] = None,
    as_json: JsonFlag = False,
    out: Annotated[Path | None, Option(help="The file to write [default: stdout].")] = None,
    vectors: Annotated[
        list[str] | None,
        Option(help="Vectors for the names; or where the model's vectors are now."),
    ] = None,
    options: ClassifyOptions,
    wordnet: WordNetFlag = None,
    lists: ClassListOptions,
    machine: StoreAndThreads,
) -> None:
    """Label images against any class list, from the names alone or with a fitted model."""
    labels = classify_images(
        console_runner(machine, lists=lists),
        images,
        model,
        classes,
        options,
        top=top,
        vectors=vectors or [],
        wordnet=wordnet,
        format=label_format(format, as_json, out),
        out=out,
    )
    if not out:
        echo(labels.text, nl=False)


def _estimate_text(estimate: Estimate | None) -> str:
    if not estimate:
        return f"no estimate of its accuracy, which takes {MIN_CLASSES_TO_ESTIMATE} classes"
    text = (
        f"estimate on {estimate.classes:,} held-out classes at a time: "
        f"top-1 {estimate.top1:.1f} % (chance: {estimate.chance:.1f} %)"
    )
    if estimate.classes > 5:
        text += f", top-5 {estimate.top5:.1f} %"
    return text
