"""The splits of a config's data sets: their classes, and the images to score on."""

from dataclasses import dataclass

from pipeline.classes.class_list import ClassEntry, require_splits
from pipeline.classes.reading import open_class_list, show_class_list
from pipeline.engine.runner import Runner
from pipeline.errors import InputError
from pipeline.plugins.recipes import plain_recipe
from pipeline.prototypes.texts import ClassTexts
from pipeline.stages.benchmarks import partial_benchmark, rows_backbone, rows_benchmark
from pipeline.workflows.config import Config
from pipeline.workflows.scoring import extract_features
from pipeline.zeroshot.benchmarks import Benchmark, FeaturesBenchmark, Xlsa17Benchmark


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
        features = [runner.store.input_file(path) for path in table.features or [] if not backbone]
        for folder in [] if backbone else table.images or []:
            features.append(extract_features(runner, folder, config.features, folder.name))
        if table.partial:
            return partial_benchmark(runner, backbone or features, self.classes, config.wordnet)
        if backbone:
            rows = rows_benchmark(runner, backbone, self.classes, config.wordnet)
            if not rows.can_test:
                raise InputError(f"{backbone} has a row for no unseen class of {self.name}")
            return rows
        return FeaturesBenchmark(features, self.classes) if features else None


def read_splits(config: Config, runner: Runner) -> list[Split]:
    """Read every class list of a config, with the texts that its recipes need."""
    recipes = {name: plain_recipe(name) for name in config.recipes}
    splits = []
    for dataset, table in config.datasets.items():
        paths = table.classes or ([table.xlsa17] if table.xlsa17 else [])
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
