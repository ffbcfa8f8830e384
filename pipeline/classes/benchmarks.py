"""The two ways to name images and their split: features with a class list, or an xlsa17 folder."""

from abc import ABC, abstractmethod
from pathlib import Path

from pipeline.classes.class_list import ClassEntry, named, read_class_list, require_splits
from pipeline.store.local import Store
from pipeline.store.manifest import digest
from zsl.datasets import xlsa17
from zsl.datasets.dataset import Dataset, load_dataset
from zsl.datasets.prototypes import Prototypes, load_prototypes


class Benchmark(ABC):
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
    def __init__(self, features: Path, classes: Path, store: Store) -> None:
        self._features = store.input_file(features)
        self._classes = read_class_list(store.input_file(classes).path)
        require_splits(self._classes, classes)

    def checksums(self) -> dict[str, str]:
        classes = digest(sorted((entry.id, entry.label, entry.split) for entry in self._classes))
        return {"features": self._features.checksum, "classes": classes}

    def classes(self) -> list[ClassEntry]:
        return self._classes

    def load(self) -> Dataset:
        def ids(*splits: str) -> list[str]:
            return [entry.id for entry in self._classes if entry.split in splits]

        seen = ids("seen", "validation")
        return load_dataset(self._features.path, seen, ids("unseen"), ids("validation"))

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
