"""Fitting a classifier, and labelling images with one or from class names alone."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from pipeline.classes.class_list import ClassEntry
from pipeline.classes.reading import fetch_wordnet, read_classes
from pipeline.engine.options import Device, Flag, Options
from pipeline.engine.runner import Runner
from pipeline.errors import InputError
from pipeline.labelling.fitted import FittedLabeller, why_no_confidence, with_seen_classes
from pipeline.labelling.from_names import NameLabeller, check_size
from pipeline.labelling.labels import Labels
from pipeline.labelling.saved import PLUGIN_CHECK, FittedModel, require_same_plugins
from pipeline.prototypes.lookup import VectorSource
from pipeline.prototypes.recipes import PrototypeOptions, RecipeName
from pipeline.prototypes.texts import ClassTexts
from pipeline.report.labels import labels_text
from pipeline.stages.benchmarks import (
    DEFAULT_BACKBONE,
    ClassifierRowsStage,
    RowPrototypesStage,
    load_head,
    rows_backbone,
    rows_benchmark,
)
from pipeline.stages.features import FeatureOptions
from pipeline.stages.model import ModelStage
from pipeline.store.artifact import Artifact, Given
from pipeline.store.copies import write_text
from pipeline.store.output import OutputFile, check_destination, writing_folder
from pipeline.store.ownership import VECTORS_PATH
from pipeline.vectors.fitted import fitted_vectors, relatives_by_part
from pipeline.vectors.opening import (
    ENCODER_PREFIX,
    VectorLocation,
    absolute_location,
    combined_input,
    local_paths,
)
from pipeline.workflows.scoring import features_of, photos_in_place, recipe_from
from pipeline.zeroshot.benchmarks import Benchmark, read_features
from pipeline.zeroshot.class_folders import class_of_folders, seen_classes
from pipeline.zeroshot.hierarchy import Hierarchy
from zsl.arrays import Floats
from zsl.datasets.dataset import FeatureFile, stack_features
from zsl.datasets.samples import check_features
from zsl.features.listing import list_shards
from zsl.from_names.head import Head

DEFAULT_VECTORS = f"{ENCODER_PREFIX}sentence-transformers/all-MiniLM-L6-v2"


def fit_classifier(
    runner: Runner,
    images: Given,
    vectors: Sequence[str],
    model: str,
    options: PrototypeOptions,
    extraction: FeatureOptions,
    *,
    classes: Given | None,
    wordnet: Path | None,
    out: Path | None,
) -> tuple[Artifact, FittedModel]:
    """Fit on a folder of images per class, or on their features, and save the classifier."""
    recipe = recipe_from(options)
    if out:
        check_destination(out, "model")
    vectors_input = combined_input(runner, vectors)
    listed = read_classes(classes, runner) if classes else None
    backbone = rows_backbone([images])
    benchmark: Benchmark
    if backbone and listed:
        seen = [entry for entry in listed if entry.split != "unseen"]
        benchmark = rows_benchmark(runner, backbone, seen, wordnet)
    else:
        features = features_of(runner, images, extraction)
        benchmark = seen_classes(features, listed, images, runner.reporter)
    texts = ClassTexts.of(benchmark.classes(), recipe, wordnet)
    relatives = relatives_by_part(runner.store, vectors_input)
    hierarchy = Hierarchy.for_model(model, benchmark.classes(), wordnet)
    stage = ModelStage(
        benchmark,
        texts,
        vectors_input,
        recipe,
        model,
        options.seed,
        relatives,
        extraction.device,
        hierarchy,
    )
    artifact = runner.run(stage, model)
    if out:
        with writing_folder(out) as folder:
            folder.add_artifact(artifact)
            locations = [absolute_location(location) for location in vectors]
            write_text(folder.draft / VECTORS_PATH, "\n".join(locations))
    return artifact, FittedModel.load(artifact.path, stage.names)


class ClassifyOptions(Options):
    """How to label images."""

    min_confidence: float = Field(
        default=0, ge=0, le=1, description="Leave photos unlabelled below this confidence."
    )
    include_seen: bool = Field(
        default=False, description="Also choose from the classes that the model was fitted on."
    )
    recipe: RecipeName | None = Field(
        default=None, description="Refuse a model with another recipe."
    )
    plugin: list[str] = Field(
        default=[],
        description="A model or recipe of your own that --model may import; repeatable.",
    )
    backbone: str | None = Field(
        default=None,
        description=f"A timm model for ImageNet [default: the model's, or {DEFAULT_BACKBONE}].",
    )
    examples: Path | None = Field(
        default=None,
        description="Without --model: your labelled photos, in a folder for each class.",
    )
    together: Annotated[bool, Flag(("--together/--no-together",))] = Field(
        default=False,
        description="Without --model: let photos inform each other's labels. It suits folders "
        "that show the listed classes about equally often.",
    )
    device: Device = "auto"


def classify_images(
    runner: Runner,
    images: Given,
    model: Path | None,
    classes: Given,
    options: ClassifyOptions,
    *,
    top: int,
    vectors: Sequence[VectorLocation],
    wordnet: Path | None,
    format: str,
    out: Path | None,
) -> Labels:
    """Label images against a class list, and put the labels into `format`."""
    inputs = [images, classes, wordnet, options.examples, *local_paths(vectors)]
    output = OutputFile(out, runner.store, *inputs) if out else None
    photos = photos_in_place(images)
    # This refuses a missing or empty folder before any model is loaded.
    shards = list_shards(photos, Counter()) if photos else []
    entries = read_classes(classes, runner)
    if model:
        labels = _label_with_model(runner, images, model, entries, options, top, vectors, wordnet)
    elif options.include_seen or options.recipe:
        raise InputError("`include_seen` and `recipe` are about a fitted classifier; give `model`")
    else:
        check_size(sum(len(shard.names) for shard in shards), len(entries), images)
        labels = _label_from_names(runner, images, entries, options, top, vectors, wordnet)
    labels.min_confidence = options.min_confidence
    for warning in labels.doubts():
        runner.reporter.warn(warning)
    labels.text = labels_text(labels, format, photos, runner.resources.threads)
    if output:
        output.write_text(labels.text)
        runner.reporter.info(f"wrote the labels of {len(labels.images):,} images to {out}")
    return labels


def _label_from_names(
    runner: Runner,
    images: Given,
    classes: list[ClassEntry],
    options: ClassifyOptions,
    top: int,
    vectors: Sequence[VectorLocation],
    wordnet: Path | None,
) -> Labels:
    extraction = FeatureOptions(
        backbone=options.backbone or DEFAULT_BACKBONE, device=options.device
    )
    database = fetch_wordnet(wordnet, runner, "to match names")
    source = combined_input(runner, vectors or [DEFAULT_VECTORS])
    rows = runner.run(ClassifierRowsStage(extraction.backbone), "")
    head, row_ids = load_head(rows, runner.run(RowPrototypesStage(rows, source), ""))
    file = read_features(features_of(runner, images, extraction, by_folder=False))
    check_size(len(file.labels), len(classes), images)
    features = _raw_features(file, images, head, extraction.backbone)
    examples = None
    if options.examples:
        labelled = read_features(features_of(runner, options.examples, extraction, "examples"))
        folders = labelled.labels.tolist()
        id_of = class_of_folders(folders, classes, classes, options.examples, runner.reporter)
        matrix = _raw_features(labelled, options.examples, head, extraction.backbone)
        examples = matrix, [id_of[name] for name in folders]
    labeller = NameLabeller(head, row_ids, source, database, runner.reporter)
    labels = labeller.label(
        features, classes, top=top, together=options.together, examples=examples
    )
    return replace(labels, images=file.names)


def _label_with_model(
    runner: Runner,
    images: Given,
    model: Path,
    classes: list[ClassEntry],
    options: ClassifyOptions,
    top: int,
    vectors: Sequence[VectorLocation],
    wordnet: Path | None,
) -> Labels:
    if options.examples:
        raise InputError("give `model` or `examples`; a model has had its examples in `tagvec fit`")
    saved = runner.store.input_artifact(model, "model")
    fitted = FittedModel.load(saved.path, [*options.plugin, options.recipe or ""])
    fitted.model.device = options.device  # a generative model trains when it gets its classes
    _check_fitted_as_asked(fitted, model, options)
    backbone = fitted.backbone or options.backbone
    if not backbone and photos_in_place(images):
        raise InputError(
            f"the features that {model} was fitted on name no backbone; give `backbone`"
        )
    if options.include_seen:
        classes = with_seen_classes(fitted, classes)
    reason = why_no_confidence(fitted, classes)
    if reason and options.min_confidence:
        raise InputError(f"{model} gives no confidence, which `min_confidence` needs: {reason}")
    if reason:
        runner.reporter.info(f"{model} gives no confidence: {reason}")
    source = fitted_vectors(runner, saved, fitted, vectors)
    _check_plugins(runner, saved, fitted, source, wordnet)

    extraction = FeatureOptions.from_flags(
        backbone=backbone, crops=fitted.crops, device=options.device
    )
    features = read_features(features_of(runner, images, extraction, by_folder=False))
    for what, then, now in (
        ("backbone", fitted.backbone, features.backbone),
        ("number of dimensions", fitted.dimensions, features.parts[0].shape[1]),
    ):
        if then and now and then != now:
            raise InputError(f"the model's {what} is {then}, and that of {images} is {now}")
    return FittedLabeller(fitted, source, wordnet, runner.reporter).label(features, classes, top)


def _check_plugins(
    runner: Runner,
    saved: Artifact,
    classifier: FittedModel,
    vectors: VectorSource,
    wordnet: Path | None,
) -> None:
    if not classifier.plugins:
        return
    if PLUGIN_CHECK not in saved.manifest.files:
        runner.reporter.warn(
            f"{saved.home} was fitted by tagvec 0.1, so a change to its plug-ins cannot be "
            "noticed; fit it again"
        )
        return
    seen = None
    if "recipe" in classifier.plugins and vectors.checksum == classifier.vectors:
        seen = ClassTexts.of(classifier.seen, classifier.recipe, wordnet).embedded(vectors)
    require_same_plugins(saved.path, classifier, seen)


def _check_fitted_as_asked(classifier: FittedModel, model: Path, options: ClassifyOptions) -> None:
    recipe = "+".join(classifier.recipe.parts)
    if options.recipe and options.recipe != recipe:
        raise InputError(f"{model} was fitted with the recipe {recipe}, not {options.recipe}")
    if classifier.backbone and options.backbone and options.backbone != classifier.backbone:
        raise InputError(
            f"{model} was fitted with the backbone {classifier.backbone}, not {options.backbone}"
        )


def _raw_features(file: FeatureFile, source: Given, head: Head, backbone: str) -> Floats:
    """The features as the backbone gave them. Its last layer cannot read any others."""
    features = stack_features({Path(str(source)): file})[np.arange(len(file.labels))]
    check_features(features, len(features), source)
    # A name without a tag, such as resnet50, is stored with its default tag.
    is_same = not file.backbone or f"{file.backbone}.".startswith(f"{backbone}.")
    if not is_same or features.shape[1] != head.weights.shape[1]:
        raise InputError(
            f"{source} holds features of {file.backbone or 'another backbone'}, not of {backbone}; "
            "name theirs with `backbone`, or give the photos"
        )
    return features.astype(np.float32, copy=False)
