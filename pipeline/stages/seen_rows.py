"""Whether a model learns the seen classes from the backbone's rows, and from which."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pipeline.classes import imagenet
from pipeline.classes.wordnet import find_wordnet
from pipeline.engine.runner import Runner
from pipeline.errors import InputError
from pipeline.stages.benchmarks import classifier_rows
from pipeline.store.artifact import Input
from pipeline.store.manifest import digest
from pipeline.zeroshot.benchmarks import Benchmark, synsets_by_class
from zsl.datasets.dataset import GOZ_BACKBONE, IMAGE_TEXT_PREFIX, Dataset
from zsl.datasets.npz import read_npz
from zsl.datasets.rows import rows_as_photos, with_rows
from zsl.errors import DatasetError

BEST = "best"
MIN_CLASSES = 50  # with a row, or with photos, for either to be learned from


@dataclass(frozen=True)
class SeenRows:
    """A classifier's rows, and the WordNet ids of the seen classes that have one."""

    file: Input
    synsets: Mapping[str, str]
    alone: bool  # whether any photos of the seen classes are left aside

    def checksums(self) -> dict[str, str]:
        """What this adds to a stage's inputs."""
        return {"rows": self.file.checksum, "seen rows": digest([self.synsets, self.alone])}

    def added_to(self, dataset: Dataset, model: str) -> tuple[Dataset, str]:
        """The data set with the rows, and in a few words what it is fitted on."""
        arrays = read_npz(self.file.path, "features", "labels")
        row_of = dict(zip(arrays["labels"].tolist(), arrays["features"], strict=True))
        with_photos = np.count_nonzero(dataset.samples.counts[dataset.seen])
        dataset = with_rows(dataset, {key: row_of[synset] for key, synset in self.synsets.items()})
        if self.alone or with_photos < MIN_CLASSES:
            return rows_as_photos(dataset, take_roots=model != BEST), "rows"
        return dataset, "rows and photos"


def seen_rows(
    runner: Runner, benchmark: Benchmark, model: str, fit_on: str, wordnet: Path | None
) -> SeenRows | None:
    """The rows that were asked for. `best` takes them unasked if most seen classes have one."""
    is_asked = fit_on == "rows"
    if not is_asked and (fit_on, model) != ("auto", BEST):
        return None
    backbone = benchmark.backbone
    if not backbone or backbone == GOZ_BACKBONE or backbone.startswith(IMAGE_TEXT_PREFIX):
        if is_asked:
            raise InputError("`fit_on` rows needs photos whose features name a timm classifier")
        return None
    seen = [entry for entry in benchmark.classes() if entry.split != "unseen"]
    synsets = {entry.id: entry.synset for entry in seen if entry.synset}
    if find_wordnet(wordnet):
        synsets = synsets_by_class(seen, wordnet)

    def are_enough(known: set[str]) -> bool:
        count = sum(synset in known for synset in synsets.values())
        return count >= (4 if is_asked else max(MIN_CLASSES, len(seen) / 2))

    if not is_asked and not are_enough(set(imagenet.trained_on(backbone))):
        return None  # known without a download
    try:
        file = classifier_rows(runner, backbone)
    except (DatasetError, ModuleNotFoundError) as error:
        if is_asked:
            raise
        runner.reporter.warn(f"best is fitted without the backbone's rows: {error}")
        return None
    labels = set(read_npz(file.path, "labels")["labels"].tolist())
    if are_enough(labels):
        return SeenRows(file, {k: each for k, each in synsets.items() if each in labels}, is_asked)
    if is_asked:
        raise InputError(f"{backbone} has rows for too few of the seen classes")
    return None
