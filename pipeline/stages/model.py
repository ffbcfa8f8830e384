"""Fitting a classifier on all seen classes, and estimating how it will do on others."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any

import numpy as np

from embeddings.recipes.recipe import Recipe
from pipeline.classes.hierarchy import overlap
from pipeline.engine.stage import Outcome, Stage, Workspace
from pipeline.labelling.fitted import MIN_CLASSES_TO_ESTIMATE, fit_temperature
from pipeline.labelling.saved import Estimate, FittedModel, save_plugin_check
from pipeline.plugins.models import SKIPPED, model_class, model_settings, skipped_settings
from pipeline.plugins.recipes import PluginRecipe
from pipeline.prototypes.lookup import VectorSource, checksums_of
from pipeline.prototypes.recipes import recipe_settings
from pipeline.prototypes.texts import ClassTexts, EmbeddedClasses
from pipeline.zeroshot.benchmarks import Benchmark
from pipeline.zeroshot.hierarchy import Hierarchy
from zsl.arrays import Integers
from zsl.datasets.dataset import Dataset
from zsl.datasets.prototypes import Prototypes
from zsl.evaluation.protocol import Scores, evaluate
from zsl.evaluation.training import FOLDS, IMAGES_PER_VALIDATION_CLASS, Training, draw_folds
from zsl.models.base import Model, Progress, part_of

MANY_CLASSES = 200  # from which a single fold holds out enough of them to calibrate on


@dataclass(frozen=True)
class ModelStage(Stage):
    """Fits a recipe and a zero-shot model on the seen classes, and saves them as a classifier."""

    KIND = "model"
    REVISION = 3

    benchmark: Benchmark
    texts: ClassTexts
    vectors: VectorSource
    recipe: Recipe
    model: str
    seed: int
    relatives: Sequence[Sequence[str]] = ()  # of each set of vectors; see `FittedModel`
    device: str = "auto"
    hierarchy: Hierarchy = field(default_factory=Hierarchy)

    @property
    def names(self) -> list[str]:
        """The model and the recipe that the user named."""
        return [self.model, *self.recipe.parts]

    def settings(self) -> dict[str, Any]:
        settings = {"seed": self.seed, "relatives": self.relatives}
        return recipe_settings(self.recipe) | model_settings(self.model) | settings

    def inputs(self) -> dict[str, str]:
        texts = {"texts": self.texts.checksum} | self.hierarchy.checksums()
        return self.benchmark.checksums() | texts | checksums_of(self.vectors)

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        dataset = self.benchmark.load()
        embedded = self.texts.embedded(self.vectors)
        outcome.notice_all(self.texts.gaps(embedded, self.recipe))
        self.hierarchy.report(outcome)
        recipe = embedded.fit(self.recipe, dataset, self.seed)
        if isinstance(recipe, PluginRecipe):
            recipe.require_independent_rows(embedded.class_vectors)
        prototypes = embedded.prototypes(recipe).of(dataset.ids).normalised()
        prototypes = self.hierarchy.added_to(prototypes)
        training = Training.of(dataset, prototypes.known)
        model, _ = training.select(
            model_class(self.model)(seed=self.seed, device=self.device),
            prototypes,
            part_of(work.progress, 0, 3),
        )
        usable = replace(dataset, seen=training.classes)
        classifier = FittedModel(
            name=self.model,
            model=training.fit(replace(model, progress=part_of(work.progress, 1, 3)), prototypes),
            recipe=recipe,
            seen=list(self.texts.classes),
            vectors=self.vectors.checksum,
            backbone=dataset.backbone,
            crops=dataset.crops,
            dimensions=dataset.samples.dim,
            estimate=self._estimate(model, usable, embedded, part_of(work.progress, 2, 3)),
            relatives=self.relatives,
            temperature=self._temperature(model, usable, embedded),
        )
        classifier.save(work.out)
        save_plugin_check(work.out, classifier, embedded)

        outcome.facts |= {"classes": len(training.classes), "images": len(training.samples)}
        outcome.facts |= recipe.settings()
        outcome.notice(SKIPPED, skipped_settings(model))
        image_counts = zip(dataset.ids, dataset.samples.counts, strict=True)
        without_images = {class_id for class_id, count in image_counts if count == 0}
        labels = [entry.label for entry in self.texts.classes if entry.id in without_images]
        outcome.notice("classes without images, left out of training", labels)
        message, known_to_backbone = overlap(self.texts.classes, dataset.backbone, "held-out")
        outcome.notice(message, known_to_backbone)

    def _estimate(
        self, model: Model, dataset: Dataset, embedded: EmbeddedClasses, progress: Progress
    ) -> Estimate | None:
        """Cross-validate over the seen classes. Each fold fits the recipe and the model anew."""
        if len(dataset.seen) < MIN_CLASSES_TO_ESTIMATE:
            return None
        folds = draw_folds(len(dataset.seen), model.VALIDATION_FOLDS, self.seed)
        results: list[Scores] = []
        for fold in folds:
            task, prototypes = self._without(fold, dataset, embedded)
            fold_progress = part_of(progress, len(results), len(folds))
            results.append(evaluate(model, task, prototypes.normalised(), 1, fold_progress))
        return Estimate(
            top1=fmean(scores.top1 for scores in results),
            top5=fmean(scores.top5 for scores in results),
            chance=fmean(100 / len(fold) for fold in folds),
            classes=len(folds[0]),
            folds=len(folds),
        )

    def _temperature(
        self, model: Model, dataset: Dataset, embedded: EmbeddedClasses
    ) -> float | None:
        """Calibrate on seen classes that are held out of the recipe and the model, as if unseen."""
        seen = len(dataset.seen)
        if seen < MIN_CLASSES_TO_ESTIMATE or not model.HAS_CONFIDENCE:
            return None
        results = []
        for fold in draw_folds(seen, FOLDS if seen < MANY_CLASSES else 1, self.seed):
            task, prototypes = self._without(fold, dataset, embedded)
            prototypes = prototypes.of(dataset.ids).normalised()
            fitted = Training.of(task, prototypes.known).fit(replace(model), prototypes)
            samples = dataset.samples.of_classes(task.unseen).at_most(IMAGES_PER_VALIDATION_CLASS)
            scorer = fitted.scorer(prototypes.take(task.unseen))
            scores = np.concatenate([scorer(batch) for batch, _ in samples.batches()])
            results.append((scores, samples.labels))
        return fit_temperature(results)

    def _without(
        self, fold: Integers, dataset: Dataset, embedded: EmbeddedClasses
    ) -> tuple[Dataset, Prototypes]:
        """The task in which a fold is unseen, and the prototypes of a recipe fitted on the rest."""
        task = replace(
            dataset,
            seen=np.delete(dataset.seen, fold),
            unseen=dataset.seen[fold],
            validation=np.empty(0, dataset.seen.dtype),
        )
        recipe = embedded.fit(self.recipe, task, self.seed)
        return task, self.hierarchy.added_to(embedded.prototypes(recipe))
