"""Labelling a user's photos or features from names alone, perhaps with examples."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pipeline.classes.class_list import ClassEntry
from pipeline.engine.runner import Runner
from pipeline.errors import InputError
from pipeline.labelling.examples import check_examples, read_corrections
from pipeline.labelling.labeller import Examples, Labeller, PhotoFeatures, check_size
from pipeline.labelling.labels import Labels
from pipeline.labelling.options import ClassifyOptions
from pipeline.labelling.photos import PhotoReader, list_photos, shown_name
from pipeline.networks import (
    Networks,
    choose_networks,
    load_labeller,
)
from pipeline.stages.features import FeatureOptions
from pipeline.store.artifact import Given
from pipeline.vectors.opening import VectorLocation
from pipeline.workflows.scoring import FEATURE_SUFFIXES, features_of, photos_in_place
from pipeline.zeroshot.benchmarks import read_features
from pipeline.zeroshot.class_folders import class_of_folders


def label_from_names(
    runner: Runner,
    images: Given,
    classes: list[ClassEntry],
    options: ClassifyOptions,
    top: int,
    vectors: Sequence[VectorLocation],
    wordnet: Path | None,
) -> Labels:
    """Label photos, or their features, with no classifier fitted."""
    photos = photos_in_place(images)
    file = None if photos else read_features(features_of(runner, images, FeatureOptions()))
    networks = choose_networks(runner, options, bool(vectors), file)
    labeller = load_labeller(runner, networks, vectors, wordnet)
    if options.min_confidence and not labeller.is_calibrated:
        raise InputError(
            "only the default `image_text` model has the confidence for `min_confidence`"
        )
    examples = None
    if options.examples:
        examples = _examples(runner, options.examples, photos, classes, networks, labeller)
    if photos:
        features, file = networks.read(PhotoReader.of(runner, photos))
    else:
        assert file
        check_size(len(file.labels), len(classes), images)
        features = networks.take(file, images, labeller)
    labels = labeller.label(
        features,
        classes,
        top=top,
        together=options.together,
        multi=options.multi,
        examples=examples,
    )
    return replace(labels, images=file.names)


def _examples(
    runner: Runner,
    source: Path,
    photos: Path | None,
    classes: list[ClassEntry],
    networks: Networks,
    labeller: Labeller,
) -> Examples:
    """From a table of labels, a folder for each class, or a features file."""
    if source.is_file() and source.suffix.lower() not in (*FEATURE_SUFFIXES, ".tar"):
        shown = read_corrections(source, photos, classes, runner.reporter)
        check_examples(len(shown), source)
        features, file = networks.read(PhotoReader(runner, list(shown), Counter()))
        by_name = {shown_name(photo.name): ids for photo, ids in shown.items()}
        return Examples(features, [by_name[name] for name in file.names])

    if photos_in_place(source):
        check_examples(len(list_photos(source, Counter())), source)
        features, file = networks.read(PhotoReader.of(runner, source))
    else:
        file = read_features(runner.store.input_file(source))
        check_examples(len(file.labels), source)
        features = networks.take(file, source, labeller)
    folders = file.labels.tolist()
    id_of = class_of_folders(folders, classes, classes, source, runner.reporter)
    rows = [row for row, folder in enumerate(folders) if id_of[folder]]
    kept = PhotoFeatures(*(None if part is None else part[rows] for part in features))
    return Examples(kept, [{str(id_of[folders[row]]): True} for row in rows])
