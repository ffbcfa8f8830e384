"""Evaluation: one model, on one split, with one set of prototypes."""

import json
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from pipeline.classes.hierarchy import analyse_errors, synsets_of
from pipeline.classes.overlap import overlap
from pipeline.classes.wordnet import WordNet, open_wordnet
from pipeline.engine.options import Device, Flag, Options, Seed, choice
from pipeline.engine.stage import Outcome, Stage, Workspace
from pipeline.errors import InputError
from pipeline.store.artifact import Artifact, Input
from pipeline.store.manifest import digest
from pipeline.zeroshot.benchmarks import Benchmark
from zsl.datasets.prototypes import Prototypes
from zsl.devices import pick_device
from zsl.evaluation.protocol import evaluate
from zsl.models import MODELS

SCORES = "scores.json"
JSON_VERSION = 1
CONFUSIONS_KEPT = 3
GAPS = {
    "unseen_without_prototype": "unseen classes without a prototype, scored as 0%",
    "unseen_without_images": "unseen classes without images: candidates, but not in the mean",
    "seen_without_prototype": "seen classes without a prototype, left out of training",
    "seen_without_images": "seen classes without images, left out of training",
}


ModelName = Annotated[str, choice(MODELS, "model")]


class ModelOptions(Options):
    """Which zero-shot model to fit."""

    model: ModelName = Field(default="ridge-s2v", description=f"{', '.join(MODELS)}.")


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
    device: Device = "auto"


class Ablation(NamedTuple):
    """One random draw of so many attributes (thesis figure 3.2)."""

    attributes: int
    draw: int


@dataclass(frozen=True)
class EvaluateStage(Stage):
    KIND = "scores"
    REVISION = 3

    benchmark: Benchmark
    prototypes: Input | None  # None stands for the benchmark's own attributes
    model: str
    options: EvaluateOptions
    thesis: bool
    wordnet: Path | None = None
    ablation: Ablation | None = None

    @property
    def normalise(self) -> bool:
        return not (self.thesis and self.model == "eszsl")

    def settings(self) -> dict[str, Any]:
        runs = self.options.runs if MODELS[self.model].STOCHASTIC else 1
        own = {"model": self.model, "runs": runs, "normalise": self.normalise}
        shared = self.options.model_dump(include={"seed", "generalised", "errors"})
        return own | shared | (self.ablation._asdict() if self.ablation else {})

    def inputs(self) -> dict[str, str]:
        own = {"prototypes": self.prototypes.checksum} if self.prototypes else {}
        if self.options.errors:
            own["synsets"] = digest(self._synsets)
        return self.benchmark.checksums() | own

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        options, dataset, prototypes = self.options, self.benchmark.load(), self._prototypes()
        if options.device != "auto":
            pick_device(options.device)
        model = MODELS[self.model](seed=options.seed, device=options.device)
        how = options.runs, work.progress, options.generalised
        scores = asdict(evaluate(model, dataset, prototypes, *how))
        predictions, labels = scores.pop("predictions"), {e.id: e for e in self.benchmark.classes()}
        seen, unseen = ([dataset.ids[n] for n in own] for own in (dataset.seen, dataset.unseen))
        marked = [entry for entry in labels.values() if entry.split == "unseen"]
        flattered = overlap(marked, dataset.backbone)
        scores |= {
            "backbone": dataset.backbone,
            "unseen_known_to_backbone": len(flattered[1]),
            "attributes": None if self.prototypes else prototypes.vectors.shape[1],
            "names": {each: labels[each].synonyms[0] for each in unseen},
            "confusions": {
                true: dict(islice(((k, v) for k, v in own.items() if k != true), CONFUSIONS_KEPT))
                for true, own in predictions.items()
            },
            "errors": None,
        }
        if options.errors:
            found = predictions, scores["per_class_top1"]
            scores["errors"] = analyse_errors(self._wordnet, self._synsets, seen, unseen, *found)
        content = {"format_version": JSON_VERSION, "model": self.model} | scores
        (work.out / SCORES).write_text(json.dumps(content, indent=1))

        outcome.facts["top-1"] = round(scores["top1"], 1)
        for key, message in GAPS.items():
            outcome.notice(message, [labels[class_id].label for class_id in scores[key]])
        outcome.notice(*flattered)

    @property
    def _wordnet(self) -> WordNet:
        return open_wordnet(self.wordnet, "to analyse errors")

    @property
    def _synsets(self) -> dict[str, str]:
        return synsets_of(self.benchmark.classes(), self._wordnet)

    def _prototypes(self) -> Prototypes:
        prototypes = self.benchmark.prototypes(self.prototypes.path if self.prototypes else None)
        if self.ablation:
            (count, draw), present = self.ablation, prototypes.vectors.shape[1]
            if count > present:
                raise InputError(f"attribute_counts asks for {count} of only {present} attributes")
            kept = np.random.default_rng([self.options.seed, draw]).permutation(present)[:count]
            prototypes = replace(prototypes, vectors=prototypes.vectors[:, np.sort(kept)])
        return prototypes.normalised() if self.normalise else prototypes


def read_scores(artifact: Artifact) -> dict[str, Any]:
    return json.loads((artifact.path / SCORES).read_text())
