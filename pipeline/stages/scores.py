"""Evaluating one model with one set of prototypes: on unseen classes, or on held-out seen ones."""

import json
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import AfterValidator, Field, ValidationInfo

from embeddings.recipes.recipe import Recipe
from pipeline.classes.hierarchy import analyse_errors, overlap, synsets_of
from pipeline.classes.imagenet500 import with_protocol_mark
from pipeline.classes.wordnet import WordNet, open_wordnet
from pipeline.engine.options import Device, Flag, Options, Seed, choice
from pipeline.engine.stage import Outcome, Stage, Workspace
from pipeline.errors import InputError
from pipeline.plugins.models import (
    SKIPPED,
    checked_model_name,
    model_class,
    model_settings,
    skipped_settings,
)
from pipeline.prototypes.lookup import VectorSource, checksums_of
from pipeline.prototypes.recipes import recipe_settings
from pipeline.prototypes.texts import ClassTexts
from pipeline.results import JSON_VERSION
from pipeline.stages.seen_rows import BEST, SeenRows
from pipeline.store.artifact import Artifact, InMemory, Input
from pipeline.store.manifest import digest
from pipeline.zeroshot.benchmarks import Benchmark
from pipeline.zeroshot.hierarchy import Hierarchy
from zsl.datasets.dataset import IMAGE_TEXT_PREFIX
from zsl.datasets.prototypes import Prototypes, is_from_image_text
from zsl.devices import pick_device
from zsl.evaluation.protocol import evaluate
from zsl.evaluation.training import MIN_CLASSES_PER_SIDE, Training
from zsl.models import MODELS
from zsl.models.base import Model
from zsl.models.kernel_on_rows import KernelRidgeOnRows

SCORES = "scores.json"
CONFUSIONS_KEPT = 3
IMAGE_TEXT_NOTE = (
    "Not zero-shot in the thesis's sense: an image-text model gave the features or the "
    "prototypes, and it has probably seen images of the unseen classes."
)
# The scores' lists of classes that could not take part in full, each with its warning.
GAP_NOTICES = {
    "unseen_without_prototype": "unseen classes without a prototype, scored as 0%",
    "unseen_without_images": "unseen classes without images: candidates, but not in the mean",
    "seen_without_prototype": "seen classes without a prototype, left out of training",
    "seen_without_images": "seen classes without images, left out of training",
}


def _model_name(name: str, info: ValidationInfo) -> str:
    return checked_model_name(name, folder=info.context)  # the context is a config's folder


ModelName = Annotated[str, AfterValidator(_model_name)]


class ModelOptions(Options):
    """Which zero-shot model to fit."""

    model: ModelName = Field(
        default="ridge-s2v", description=f"{', '.join(MODELS)}; or your own, as module:Class."
    )


class EvaluateOptions(Options):
    """How to score a model."""

    runs: int = Field(
        default=5, ge=1, le=100, description="Seeds to average a stochastic model over."
    )
    seed: Seed = Field(
        default=0, description="Draws the validation classes; also the model's first seed."
    )
    generalised: Annotated[bool, Flag(("--generalised", "--generalized"))] = Field(
        default=False, description="Also score among all classes, seen and unseen."
    )
    errors: bool = Field(default=False, description="Also analyse errors in WordNet.")
    fit_on: Annotated[str, choice(["auto", "photos", "rows"], "source")] = Field(
        default="auto",
        description="photos; rows, of the backbone's classifier; or auto, where best takes both.",
    )
    device: Device = "auto"


class Ablation(NamedTuple):
    """A random subset of the attributes: its size, and which draw it is (thesis figure 3.2)."""

    attributes: int
    draw: int


@dataclass(frozen=True)
class EvaluateStage(Stage):
    """Fits a model on the seen classes and scores it on the unseen ones."""

    KIND = "scores"
    REVISION = 3

    benchmark: Benchmark
    prototypes: Input | None  # None stands for the benchmark's own attributes
    model: str
    options: EvaluateOptions
    thesis: bool
    wordnet: Path | None = None
    ablation: Ablation | None = None
    rows: SeenRows | None = None

    @property
    def _model_class(self) -> type[Model]:
        return KernelRidgeOnRows if self.rows and self.model == BEST else model_class(self.model)

    @property
    def normalise(self) -> bool:
        """Whether prototypes get unit length. The thesis preset leaves ESZSL's as they are."""
        return not (self.thesis and self.model == "eszsl")

    def settings(self) -> dict[str, Any]:
        runs = self.options.runs if model_class(self.model).STOCHASTIC else 1
        settings: dict[str, Any] = {"runs": runs, "normalise": self.normalise}
        settings |= model_settings(self.model)
        settings |= self.options.model_dump(include={"seed", "generalised", "errors"})
        if self.ablation:
            settings |= self.ablation._asdict()
        return settings

    def inputs(self) -> dict[str, str]:
        inputs = {}
        if self.prototypes:
            inputs["prototypes"] = self.prototypes.checksum
        if self.rows:
            inputs |= self.rows.checksums()
        if self.options.errors:
            inputs["synsets"] = digest(self._synsets)
        return self.benchmark.checksums() | inputs | self._hierarchy.checksums()

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        options = self.options
        dataset = self.benchmark.load()
        fitted_on = None
        if self.rows:
            dataset, fitted_on = self.rows.added_to(dataset, self.model)
        if options.generalised and (dataset.is_classifier_rows or fitted_on == "rows"):
            raise InputError(
                "generalised scores need test images of seen classes, and a class has only one row"
            )
        prototypes = self._hierarchy.added_to(self._prototypes())
        if options.device not in ("auto", "cpu"):
            pick_device(options.device)  # refuses a missing device, even if the model needs none
        model = self._model_class(seed=options.seed, device=options.device)
        scores = asdict(
            evaluate(model, dataset, prototypes, options.runs, work.progress, options.generalised)
        )
        predictions = scores.pop("predictions")

        entries = {entry.id: entry for entry in self.benchmark.classes()}
        seen = [dataset.ids[number] for number in dataset.seen]
        unseen = [dataset.ids[number] for number in dataset.unseen]
        marked_unseen = [entry for entry in entries.values() if entry.split == "unseen"]
        overlap_message, known_to_backbone = overlap(marked_unseen, dataset.backbone)
        errors = None
        if options.errors:
            errors = analyse_errors(
                self._wordnet, self._synsets, seen, unseen, predictions, scores["per_class_top1"]
            )
        scores |= {
            "backbone": dataset.backbone,
            "unseen_known_to_backbone": len(known_to_backbone),
            "attributes": None if self.prototypes else prototypes.vectors.shape[1],
            "names": {class_id: entries[class_id].synonyms[0] for class_id in unseen},
            "confusions": _confusions(predictions),
            "errors": errors,
        }
        if fitted_on:
            scores["fitted_on"] = fitted_on
        if dataset.is_classifier_rows:
            scores["proxy"] = True
        if self._uses_image_text(dataset.backbone):
            scores["off_protocol"] = IMAGE_TEXT_NOTE
        content = {"format_version": JSON_VERSION, "model": self.model} | scores
        (work.out / SCORES).write_text(json.dumps(content, indent=1))

        outcome.facts["top-1"] = round(scores["top1"], 1)
        outcome.notice(SKIPPED, skipped_settings(model))
        self._hierarchy.report(outcome)
        for key, message in GAP_NOTICES.items():
            outcome.notice(message, [entries[class_id].label for class_id in scores[key]])
        if dataset.is_classifier_rows:
            outcome.facts["proxy"] = True
        else:  # a classifier was trained on every class that it has a row for
            outcome.notice(overlap_message, known_to_backbone)

    def _uses_image_text(self, backbone: str | None) -> bool:
        if backbone and backbone.startswith(IMAGE_TEXT_PREFIX):
            return True
        if not self.prototypes or isinstance(self.prototypes, InMemory):
            return False
        return is_from_image_text(self.prototypes.path)

    @cached_property
    def _hierarchy(self) -> Hierarchy:
        if not self._model_class.USES_HIERARCHY:
            return Hierarchy()  # without listing the classes, which may take reading a file
        return Hierarchy.of(self.benchmark.classes(), self.wordnet)

    @property
    def _wordnet(self) -> WordNet:
        return open_wordnet(self.wordnet, "to analyse errors")

    @property
    def _synsets(self) -> dict[str, str]:
        return synsets_of(self.benchmark.classes(), self._wordnet)

    def _prototypes(self) -> Prototypes:
        prototypes = self.benchmark.prototypes(self.prototypes)
        if self.ablation:
            count = self.ablation.attributes
            present = prototypes.vectors.shape[1]
            if count > present:
                raise InputError(f"attribute_counts asks for {count} of only {present} attributes")
            rng = np.random.default_rng([self.options.seed, self.ablation.draw])
            kept = rng.permutation(present)[:count]
            prototypes = replace(prototypes, vectors=prototypes.vectors[:, np.sort(kept)])
        return prototypes.normalised() if self.normalise else prototypes


def _confusions(predictions: dict[str, dict[str, float]]) -> dict[str, dict[str, float]]:
    """Keep each class's commonest wrong predictions. They arrive with the commonest first."""
    confusions = {}
    for true_class, predicted in predictions.items():
        wrong = [class_id for class_id in predicted if class_id != true_class]
        confusions[true_class] = {
            class_id: predicted[class_id] for class_id in wrong[:CONFUSIONS_KEPT]
        }
    return confusions


def with_mark(scores: dict[str, Any]) -> dict[str, Any]:
    """Mark scores that are off their protocol. A proxy follows none, and has its own mark."""
    return scores if scores.get("proxy") else with_protocol_mark(scores)


def read_scores(artifact: Artifact) -> dict[str, Any]:
    """Read the JSON that an EvaluateStage wrote, and mark it if it is off its protocol."""
    return with_mark(json.loads((artifact.path / SCORES).read_text()))


@dataclass(frozen=True)
class ValidationStage(Stage):
    """Scores prototypes on held-out seen classes. Its result is the manifest's facts."""

    KIND = "validation"
    REVISION = 1

    benchmark: Benchmark
    prototypes: Input
    model: str
    seed: int
    hierarchy: Hierarchy

    def settings(self) -> dict[str, Any]:
        return model_settings(self.model) | {"seed": self.seed}

    def inputs(self) -> dict[str, str]:
        prototypes = {"prototypes": self.prototypes.checksum}
        return self.benchmark.checksums() | prototypes | self.hierarchy.checksums()

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        prototypes = self.benchmark.prototypes(self.prototypes)
        prototypes = self.hierarchy.added_to(prototypes)
        self.hierarchy.report(outcome)
        outcome.facts |= _validate(self.benchmark, prototypes, self.model, self.seed, work)


@dataclass(frozen=True)
class RowsValidationStage(Stage):
    """Validates vectors and a recipe on classifier rows, whose classes may not be the release's.

    It builds the prototypes itself, so that vectors which know none of the classes score 0.
    """

    KIND = "validation"
    REVISION = 1

    benchmark: Benchmark
    texts: ClassTexts
    vectors: VectorSource
    recipe: Recipe
    model: str
    seed: int
    is_own: bool  # whether the classes are the release's
    hierarchy: Hierarchy

    def settings(self) -> dict[str, Any]:
        settings = model_settings(self.model) | {"seed": self.seed, "own_classes": self.is_own}
        return settings | recipe_settings(self.recipe)

    def inputs(self) -> dict[str, str]:
        texts = {"texts": self.texts.checksum} | self.hierarchy.checksums()
        return self.benchmark.checksums() | texts | checksums_of(self.vectors)

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        prototypes = self.texts.embedded(self.vectors).prototypes(self.recipe)
        prototypes = self.hierarchy.added_to(prototypes)
        self.hierarchy.report(outcome)
        outcome.facts |= _validate(self.benchmark, prototypes, self.model, self.seed, work)


def _validate(
    benchmark: Benchmark, prototypes: Prototypes, model: str, seed: int, work: Workspace
) -> dict[str, Any]:
    """Return the top-1 accuracy, a digest of the task, and what the rows were if it is a proxy."""
    dataset = benchmark.load()
    prototypes = prototypes.of(dataset.ids).normalised()
    training = Training.of(dataset, prototypes.known)
    every_class = np.ones(len(dataset.ids), bool)
    with_images = Training.of(dataset, every_class).classes

    top1 = 0.0
    if len(training.classes) >= 2 * MIN_CLASSES_PER_SIDE:
        _, top1 = training.select(model_class(model)(seed=seed), prototypes, work.progress)
    # Classes without a prototype count as wrong, or losing words would raise the score.
    facts: dict[str, Any] = {"top-1": round(top1 * len(training.classes) / len(with_images), 2)}

    # Two scores can be compared only if this digest of what was measured is the same.
    images = [value for key, value in benchmark.checksums().items() if key != "classes"]
    seen_ids = [dataset.ids[number] for number in with_images]
    validation_ids = [dataset.ids[number] for number in dataset.validation]
    settings = model_settings(model) | {"seed": seed}
    facts["task"] = digest([images, [seen_ids, validation_ids], settings])[:24]
    if dataset.is_classifier_rows:
        facts |= {"proxy": True, "backbone": dataset.backbone, "classes": len(with_images)}
    return facts
