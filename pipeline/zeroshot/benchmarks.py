"""The ways to name images and their split: features with a class list, an xlsa17 folder,
or a classifier's rows, each of which stands in for its class's images.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from pipeline.classes.class_list import ClassEntry, class_from_name
from pipeline.classes.hierarchy import synsets_of
from pipeline.classes.labels import ids_by_name
from pipeline.classes.wordnet import open_wordnet
from pipeline.errors import InputError
from pipeline.store.artifact import InMemory, Input
from pipeline.store.local import Store
from pipeline.store.manifest import digest
from zsl.datasets import xlsa17
from zsl.datasets.dataset import Dataset, FeatureFile, load_dataset, open_features
from zsl.datasets.npz import read_npz
from zsl.datasets.prototypes import Prototypes, load_prototypes
from zsl.errors import quote_first_few
from zsl.evaluation.training import MIN_CLASSES_PER_SIDE

PROXY_NOTE = (
    "Proxy: scored on a classifier's rows, one for each class, which is far easier than images. "
    "Never compare it with scores on images, such as the thesis's 17.8."
)
NO_ROW = "classes without a row in the classifier, left out"
SHARED_ROW = "classes with the same row as an earlier class, left out"


def read_features(features: Input) -> FeatureFile:
    """Open a features file, or take the features that are in memory."""
    return features.value if isinstance(features, InMemory) else open_features(features.path)


def read_prototypes(given: Input) -> Prototypes:
    """Read a prototypes file, or take the prototypes that are in memory."""
    return given.value if isinstance(given, InMemory) else load_prototypes(given.path)


class Benchmark(ABC):
    """Image features, with their classes split into seen and unseen ones."""

    can_test = True  # whether there are images of unseen classes to ask for

    @property
    def backbone(self) -> str | None:
        """The network that the photos' features name, if they name one."""
        return None

    @abstractmethod
    def checksums(self) -> dict[str, str]:
        """Return the checksums of the inputs, by name, for a stage's fingerprint."""

    @abstractmethod
    def classes(self) -> list[ClassEntry]:
        """Return the classes, without reading any features."""

    @abstractmethod
    def load(self) -> Dataset:
        """Read the features and their split."""

    @abstractmethod
    def prototypes(self, given: Input | None) -> Prototypes:
        """A file's prototypes under this benchmark's ids; without a file, its attributes."""


class FeaturesBenchmark(Benchmark):
    """Feature files and a class list. `id_of` renames labels; None leaves their images out."""

    def __init__(
        self,
        features: Sequence[Input],
        classes: list[ClassEntry],
        id_of: Mapping[str, str | None] | None = None,
    ) -> None:
        self._features = features
        self._classes = classes
        self._id_of = id_of

    @classmethod
    def of_classes_with_images(
        cls, features: Sequence[Input], classes: list[ClassEntry]
    ) -> "FeaturesBenchmark | None":
        """Use the images of the listed classes, or return None if too few are left to validate on.

        A class that is not marked is seen if it has images.
        """
        labels: set[str] = set()
        for file in features:
            labels.update(str(label) for label in set(read_features(file).labels))
        id_of = ids_by_name(labels, classes)
        labels = {id_of.get(label, label) for label in labels}
        marked = []
        for entry in classes:
            default_split = "seen" if entry.id in labels else "unseen"
            marked.append(replace(entry, split=entry.split or default_split))
        with_images = [entry for entry in marked if entry.id in labels]
        seen_count = sum(entry.split != "unseen" for entry in with_images)
        if seen_count < 2 * MIN_CLASSES_PER_SIDE:
            return None
        unlisted = labels - {entry.id for entry in classes}
        benchmark = cls(features, marked, id_of={**dict.fromkeys(unlisted, None), **id_of})
        benchmark.can_test = any(entry.split == "unseen" for entry in with_images)
        return benchmark

    @cached_property
    def backbone(self) -> str | None:
        file = read_features(self._features[0])
        return None if file.is_classifier_rows else file.backbone

    def checksums(self) -> dict[str, str]:
        classes = digest(sorted((entry.id, entry.label, entry.split) for entry in self._classes))
        files = {f"features {n}": file.checksum for n, file in enumerate(self._features, 1)}
        return files | {"classes": digest([classes, self._id_of])}

    def classes(self) -> list[ClassEntry]:
        return self._classes

    def load(self) -> Dataset:
        def ids(*splits: str) -> list[str]:
            return [entry.id for entry in self._classes if entry.split in splits]

        files = {file.path: read_features(file) for file in self._features}
        seen = ids("seen", "validation")
        return load_dataset(files, seen, ids("unseen"), ids("validation"), self._id_of)

    def prototypes(self, given: Input | None) -> Prototypes:
        assert given is not None, "a features file brings no attributes"
        prototypes = read_prototypes(given)
        absent = sorted({entry.id for entry in self._classes}.difference(prototypes.ids))
        if absent:
            raise InputError(
                f"the prototypes in {given.path} lack the classes {quote_first_few(absent)}; "
                "build them from the same class list"
            )
        return prototypes


class Xlsa17Benchmark(Benchmark):
    """A folder in the format of Xian et al., with features, splits and attributes."""

    def __init__(self, folder: Path, store: Store) -> None:
        self._folder = folder
        self._files = [store.input_file(folder / name) for name in (xlsa17.FEATURES, xlsa17.SPLITS)]

    def checksums(self) -> dict[str, str]:
        return {file.path.name: file.checksum for file in self._files}

    def classes(self) -> list[ClassEntry]:
        return [class_from_name(name, name) for name in xlsa17.load_attributes(self._folder).ids]

    def load(self) -> Dataset:
        return xlsa17.load_dataset(self._folder)

    def prototypes(self, given: Input | None) -> Prototypes:
        attributes = xlsa17.load_attributes(self._folder)
        return xlsa17.align(read_prototypes(given), attributes.ids) if given else attributes


def synsets_by_class(classes: Sequence[ClassEntry], wordnet: Path | None) -> dict[str, str]:
    """Map class ids to WordNet ids. WordNet is opened only if some class has just a name."""
    synsets = {entry.id: entry.synset for entry in classes if entry.synset}
    if len(synsets) == len(classes):
        return synsets
    return synsets_of(classes, open_wordnet(wordnet, "to find the rows of plain names"))


class RowsBenchmark(FeaturesBenchmark):
    """Those of some classes that have a row. A class that is not marked is seen."""

    def __init__(self, rows: Input, classes: Sequence[ClassEntry], synsets: dict[str, str]) -> None:
        labels = read_npz(rows.path, "labels")["labels"].tolist()
        id_of: dict[str, str | None] = dict.fromkeys(labels)
        self.left_out: dict[str, list[str]] = {}  # the classes' labels, by reason
        self._synsets = {}
        kept = []
        for entry in classes:
            synset = synsets.get(entry.id)
            if synset is None or synset not in id_of:
                self.left_out.setdefault(NO_ROW, []).append(entry.label)
            elif id_of[synset] is not None:
                self.left_out.setdefault(SHARED_ROW, []).append(entry.label)
            else:
                id_of[synset] = entry.id
                self._synsets[entry.id] = synset
                kept.append(replace(entry, split=entry.split or "seen"))
        super().__init__([rows], kept, id_of)
        self.can_test = any(entry.split == "unseen" for entry in kept)

    @property
    def seen_count(self) -> int:
        """How many seen classes have a row."""
        return sum(entry.split != "unseen" for entry in self._classes)

    def checksums(self) -> dict[str, str]:
        classes = []
        seen_rows = []
        for entry in self._classes:
            synset = self._synsets[entry.id]
            classes.append((entry.id, entry.label, entry.split, synset))
            if entry.split != "unseen":
                seen_rows.append(synset)
        return {
            "rows": self._features[0].checksum,
            "seen rows": digest(sorted(seen_rows)),  # so that other senses make another task
            "classes": digest(sorted(classes)),
        }
