"""`fit` and `classify`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from pipeline.classes.reading import read_classes
from pipeline.cli import flags
from pipeline.cli.console import NAMES_SHOWN, ConsoleReporter, printable
from pipeline.engine.runner import Runner
from pipeline.engine.stage import Outcome
from pipeline.errors import InputError, one_of
from pipeline.files.spreadsheet import csv_text
from pipeline.report.text import aligned
from pipeline.stages.features import FeatureOptions
from pipeline.stages.model import MIN_CLASSES_TO_ESTIMATE, ModelStage
from pipeline.stages.prototypes import recipe_name
from pipeline.stages.scores import JSON_VERSION, EvaluateOptions
from pipeline.store.copies import check_destination, copy_artifact, protect_inputs, write_text
from pipeline.workflows.images import FEATURE_SUFFIXES, features_of
from pipeline.workflows.inputs import ENCODER_PREFIX, combined_input
from pipeline.zeroshot.class_folders import seen_classes
from pipeline.zeroshot.classifier import Classifier
from pipeline.zeroshot.labelling import Label, label_images
from pipeline.zeroshot.lookup import Vectors
from pipeline.zeroshot.texts import ClassTexts
from zsl.errors import some_of
from zsl.models import MODELS

VECTORS_PATH = "vectors-path.txt"  # beside the artifact, which holds no paths
FORMATS = ("table", "csv", "json")


def fit(
    images: Annotated[Path, Argument(help="A folder of images per class, or their features.")],
    vectors: flags.VectorsFlag,
    out: Annotated[Path, Option(help="The model folder to write.")],
    classes: Annotated[
        Path | None, Option(help="The classes to learn from [default: the folders' names].")
    ] = None,
    model: flags.ModelFlag = "ridge-s2v",
    recipe: flags.RecipeFlag = "name",
    visualness: flags.VisualnessFlag = None,
    mu: flags.MuFlag = None,
    tau: flags.TauFlag = None,
    seed: flags.SeedFlag = 0,
    backbone: flags.BackboneFlag = None,
    crops: flags.CropsFlag = None,
    device: flags.DeviceFlag = None,
    wordnet: flags.WordNetFlag = None,
    as_json: flags.JsonFlag = False,
    threads: flags.ThreadsFlag = None,
    store: flags.StoreFlag = None,
) -> None:
    """Fit a classifier that can label images of other classes, given only their names."""
    extraction, model = FeatureOptions.among(locals()), one_of(model, MODELS, "model")
    seed = EvaluateOptions.from_flags(seed=seed).seed
    mixture = flags.recipe_from(recipe, mu, tau, visualness)
    check_destination(out, "model")
    runner = flags.make_runner(store, threads)
    runner.reporter = ConsoleReporter(NAMES_SHOWN)
    source = combined_input(runner, vectors)
    listed = read_classes(classes, runner.store) if classes else None
    features = features_of(runner, images, extraction)
    benchmark = seen_classes(features, listed, images, runner.reporter)
    texts = ClassTexts.of(benchmark.classes(), mixture, wordnet)
    artifact = runner.run(ModelStage(benchmark, texts, source, mixture, model, seed), model)
    copy_artifact(artifact, out)
    write_text(out / VECTORS_PATH, "\n".join(map(_absolute, vectors)))

    estimate = Classifier.load(artifact.path).estimate
    if as_json:
        content = {"format_version": JSON_VERSION, "estimate": estimate and vars(estimate)}
        echo(json.dumps(content, indent=1))
    elif estimate:
        echo(
            f"estimate on {estimate.classes:,} held-out classes at a time: top-1 "
            f"{estimate.top1:.1f} % (chance: {estimate.chance:.1f} %)"
            + f", top-5 {estimate.top5:.1f} %"
            * (estimate.classes > 5)
        )
    else:
        echo(f"no estimate of its accuracy, which takes {MIN_CLASSES_TO_ESTIMATE} classes")


def classify(
    images: Annotated[Path, Argument(help="A folder of images, one image, or their features.")],
    model: Annotated[Path, Option(help="A folder from `tagvec fit`.")],
    classes: Annotated[Path, Option(help="The classes to choose from.")],
    include_seen: Annotated[
        bool, Option("--include-seen", help="Also choose from the classes it was fitted on.")
    ] = False,
    top: Annotated[int, Option("--top", "-k", min=1, help="Labels per image.")] = 5,
    format: Annotated[
        str | None, Option(help=f"{', '.join(FORMATS)} [default: by --out's suffix, or table].")
    ] = None,
    as_json: flags.JsonFlag = False,
    out: Annotated[Path | None, Option(help="The file to write [default: stdout].")] = None,
    vectors: Annotated[list[str] | None, Option(help="Where the model's vectors are now.")] = None,
    recipe: Annotated[str | None, Option(help="Refuse a model with another recipe.")] = None,
    backbone: Annotated[str | None, Option(help="Refuse a model with another backbone.")] = None,
    device: flags.DeviceFlag = None,
    wordnet: flags.WordNetFlag = None,
    threads: flags.ThreadsFlag = None,
    store: flags.StoreFlag = None,
) -> None:
    """Label images against any class list, without refitting."""
    protect_inputs(out, images, classes, *vectors or [])
    suffix = out.suffix.lower().lstrip(".") if out else ""
    implied = "json" if as_json else suffix if suffix in FORMATS else "table"
    if not format and implied == "table" and suffix not in ("", "txt"):
        raise InputError(f"name a .csv, .json or .txt file, or give a --format for {out}")
    format = one_of(format or implied, FORMATS, "format")
    if as_json and format != "json":
        raise InputError(f"give --json or --format {format}, not both")
    runner = flags.make_runner(store, threads)
    runner.reporter = ConsoleReporter(NAMES_SHOWN)
    classifier = Classifier.load(runner.store.input_artifact(model, "model").path)
    for what, fitted, asked in (
        ("recipe", "+".join(classifier.recipe.parts), recipe and recipe_name(recipe)),
        ("backbone", classifier.backbone, classifier.backbone and backbone),
    ):
        if asked and asked != fitted:
            raise InputError(f"{model} was fitted with the {what} {fitted}, not {asked}")
    if not (classifier.backbone or backbone or images.suffix.lower() in FEATURE_SUFFIXES):
        raise InputError(
            f"the features that {model} was fitted on name no backbone; give --backbone"
        )

    entries = {each.id: each for each in classifier.seen * include_seen}
    entries |= {each.id: each for each in read_classes(classes, runner.store)}
    if len(entries) == 1:
        runner.reporter.warn(f"{classes} holds one class; each class takes a line of its own")
    texts, outcome = ClassTexts.of(list(entries.values()), classifier.recipe, wordnet), Outcome()
    embedded = texts.embedded(_own_vectors(runner, classifier, model, vectors))
    texts.report_gaps(embedded, classifier.recipe, outcome)
    for message, names in outcome.names.items():
        runner.reporter.warn(f"{message} ({len(names):,}): {some_of(names)}")
    extraction = FeatureOptions.from_flags(
        backbone=classifier.backbone or backbone, crops=classifier.crops, device=device
    )
    features = features_of(runner, images, extraction).path
    prototypes = embedded.prototypes(classifier.recipe)
    text = _written(
        list(label_images(classifier, features, texts.classes, prototypes, top)), format
    )
    write_text(out, text) if out else echo(text, nl=False)


def _absolute(location: str) -> str:
    prefix = ENCODER_PREFIX * location.startswith(ENCODER_PREFIX)
    path = Path(location.removeprefix(prefix))
    return f"{prefix}{path.resolve()}" if path.exists() else location


def _own_vectors(
    runner: Runner, classifier: Classifier, model: Path, given: list[str] | None
) -> Vectors:
    noted = model / VECTORS_PATH
    locations = given or (noted.read_text("utf-8").splitlines() if noted.is_file() else [])
    moved = (
        e for e in locations if not (e.startswith(ENCODER_PREFIX) or "://" in e or Path(e).exists())
    )
    if not given and (not locations or any(moved)):
        raise InputError(f"the vectors of {model} have moved; name them with --vectors")
    vectors = combined_input(runner, locations)
    if vectors.checksum != classifier.vectors:
        raise InputError(
            f"{' with '.join(locations)} is not, byte for byte, what {model} was fitted with, and "
            "other vectors live in another space; name the right ones with --vectors, in the order "
            f"of {noted}, or fit again"
        )
    return vectors


def _written(labelled: list[tuple[str, list[Label]]], format: str) -> str:
    if format == "json":
        images = [
            {"image": image, "labels": [label._asdict() for label in labels]}
            for image, labels in labelled
        ]
        return json.dumps({"format_version": JSON_VERSION, "images": images}, indent=1) + "\n"
    if format == "csv":
        ranked = (
            (image, n, *each) for image, labels in labelled for n, each in enumerate(labels, 1)
        )
        return csv_text([("image", "rank", *Label._fields), *ranked])
    rows = [
        [printable(image), *(printable(f"{label.name} {label.score:.3f}") for label in labels)]
        for image, labels in labelled
    ]
    return aligned(rows) + "\n"
