"""Calibrating a fitted classifier on seen classes that are held out as if they were unseen."""

from dataclasses import dataclass, replace
from shutil import copyfile
from typing import Any

import numpy as np

from pipeline.engine.stage import Outcome, Stage, Workspace
from pipeline.stages.model import MIN_CLASSES_TO_ESTIMATE, ModelStage
from pipeline.store.artifact import Artifact
from pipeline.zeroshot.calibration import fit_temperature, save_temperature
from pipeline.zeroshot.classifier import Classifier
from zsl.arrays import Floats, Integers
from zsl.evaluation.selection import FOLDS, IMAGES_PER_VALIDATION_CLASS, draw_folds
from zsl.evaluation.training import Training

MANY_CLASSES = 200  # from which a single fold holds out enough of them


@dataclass(frozen=True)
class CalibratedModelStage(Stage):
    """Copies a fitted classifier, and adds the temperature that turns its scores into confidences.

    It is a stage of its own so that a stored classifier need not be fitted again.
    """

    KIND = "model"
    REVISION = 1

    fitting: ModelStage
    fitted: Artifact  # the result of `fitting`

    def settings(self) -> dict[str, Any]:
        return self.fitting.settings() | {"calibration": "temperature"}

    def inputs(self) -> dict[str, str]:
        return self.fitting.inputs() | {"model": self.fitted.checksum}

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        manifest = self.fitted.manifest
        for name in manifest.files:
            copyfile(self.fitted.path / name, work.out / name)
        outcome.facts |= manifest.facts
        for notice in manifest.notices:
            outcome.notice(notice.message, list(notice.names))
        classifier = Classifier.load(self.fitted.path, self.fitting.names)
        folds = self._held_out_scores(classifier, work)
        if folds:
            save_temperature(work.out, fit_temperature(folds))

    def _held_out_scores(
        self, classifier: Classifier, work: Workspace
    ) -> list[tuple[Floats, Integers]]:
        """Each fold's scores and true columns, from a recipe and a model fitted without it."""
        fitting = self.fitting
        dataset = fitting.benchmark.load()
        embedded = fitting.texts.embedded(fitting.vectors)
        known = embedded.prototypes(classifier.recipe).of(dataset.ids).known
        seen = Training.of(dataset, known).classes
        if len(seen) < MIN_CLASSES_TO_ESTIMATE or not classifier.model.HAS_CONFIDENCE:
            return []
        folds = draw_folds(len(seen), FOLDS if len(seen) < MANY_CLASSES else 1, fitting.seed)
        results = []
        for fold in folds:
            task = replace(
                dataset,
                seen=np.delete(seen, fold),
                unseen=seen[fold],
                validation=np.empty(0, seen.dtype),
            )
            recipe = embedded.fit(fitting.recipe, task, fitting.seed)
            prototypes = embedded.prototypes(recipe).of(dataset.ids).normalised()
            prototypes = fitting.hierarchy.added_to(prototypes)
            unfitted = replace(classifier.model, device=fitting.device)
            model = Training.of(task, prototypes.known).fit(unfitted, prototypes)
            samples = dataset.samples.of_classes(task.unseen).at_most(IMAGES_PER_VALIDATION_CLASS)
            scorer = model.scorer(prototypes.take(task.unseen))
            scores = np.concatenate([scorer(batch) for batch, _ in samples.batches()])
            results.append((scores, samples.labels))
            work.progress(len(results) / len(folds))
        return results
