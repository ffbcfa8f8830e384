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
    """Scores prototypes on held-out seen classes. Its result is the manifest's facts."""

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
        every_class = np.ones(len(dataset.ids), bool)
        with_images = Training.of(dataset, every_class).classes

        top1 = 0.0
        if len(training.classes) >= 2 * MIN_CLASSES_PER_SIDE:
            model = MODELS[self.model](seed=self.seed)
            _, top1 = training.select(model, prototypes, work.progress)
        # Classes without a prototype count as wrong, or losing words would raise the score.
        outcome.facts["top-1"] = round(top1 * len(training.classes) / len(with_images), 2)

        # Two scores can be compared only if this digest of what was measured is the same.
        images = [value for key, value in self.benchmark.checksums().items() if key != "classes"]
        seen_ids = [dataset.ids[number] for number in with_images]
        validation_ids = [dataset.ids[number] for number in dataset.validation]
        outcome.facts["task"] = digest([images, [seen_ids, validation_ids], self.settings()])[:24]
