"""How good prototypes are on held-out seen classes: what a release is chosen and promoted by."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pipeline.engine.stage import Outcome, Stage, Workspace
from pipeline.store.artifact import Input
from pipeline.store.manifest import digest
from pipeline.zeroshot.benchmarks import Benchmark
from zsl.evaluation.selection import MIN_CLASSES_PER_SIDE
from zsl.evaluation.training import Training
from zsl.models import MODELS


@dataclass(frozen=True)
class ValidationStage(Stage):
    KIND = "validation"
    REVISION = 1

    benchmark: Benchmark
    prototypes: Input
    model: str
    seed: int

    def settings(self) -> dict[str, Any]:
        return {"model": self.model, "seed": self.seed}

    def inputs(self) -> dict[str, str]:
        return self.benchmark.checksums() | {"prototypes": self.prototypes.checksum}

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        dataset = self.benchmark.load()
        prototypes = self.benchmark.prototypes(self.prototypes.path).of(dataset.ids).normalised()
        training = Training.of(dataset, prototypes.known)
        pictured = Training.of(dataset, np.ones(len(dataset.ids), bool)).classes
        top1 = 0.0
        if len(training.classes) >= 2 * MIN_CLASSES_PER_SIDE:
            top1 = training.select(MODELS[self.model](seed=self.seed), prototypes, work.progress)[1]
        images = [value for key, value in self.benchmark.checksums().items() if key != "classes"]
        ids = [[dataset.ids[n] for n in numbers] for numbers in (pictured, dataset.validation)]
        outcome.facts |= {
            # Classes without a prototype count as wrong, or losing words would raise the score.
            "top-1": round(top1 * len(training.classes) / len(pictured), 2),
            "task": digest([images, ids, self.settings()])[:24],
        }
