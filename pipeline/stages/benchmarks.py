"""An ImageNet classifier's rows, and the benchmark that features or `rows:TIMM_NAME` stand for."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from embeddings.recipes.class_vectors import ClassVectors
from pipeline.classes import imagenet
from pipeline.classes.class_list import ClassEntry, require_splits
from pipeline.classes.descriptions import class_text
from pipeline.engine.runner import Runner
from pipeline.engine.stage import Outcome, Stage, Workspace
from pipeline.errors import InputError
from pipeline.labelling.labeller import RECIPE
from pipeline.labelling.options import DEFAULT_BACKBONE
from pipeline.prototypes.lookup import VectorSource, checksums_of, lexicon_for
from pipeline.stages.features import FEATURES
from pipeline.store.artifact import Artifact, Given, Input
from pipeline.zeroshot.benchmarks import (
    Benchmark,
    FeaturesBenchmark,
    RowsBenchmark,
    synsets_by_class,
)
from zsl.datasets.dataset import write_features
from zsl.evaluation.training import MIN_CLASSES_PER_SIDE
from zsl.features.weights import ClassifierRows, read_weights
from zsl.from_names.head import Head, LastLayer

HEAD = "head.npz"
CLASSES_AT_ONCE = 1000
MIN_KNOWN_CLASSES = 100
ROWS_PREFIX = "rows:"
MAX_NAMED = 50  # of the classes that are left out


@dataclass(frozen=True)
class ClassifierRowsStage(Stage):
    """Saves the weights and biases of a timm model's last layer, labelled with WordNet ids."""

    KIND = "classifier-rows"
    REVISION = 1

    backbone: str

    def settings(self) -> dict[str, Any]:
        return {"backbone": self.backbone}

    def inputs(self) -> dict[str, str]:
        return {}

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        rows = _default_rows() if self.backbone == DEFAULT_BACKBONE else _timm_rows(self.backbone)
        arrays = {
            "labels": rows.ids,
            "biases": rows.biases,
            "backbone": rows.backbone,
            "classifier_rows": True,
        }
        classes, dimensions = rows.weights.shape
        write_features(work.out / FEATURES, [rows.weights], (classes, dimensions), arrays)
        outcome.facts |= {"classes": classes, "dimensions": dimensions}


def _timm_rows(backbone: str) -> ClassifierRows:
    from zsl.features.classifier_rows import load_classifier_rows

    return load_classifier_rows(backbone)


def _default_rows() -> ClassifierRows:
    """Read from the weights' file, so that a release is validated without torch."""
    weights, biases = read_weights(DEFAULT_BACKBONE, "head.fc.weight", "head.fc.bias")
    return ClassifierRows(DEFAULT_BACKBONE, list(imagenet.imagenet_ids()), weights, biases)


@dataclass(frozen=True)
class RowPrototypesStage(Stage):
    """Builds a prototype for each row of a classifier, and learns to predict rows from them."""

    KIND = "row-prototypes"
    REVISION = 1

    rows: Artifact
    vectors: VectorSource

    def settings(self) -> dict[str, Any]:
        return {}

    def inputs(self) -> dict[str, str]:
        return {"rows": self.rows.checksum} | checksums_of(self.vectors)

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        with np.load(self.rows.path / FEATURES) as rows:
            weights = rows["features"]
            biases = rows["biases"]
            ids = rows["labels"].tolist()
        texts = [class_text(imagenet.lemmas().get(synset, "").split(", ")) for synset in ids]
        lexicon = lexicon_for(texts, self.vectors)
        blocks = []
        for start in range(0, len(texts), CLASSES_AT_ONCE):
            some = texts[start : start + CLASSES_AT_ONCE]
            blocks.append(RECIPE.transform(ClassVectors(lexicon, some)))
            work.progress(start / len(texts))
        prototypes = np.concatenate(blocks)
        known = int(prototypes.any(axis=1).sum())
        if known < MIN_KNOWN_CLASSES:
            raise InputError(
                f"the vectors know the names of only {known:,} of the backbone's {len(ids):,} "
                f"classes, and {MIN_KNOWN_CLASSES} are needed; name larger ones with `vectors`"
            )
        head = Head.fit(weights, biases, prototypes)
        np.savez(
            work.out / HEAD,
            prototypes=head.prototypes,
            centre=head.centre,
            regression=head.regression,
        )
        outcome.facts |= {"classes": len(ids), "known to the vectors": known}


def load_head(rows: Artifact, row_prototypes: Artifact | None) -> tuple[LastLayer, list[str]]:
    """The classifier with anything that was learned from it, and the WordNet id of each row."""
    with np.load(rows.path / FEATURES) as layer:
        weights, biases, ids = layer["features"], layer["biases"], layer["labels"].tolist()
    if row_prototypes is None:
        return LastLayer(weights, biases), ids
    with np.load(row_prototypes.path / HEAD) as learned:
        return Head(weights, biases, **learned), ids


def rows_backbone(sources: Sequence[Given]) -> str | None:
    """The timm name, if these features or images are `rows:TIMM_NAME`."""
    named = [str(source) for source in sources if str(source).startswith(ROWS_PREFIX)]
    if not named:
        return None
    if len(sources) > 1:
        raise InputError(f"{named[0]} cannot be mixed with other features or images")
    backbone = named[0].removeprefix(ROWS_PREFIX).strip()
    if not backbone:
        raise InputError(f"name a timm model, as in {ROWS_PREFIX}{DEFAULT_BACKBONE}")
    return backbone


def classifier_rows(runner: Runner, backbone: str) -> Input:
    """The features file of all a classifier's rows."""
    return runner.run(ClassifierRowsStage(backbone), backbone).file(FEATURES)


def rows_benchmark(
    runner: Runner, backbone: str, classes: Sequence[ClassEntry], wordnet: Path | None
) -> RowsBenchmark:
    """The rows of the listed classes. Classes without one are named in a warning."""
    synsets = synsets_by_class(classes, wordnet)
    benchmark = RowsBenchmark(classifier_rows(runner, backbone), classes, synsets)
    for reason, labels in benchmark.left_out.items():
        names = ", ".join(labels[:MAX_NAMED])
        if len(labels) > MAX_NAMED:
            names += f" and {len(labels) - MAX_NAMED:,} more"
        runner.reporter.warn(f"{reason} ({len(labels):,}): {names}")
    return benchmark


def features_benchmark(
    runner: Runner,
    features: Sequence[Given],
    entries: list[ClassEntry],
    path: Given,
    wordnet: Path | None,
) -> Benchmark:
    """The benchmark that `--features` names for the class list at `path`."""
    require_splits(entries, path)
    backbone = rows_backbone(features)
    if backbone:
        return rows_benchmark(runner, backbone, entries, wordnet)
    return FeaturesBenchmark([runner.store.input_file(each) for each in features], entries)


def partial_benchmark(
    runner: Runner, features: Sequence[Input] | str, classes: list[ClassEntry], wordnet: Path | None
) -> Benchmark | None:
    """Those classes that have features, or a row of the named backbone; None if they are few."""
    if not isinstance(features, str):
        return FeaturesBenchmark.of_classes_with_images(features, classes)
    rows = rows_benchmark(runner, features, classes, wordnet)
    return rows if rows.seen_count >= 2 * MIN_CLASSES_PER_SIDE else None
