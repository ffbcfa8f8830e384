"""Evaluation: one model, on one split, with one set of prototypes."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from pipeline.classes.benchmarks import Benchmark
from pipeline.classes.overlap import overlap
from pipeline.runner.options import EvaluateOptions
from pipeline.stages.base import Outcome, Stage, Workspace
from pipeline.store.artifact import Artifact, Input
from zsl.evaluation.protocol import evaluate
from zsl.models import MODELS

SCORES = "scores.json"
JSON_VERSION = 1
GAPS = {
    "unseen_without_prototype": "unseen classes without a prototype, scored as 0%",
    "unseen_without_images": "unseen classes without images: candidates, but not in the mean",
    "seen_without_prototype": "seen classes without a prototype, left out of training",
    "seen_without_images": "seen classes without images, left out of training",
}


@dataclass(frozen=True)
class EvaluateStage(Stage):
    KIND = "scores"
    REVISION = 1

    benchmark: Benchmark
    prototypes: Input | None  # None stands for the benchmark's own attributes
    model: str
    options: EvaluateOptions
    thesis: bool

    @property
    def normalise(self) -> bool:
        return not (self.thesis and self.model == "eszsl")

    def settings(self) -> dict[str, Any]:
        runs = self.options.runs if MODELS[self.model].STOCHASTIC else 1
        return {
            "model": self.model,
            "runs": runs,
            "seed": self.options.seed,
            "normalise": self.normalise,
        }

    def inputs(self) -> dict[str, str]:
        own = {"prototypes": self.prototypes.checksum} if self.prototypes else {}
        return self.benchmark.checksums() | own

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        dataset = self.benchmark.load()
        prototypes = self.benchmark.prototypes(self.prototypes.path if self.prototypes else None)
        if self.normalise:
            prototypes = prototypes.normalised()
        model = MODELS[self.model](seed=self.options.seed)
        scores = asdict(evaluate(model, dataset, prototypes, self.options.runs, work.progress))
        content = {"format_version": JSON_VERSION, "model": self.model} | scores
        (work.out / SCORES).write_text(json.dumps(content, indent=1))

        outcome.facts["top-1"] = round(scores["top1"], 1)
        labels = {entry.id: entry.label for entry in self.benchmark.classes()}
        for key, message in GAPS.items():
            outcome.notice(message, [labels[class_id] for class_id in scores[key]])
        unseen = [entry for entry in self.benchmark.classes() if entry.split == "unseen"]
        outcome.notice(*overlap(unseen, dataset.backbone))


def read_scores(artifact: Artifact) -> dict[str, Any]:
    return json.loads((artifact.path / SCORES).read_text())
