"""Labelling images, with a saved classifier or from class names alone."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

from pydantic import Field

from pipeline.classes.class_list import ClassEntry
from pipeline.classes.reading import read_classes
from pipeline.engine.options import Device, Flag, Options
from pipeline.engine.runner import Runner
from pipeline.engine.stage import Outcome
from pipeline.errors import InputError
from pipeline.report.labels import labels_text
from pipeline.stages.classifier_rows import DEFAULT_BACKBONE
from pipeline.stages.features import FeatureOptions
from pipeline.stages.model import MIN_CLASSES_TO_ESTIMATE
from pipeline.stages.prototypes import RecipeName
from pipeline.store.artifact import Artifact
from pipeline.store.output_file import OutputFile
from pipeline.workflows.fitted_vectors import fitted_vectors
from pipeline.workflows.from_names import label_from_names
from pipeline.workflows.images import FEATURE_SUFFIXES, features_of
from pipeline.workflows.inputs import ENCODER_PREFIX
from pipeline.zeroshot.calibration import load_temperature
from pipeline.zeroshot.classifier import Classifier
from pipeline.zeroshot.doubts import doubt_warnings
from pipeline.zeroshot.hierarchy import Hierarchy
from pipeline.zeroshot.labelling import Labelling, Labels, label_images
from pipeline.zeroshot.lookup import Vectors
from pipeline.zeroshot.plugin_check import PLUGIN_CHECK, require_same_plugins
from pipeline.zeroshot.texts import ClassTexts
from zsl.errors import quote_first_few
from zsl.features.listing import list_shards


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
    images: Path,
    model: Path | None,
    classes: Path,
    options: ClassifyOptions,
    *,
    top: int,
    vectors: Sequence[str],
    wordnet: Path | None,
    format: str,
    out: Path | None,
) -> tuple[Labelling, str]:
    """Label images against a class list. Returns the labels, and their text in `format`."""
    output = None
    if out:
        local_vectors = [each.removeprefix(ENCODER_PREFIX) for each in vectors]
        output = OutputFile(
            out, runner.store, images, classes, wordnet, options.examples, *local_vectors
        )
    _check_has_images(images)
    entries = read_classes(classes, runner)
    if model:
        labels = _label_with_model(runner, images, model, entries, options, top, vectors, wordnet)
    elif options.include_seen or options.recipe:
        raise InputError("--include-seen and --recipe are about a fitted classifier; give --model")
    else:
        labels = label_from_names(
            runner,
            images,
            entries,
            FeatureOptions(backbone=options.backbone or DEFAULT_BACKBONE, device=options.device),
            vectors=vectors,
            examples=options.examples,
            together=options.together,
            top=top,
            wordnet=wordnet,
        )

    warnings = doubt_warnings(labels.images, len(labels.classes), options.min_confidence)
    for warning in warnings:
        runner.reporter.warn(warning)
    labelling = Labelling(
        labels.images, labels.classes, labels.notes, warnings, top, options.min_confidence
    )
    photos = None if images.suffix.lower() in FEATURE_SUFFIXES else images
    text = labels_text(labelling, format, photos, runner.resources.threads)
    if output:
        output.write_text(text)
        runner.reporter.info(f"wrote the labels of {len(labels.images):,} images to {out}")
    return labelling, text


def _label_with_model(
    runner: Runner,
    images: Path,
    model: Path,
    classes: list[ClassEntry],
    options: ClassifyOptions,
    top: int,
    vectors: Sequence[str],
    wordnet: Path | None,
) -> Labels:
    if options.examples:
        raise InputError("give --model or --examples; a model has had its examples in `tagvec fit`")
    saved = runner.store.input_artifact(model, "model")
    classifier = Classifier.load(saved.path, [*options.plugin, options.recipe or ""])
    classifier.model.device = options.device  # a generative model trains when it gets its classes
    _check_fitted_as_asked(classifier, model, options)
    backbone = classifier.backbone or options.backbone
    if not backbone and images.suffix.lower() not in FEATURE_SUFFIXES:
        raise InputError(
            f"the features that {model} was fitted on name no backbone; give --backbone"
        )

    listed = {entry.id: entry for entry in classes}
    with_seen = {entry.id: entry for entry in classifier.seen} | listed
    entries = with_seen if options.include_seen else listed
    if options.include_seen:
        _refuse_reused_ids(classifier.seen, listed)
    temperature = _temperature(runner, saved, classifier, list(entries.values()), options)
    usable_vectors = fitted_vectors(runner, saved, classifier, vectors)
    _check_plugins(runner, saved, classifier, usable_vectors, wordnet)
    texts = ClassTexts.of(list(entries.values()), classifier.recipe, wordnet)
    embedded = texts.embedded(usable_vectors)
    outcome = Outcome()
    texts.report_gaps(embedded, classifier.recipe, outcome)
    # A seen class may be a new one's parent, and helps to choose among its senses.
    hierarchy = Hierarchy.for_model(classifier.name, texts.classes, wordnet, [*with_seen.values()])
    hierarchy.report(outcome)
    for message, names in outcome.names.items():
        runner.reporter.warn(f"{message} ({len(names):,}): {quote_first_few(names)}")

    extraction = FeatureOptions.from_flags(
        backbone=backbone, crops=classifier.crops, device=options.device
    )
    features = features_of(runner, images, extraction, by_folder=False).path
    prototypes = hierarchy.added_to(embedded.prototypes(classifier.recipe))
    labelled = list(label_images(classifier, features, texts.classes, prototypes, top, temperature))
    known = [entry for entry, has in zip(texts.classes, prototypes.known, strict=True) if has]
    return Labels(labelled, known, notes={})


def _temperature(
    runner: Runner,
    saved: Artifact,
    classifier: Classifier,
    classes: Sequence[ClassEntry],
    options: ClassifyOptions,
) -> float | None:
    """The temperature that gives confidences, unless they would not be calibrated."""
    temperature = load_temperature(saved.path)
    seen_names = set().union(*map(_names, classifier.seen))
    seen = [entry.label for entry in classes if _names(entry) & seen_names]
    if not classifier.model.HAS_CONFIDENCE:
        reason = f"the scores of {classifier.name} cannot be calibrated; fit another model"
    elif temperature is None:
        reason = f"fit it again, on {MIN_CLASSES_TO_ESTIMATE} classes or more"
    elif seen:
        reason = f"it was fitted on {quote_first_few(seen)}, and is calibrated only for new classes"
    else:
        return temperature
    if options.min_confidence:
        raise InputError(
            f"{saved.home} gives no confidence, which --min-confidence needs: {reason}"
        )
    runner.reporter.info(f"{saved.home} gives no confidence: {reason}")
    return None


def _check_plugins(
    runner: Runner, saved: Artifact, classifier: Classifier, vectors: Vectors, wordnet: Path | None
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


def _refuse_reused_ids(seen: Sequence[ClassEntry], listed: Mapping[str, ClassEntry]) -> None:
    """Refuse a list that gives a seen class's id to other names, as when both count from 0."""
    for entry in seen:
        if entry.id in listed and _names(entry).isdisjoint(_names(listed[entry.id])):
            raise InputError(
                f"the id {entry.id!r} is that of the seen class {entry.synonyms[0]!r}, and the "
                f"list gives it to {listed[entry.id].synonyms[0]!r}; with --include-seen, give the "
                "listed classes ids of their own"
            )


def _names(entry: ClassEntry) -> set[str]:
    return {name.replace("_", " ").casefold() for name in entry.synonyms}


def _check_has_images(images: Path) -> None:
    """Refuse a missing or empty folder, before any model is loaded."""
    if images.suffix.lower() not in FEATURE_SUFFIXES:
        list_shards(images, Counter())


def _check_fitted_as_asked(classifier: Classifier, model: Path, options: ClassifyOptions) -> None:
    recipe = "+".join(classifier.recipe.parts)
    if options.recipe and options.recipe != recipe:
        raise InputError(f"{model} was fitted with the recipe {recipe}, not {options.recipe}")
    if classifier.backbone and options.backbone and options.backbone != classifier.backbone:
        raise InputError(
            f"{model} was fitted with the backbone {classifier.backbone}, not {options.backbone}"
        )
