"""A benchmark without images: each row of an ImageNet classifier is its class's one image."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pipeline.classes.class_list import ClassEntry
from pipeline.classes.hierarchy import synsets_of
from pipeline.classes.wordnet import open_wordnet
from pipeline.store.artifact import Input
from pipeline.store.manifest import digest
from pipeline.zeroshot.benchmarks import FeaturesBenchmark
from zsl.datasets.npz import read_npz

PROXY_NOTE = (
    "Proxy: scored on a classifier's rows, one for each class, which is far easier than images. "
    "Never compare it with scores on images, such as the thesis's 17.8."
)
NO_ROW = "classes without a row in the classifier, left out"
SHARED_ROW = "classes with the same row as an earlier class, left out"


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
