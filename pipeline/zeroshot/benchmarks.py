"""The two ways to name images and their split: features with a class list, or an xlsa17 folder."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pipeline.classes.class_list import ClassEntry, named, require_splits
from pipeline.classes.reading import read_classes
from pipeline.store.artifact import Input
from pipeline.store.local import Store
from pipeline.store.manifest import digest
from zsl.datasets import xlsa17
from zsl.datasets.dataset import Dataset, load_dataset
from zsl.datasets.feature_files import open_features
from zsl.datasets.prototypes import Prototypes, load_prototypes
from zsl.evaluation.selection import MIN_CLASSES_PER_SIDE


class Benchmark(ABC):
    can_test = True  # whether there are images of unseen classes to ask for

    @abstractmethod
    def checksums(self) -> dict[str, str]: ...

    @abstractmethod
    def classes(self) -> list[ClassEntry]: ...

    @abstractmethod
    def load(self) -> Dataset: ...

    @abstractmethod
    def prototypes(self, path: Path | None) -> Prototypes:
        """A file's prototypes under this benchmark's ids; without a file, its attributes."""


class FeaturesBenchmark(Benchmark):
    """`id_of` renames the features' labels, or with None leaves their images out."""

    def __init__(
        self,
        features: Sequence[Input],
        classes: list[ClassEntry],
        id_of: Mapping[str, str | None] | None = None,
    ) -> None:
        self._features, self._classes, self._id_of = features, classes, id_of

    @classmethod
    def of_list(cls, features: Sequence[Input], path: Path, store: Store) -> "FeaturesBenchmark":
        classes = read_classes(path, store)
        require_splits(classes, path)
        return cls(features, classes)

    @classmethod
    def of_overlap(
        cls, features: Sequence[Input], classes: list[ClassEntry]
    ) -> "FeaturesBenchmark | None":
        """With the images that the list has classes for, if those are enough to validate on.

        A class that is not marked is seen if it has images.
        """
        labels = {str(label) for file in features for label in set(open_features(file.path).labels)}
        marked = [
            replace(each, split=each.split or ("seen" if each.id in labels else "unseen"))
            for each in classes
        ]
        pictured = [each.split for each in marked if each.id in labels]
        if len(pictured) - pictured.count("unseen") < 2 * MIN_CLASSES_PER_SIDE:
            return None
        benchmark = cls(features, marked, dict.fromkeys(labels - {each.id for each in classes}))
        benchmark.can_test = "unseen" in pictured
        return benchmark

    def checksums(self) -> dict[str, str]:
        classes = digest(sorted((entry.id, entry.label, entry.split) for entry in self._classes))
        files = {f"features {n}": file.checksum for n, file in enumerate(self._features, 1)}
        return files | {"classes": digest([classes, self._id_of])}

    def classes(self) -> list[ClassEntry]:
        return self._classes

    def load(self) -> Dataset:
        def ids(*splits: str) -> list[str]:
            return [entry.id for entry in self._classes if entry.split in splits]

        paths, seen = [file.path for file in self._features], ids("seen", "validation")
        return load_dataset(paths, seen, ids("unseen"), ids("validation"), self._id_of)

    def prototypes(self, path: Path | None) -> Prototypes:
        assert path is not None, "a features file brings no attributes"
        return load_prototypes(path)


class Xlsa17Benchmark(Benchmark):
    def __init__(self, folder: Path, store: Store) -> None:
        self._folder = folder
        self._files = [store.input_file(folder / name) for name in (xlsa17.FEATURES, xlsa17.SPLITS)]

    def checksums(self) -> dict[str, str]:
        return {file.path.name: file.checksum for file in self._files}

    def classes(self) -> list[ClassEntry]:
        return [named(name, name) for name in xlsa17.load_attributes(self._folder).ids]

    def load(self) -> Dataset:
        return xlsa17.load_dataset(self._folder)

    def prototypes(self, path: Path | None) -> Prototypes:
        attributes = xlsa17.load_attributes(self._folder)
        return xlsa17.align(load_prototypes(path), attributes.ids) if path else attributes
