"""Labelling images, with a fitted classifier or from names alone, and keeping the labels."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from pipeline.classes.class_list import ClassEntry
from pipeline.classes.reading import read_classes
from pipeline.engine.runner import Runner
from pipeline.errors import InputError
from pipeline.labelling.fitted import FittedLabeller, why_no_confidence, with_seen_classes
from pipeline.labelling.keeping import check_keeping, keep, keywords_of
from pipeline.labelling.labeller import check_size
from pipeline.labelling.labels import Labels
from pipeline.labelling.options import ClassifyOptions
from pipeline.labelling.photos import ImageNetwork, PhotoReader, list_photos
from pipeline.labelling.saved import PLUGIN_CHECK, FittedModel, require_same_plugins
from pipeline.prototypes.lookup import VectorSource
from pipeline.prototypes.texts import ClassTexts
from pipeline.report.labels import labels_text
from pipeline.stages.features import FeatureOptions
from pipeline.store.artifact import Artifact, Given
from pipeline.store.output import OutputFile
from pipeline.vectors.fitted import fitted_vectors
from pipeline.vectors.opening import (
    VectorLocation,
    local_paths,
)
from pipeline.workflows.from_names import label_from_names
from pipeline.workflows.scoring import features_of, photos_in_place
from pipeline.zeroshot.benchmarks import read_features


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
    listed = list_photos(photos, Counter()) if photos else []
    check_keeping(options, photos, listed)
    entries = read_classes(classes, runner)
    if model:
        labels = _label_with_model(runner, images, model, entries, options, top, vectors, wordnet)
    elif options.include_seen or options.recipe:
        raise InputError("`include_seen` and `recipe` are about a fitted classifier; give `model`")
    else:
        check_size(len(listed), len(entries), images)
        labels = label_from_names(runner, images, entries, options, top, vectors, wordnet)
    labels.min_confidence = options.min_confidence
    for warning in labels.doubts():
        runner.reporter.warn(warning)
    labels.text = labels_text(labels, format, photos, runner.resources.threads)
    if output:
        output.write_text(labels.text)
        runner.reporter.info(f"wrote the labels of {len(labels.images):,} images to {out}")
    if options.keeps_any:
        keep(keywords_of(labels, listed), options, runner.reporter)
    return labels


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
    if options.multi or options.image_text:
        raise InputError("`multi` and `image_text` label from names alone; leave out `model`")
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

    photos = photos_in_place(images)
    if photos and backbone:
        network = ImageNetwork(backbone, options.device, fitted.crops or 1)
        [features] = PhotoReader.of(runner, photos).features([network])
    else:
        features = read_features(features_of(runner, images, FeatureOptions()))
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
