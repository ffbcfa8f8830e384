"""The splits of a config's data sets: their classes, and the images to score on."""

from dataclasses import dataclass

from pipeline.classes.class_list import ClassEntry, require_splits
from pipeline.classes.reading import open_class_list
from pipeline.classes.summary import show_class_list
from pipeline.engine.runner import Runner
from pipeline.errors import InputError
from pipeline.plugins.recipes import plain_recipe
from pipeline.store.artifact import Input
from pipeline.workflows.config import Config
from pipeline.workflows.images import extract_features
from pipeline.workflows.rows import rows_backbone, rows_benchmark
from pipeline.zeroshot.benchmarks import Benchmark, FeaturesBenchmark, Xlsa17Benchmark
from pipeline.zeroshot.texts import ClassTexts
from zsl.evaluation.selection import MIN_CLASSES_PER_SIDE


@dataclass(frozen=True, eq=False)
class Split:
    """One class list of a data set."""

    dataset: str
    name: str
    classes: list[ClassEntry]
    texts: dict[str, ClassTexts]  # by recipe

    def benchmark(self, config: Config, runner: Runner) -> Benchmark | None:
        """The split's images, if it has enough. Their features are extracted if need be."""
        table = config.datasets[self.dataset]
        if table.xlsa17:
            return Xlsa17Benchmark(table.xlsa17, runner.store)
        backbone = rows_backbone([*(table.features or []), *(table.images or [])])
        if backbone:
            rows = rows_benchmark(runner, backbone, self.classes, config.wordnet)
            if table.partial:
                return rows if rows.seen_count >= 2 * MIN_CLASSES_PER_SIDE else None
            if not rows.can_test:
                raise InputError(f"{backbone} has a row for no unseen class of {self.name}")
            return rows
        features: list[Input] = [runner.store.input_file(path) for path in table.features or []]
        for folder in table.images or []:
            features.append(extract_features(runner, folder, config.features, folder.name))
        if features and table.partial:
            return FeaturesBenchmark.of_classes_with_images(features, self.classes)
        return FeaturesBenchmark(features, self.classes) if features else None


def read_splits(config: Config, runner: Runner) -> list[Split]:
    """Read every class list of a config, with the texts that its recipes need."""
    recipes = {name: plain_recipe(name) for name in config.recipes}
    splits = []
    for dataset, table in config.datasets.items():
        paths = [table.xlsa17] if table.xlsa17 else table.classes or []
        stems = [path.stem for path in paths]
        for number, path in enumerate(paths, start=1):
            name = path.stem if stems.count(path.stem) == 1 else f"{path.stem}-{number}"
            class_format = table.class_format or config.class_format
            key = table.class_key or config.class_key
            class_list = open_class_list(path, runner.store, class_format, key)
            if number == 1 or class_list.doubts or class_list.warnings:
                show_class_list(class_list, path, runner.reporter)
            classes = class_list.classes
            if (table.features or table.images) and not table.partial:
                require_splits(classes, path)
            texts = {
                key: ClassTexts.of(classes, each, config.wordnet) for key, each in recipes.items()
            }
            splits.append(Split(dataset, "proposed" if table.xlsa17 else name, classes, texts))
    return splits
