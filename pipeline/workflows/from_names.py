"""Labelling photos from class names alone, with no classifier fitted and no labelled photo."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pipeline.classes.class_list import ClassEntry
from pipeline.classes.text import class_text
from pipeline.classes.wordnet import WordNet, find_wordnet, open_wordnet
from pipeline.engine.reporter import Reporter
from pipeline.engine.runner import Runner
from pipeline.errors import InputError
from pipeline.stages.classifier_rows import ClassifierRowsStage
from pipeline.stages.features import FeatureOptions
from pipeline.stages.row_prototypes import RowPrototypesStage, load_head, prototypes_like_rows
from pipeline.workflows.images import features_of
from pipeline.workflows.inputs import ENCODER_PREFIX, combined_input
from pipeline.zeroshot.class_folders import class_of_folders
from pipeline.zeroshot.labelling import Labels, best_labels, image_names
from pipeline.zeroshot.match_notes import match_note, report_matches
from pipeline.zeroshot.matching import Match, RowMatcher
from zsl.arrays import Floats, Integers
from zsl.datasets.dataset import stack_features
from zsl.datasets.feature_files import FeatureFile, open_features
from zsl.datasets.samples import check_features
from zsl.errors import quote_first_few
from zsl.features.listing import list_shards
from zsl.from_names import scoring
from zsl.from_names.evidence import gather_evidence
from zsl.from_names.head import Head, softmax

DEFAULT_VECTORS = f"{ENCODER_PREFIX}sentence-transformers/all-MiniLM-L6-v2"
MAX_CLASSES = 5000
MAX_IMAGES = 200_000
MAX_SCORES = 50_000_000  # images times classes
WORDNET_COMPLETE = "complete"  # written once the whole archive is unpacked
UNKNOWN = "names that neither WordNet nor the vectors know"
WITHOUT_VECTOR = "names that WordNet knows, but that the vectors and the backbone's classes lack"


def label_from_names(
    runner: Runner,
    images: Path,
    classes: list[ClassEntry],
    extraction: FeatureOptions,
    *,
    vectors: Sequence[str],
    examples: Path | None,
    together: bool,
    top: int,
    wordnet: Path | None,
) -> Labels:
    """Label images by the backbone's rows for the classes that it has, and by predicted rows."""
    # Images in tar files and in a features file are counted later.
    shards = list_shards(images, Counter()) if images.is_dir() else []
    _check_size(sum(len(shard.names) for shard in shards), len(classes), images)
    database = _wordnet(runner, wordnet)
    vectors_input = combined_input(runner, vectors or [DEFAULT_VECTORS])
    rows = runner.run(ClassifierRowsStage(extraction.backbone), "")
    head, row_ids = load_head(rows, runner.run(RowPrototypesStage(rows, vectors_input), ""))
    prototypes = prototypes_like_rows(
        [class_text(each.synonyms) for each in classes], vectors_input
    )

    path = features_of(runner, images, extraction, by_folder=False).path
    file = open_features(path)
    _check_size(len(file.labels), len(classes), images)
    features = _raw_features(file, path, head, extraction.backbone)
    matches = RowMatcher(database, row_ids).match(classes, head, features)
    usable = _usable(classes, matches, prototypes, runner.reporter)
    classes = [classes[number] for number in usable]
    matches = [matches[number] for number in usable]

    weights = scoring.Weights()
    class_rows = [each.rows for each in matches]
    logits = np.empty((len(features), len(classes) + 1), np.float32)
    for block, block_logits in zip(scoring.blocks(features), scoring.blocks(logits), strict=True):
        evidence = gather_evidence(head, block, class_rows, prototypes[usable])
        block_logits[:] = scoring.class_logits(evidence, weights)
    with_examples: set[str] = set()
    if examples:
        labelled, labels = _read_examples(runner, examples, classes, head, extraction)
        cosines = scoring.example_cosines(features, labelled, labels, len(classes))
        logits = scoring.with_examples(logits, cosines, weights)
        with_examples = {classes[number].id for number in labels.tolist()}
    report_matches(classes, matches, with_examples, runner.reporter)
    if together:
        logits = scoring.score_together(logits, scoring.find_neighbours(features), weights)

    labelled_images = []
    for name, scores in zip(image_names(file, path), logits, strict=True):
        (chances,) = softmax(scores[None])
        # The last column is "none of these", which only takes away from the confidences.
        labelled_images.append((name, best_labels(classes, scores[:-1], chances[:-1], top)))
    notes = {
        entry.id: match_note(match, entry.id in with_examples)
        for entry, match in zip(classes, matches, strict=True)
    }
    return Labels(labelled_images, classes, notes)


def _check_size(images: int, classes: int, source: Path) -> None:
    if classes > MAX_CLASSES:
        raise InputError(f"without --model, a list holds at most {MAX_CLASSES:,} classes")
    most = min(MAX_IMAGES, MAX_SCORES // classes)
    if images > most:
        raise InputError(
            f"with {classes:,} classes, at most {most:,} images are labelled at once; "
            f"split {source}"
        )


def _wordnet(runner: Runner, folder: Path | None) -> WordNet:
    """The user's WordNet, or else a copy that is downloaded into the store."""
    if not find_wordnet(folder):
        from pipeline.files.downloads.catalogue import CATALOGUE
        from pipeline.files.downloads.fetching import fetch, remote_files

        folder = runner.store.local_state("wordnet")
        item = CATALOGUE["wordnet"]
        try:
            if not (folder / WORDNET_COMPLETE).exists():
                fetch(remote_files(item, crawl="", count=0)[0], item, folder, runner.reporter)
                (folder / WORDNET_COMPLETE).touch()
        except InputError as error:
            raise InputError(
                f"WordNet 3.0 is needed to match names, and could not be downloaded: {error}; "
                "install Debian's wordnet-base, or name its folder with --wordnet"
            ) from None
    return open_wordnet(folder, "to match names")


def _raw_features(file: FeatureFile, source: Path, head: Head, backbone: str) -> Floats:
    """The features as the backbone gave them. Its last layer cannot read any others."""
    features = stack_features({source: file})[np.arange(len(file.labels))]
    check_features(features, len(features), source)
    # A name without a tag, such as resnet50, is stored with its default tag.
    is_same = not file.backbone or f"{file.backbone}.".startswith(f"{backbone}.")
    if not is_same or features.shape[1] != head.weights.shape[1]:
        raise InputError(
            f"{source} holds features of {file.backbone or 'another backbone'}, not of {backbone}; "
            "name theirs with --backbone, or give the photos"
        )
    return features.astype(np.float32, copy=False)


def _usable(
    classes: list[ClassEntry], matches: list[Match], prototypes: Floats, reporter: Reporter
) -> list[int]:
    """The numbers of the classes that have a row or a prototype."""
    usable = []
    left_out: defaultdict[str, list[str]] = defaultdict(list)  # by cause
    for number, entry in enumerate(classes):
        if matches[number].is_matched or prototypes[number].any():
            usable.append(number)
        else:
            left_out[WITHOUT_VECTOR if matches[number].senses else UNKNOWN].append(entry.label)
    if not usable:
        causes = [f"{cause}: {quote_first_few(names)}" for cause, names in left_out.items()]
        raise InputError(f"the list holds only {'; and '.join(causes)}")
    for cause, names in left_out.items():
        reporter.warn(f"{cause}, left out ({len(names):,}): {quote_first_few(names)}")
    return usable


def _read_examples(
    runner: Runner, folder: Path, classes: list[ClassEntry], head: Head, extraction: FeatureOptions
) -> tuple[Floats, Integers]:
    """The features of labelled photos, and the number of each one's class."""
    path = features_of(runner, folder, extraction, "examples").path
    file = open_features(path)
    folders = file.labels.tolist()
    id_of = class_of_folders(folders, classes, classes, folder, runner.reporter)
    number_of = {entry.id: number for number, entry in enumerate(classes)}
    labels = np.array([number_of.get(id_of[name] or "", -1) for name in folders])
    features = _raw_features(file, path, head, extraction.backbone)
    return features[labels >= 0], labels[labels >= 0]
