"""What the steps return. Import these classes to annotate your own functions."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq
from numpy.typing import NDArray

from pipeline.keywords.tags import Tags
from pipeline.labelling.labels import Labels
from pipeline.labelling.saved import FittedModel
from pipeline.prototypes.builder import PROTOTYPES
from pipeline.publishing.publisher import Published
from pipeline.release.loading import Release
from pipeline.report.files import GENERALISED
from pipeline.report.tables import PLACE
from pipeline.report.text import score_rows, score_tables
from pipeline.results import (
    Result,
    Vectors,
    fact_rows,
    import_pandas,
    keyed_vectors,
    vector_frame,
)
from pipeline.stages.features import FEATURES
from pipeline.store.artifact import Artifact
from pipeline.zeroshot.benchmarks import PROXY_NOTE
from zsl.datasets.npz import read_npz
from zsl.datasets.prototypes import load_prototypes

__all__ = [
    "Classifier",
    "Corpus",
    "Features",
    "Labels",
    "Pairs",
    "Prototypes",
    "Published",
    "Release",
    "Result",
    "Results",
    "Scores",
    "Tags",
    "Vectors",
]


class StoredResult(Result):
    """A result in the store. It can be given wherever its `path` can."""

    def __init__(self, artifact: Artifact, file: str = "") -> None:
        self.path: Path = (artifact.path / file if file else artifact.fetched_folder).resolve()
        self.facts: dict[str, Any] = dict(artifact.manifest.facts)
        self.dropped: dict[str, int] = dict(artifact.manifest.dropped)
        self._folder = artifact.path.resolve()

    def __fspath__(self) -> str:
        return str(self.path)

    def _rows(self) -> list[list[str]]:
        facts = {key: value for key, value in self.facts.items() if type(value) in (int, float)}
        for reason, count in self.dropped.items():
            facts[f"dropped: {reason}"] = count
        return fact_rows(self, facts)


class Corpus(StoredResult):
    """Records, with their owners hashed."""

    def to_frame(self) -> Any:
        """A row for each record."""
        import_pandas()
        return pq.read_table(sorted(self._folder.glob("*.parquet"))).to_pandas()


class Pairs(StoredResult):
    """How many users put each pair of words together."""

    def to_frame(self) -> Any:
        """A row for each pair: the words `a` and `b`, and their `count`."""
        pandas = import_pandas()
        words = pq.read_table(self._folder / "vocab.parquet")["word"].to_numpy()
        first, second, counts = pq.read_table(self._folder / "pairs").columns
        columns = {"a": words[first.to_numpy()], "b": words[second.to_numpy()]}
        return pandas.DataFrame(columns | {"count": counts.to_numpy()})


class Prototypes(StoredResult):
    """A unit vector for each class: `matrix[i]` is that of `ids[i]`, or zeros if it is unknown."""

    def __init__(self, artifact: Artifact) -> None:
        super().__init__(artifact, PROTOTYPES)
        loaded = load_prototypes(self.path).normalised()
        self.ids: list[str] = list(loaded.ids)
        self.matrix: NDArray[Any] = loaded.vectors

    def to_frame(self) -> Any:
        """A row for each class, and a column for each dimension."""
        return vector_frame(self.ids, self.matrix, "id")

    def to_keyed_vectors(self) -> Any:
        """A copy as gensim's KeyedVectors, with the ids as keys."""
        return keyed_vectors(self.ids, self.matrix)


class Features(StoredResult):
    """A vector for each image: `matrix[i]` is that of `images[i]`, of the class `labels[i]`."""

    def __init__(self, artifact: Artifact) -> None:
        super().__init__(artifact, FEATURES)
        arrays = read_npz(self.path, "paths", "labels")
        self.images: list[str] = arrays["paths"].tolist()
        self.labels: list[str] = arrays["labels"].tolist()

    @cached_property
    def matrix(self) -> NDArray[Any]:
        """The features, which are read into memory only when they are asked for."""
        return read_npz(self.path, "features")["features"]

    def to_frame(self) -> Any:
        """A row for each image, indexed by its path and label, and a column for each dimension."""
        pandas = import_pandas()
        index = pandas.MultiIndex.from_arrays([self.images, self.labels], names=["image", "label"])
        return pandas.DataFrame(np.array(self.matrix), index)


class Scores(Result):
    """One model's per-class accuracy on the unseen classes, in percent."""

    def __init__(self, content: dict[str, Any]) -> None:
        self.model: str = content["model"]
        self.top1: float = content["top1"]
        self.top5: float = content["top5"]
        self.chosen: dict[str, Any] = content["chosen"]
        self.per_class_top1: dict[str, float] = content["per_class_top1"]
        self.generalised: dict[str, Any] | None = content["generalised"]
        self._content = deepcopy(content)

    def to_json(self) -> dict[str, Any]:
        """What `tagvec evaluate --json` prints."""
        return deepcopy(self._content)

    def to_frame(self) -> Any:
        """A row for each unseen class, with its `id`, `name` and `top1`."""
        names = self._content["names"]
        rows = [(class_id, names[class_id], top1) for class_id, top1 in self.per_class_top1.items()]
        return import_pandas().DataFrame(rows, columns=["id", "name", "top1"])

    def _rows(self) -> list[list[str]]:
        return score_rows(self._content)


class Results(Result):
    """Everything that a config asked for. `failures` names the plug-ins that failed."""

    def __init__(self, content: dict[str, Any]) -> None:
        self._content = content
        self.failures: list[str] = list(content.get("failures", []))
        self.vectors: dict[str, str] = dict(self._content["vectors"])

    def to_json(self) -> dict[str, Any]:
        """What `tagvec run --json` prints."""
        return deepcopy(self._content)

    def to_frame(self) -> Any:
        """A row for each data set, corpus, embedding, recipe and model, averaged over splits."""
        pandas = import_pandas()
        if not self._content["summary"]:
            return pandas.DataFrame(columns=[*PLACE, "top1", "top5"])
        return pandas.json_normalize(self._content["summary"], sep="_")

    def __repr__(self) -> str:
        lines = [score_tables(self._content["summary"]) or "no scores"]
        lines += [f"vectors {name}: {folder}" for name, folder in self.vectors.items()]
        lines += [f"failed: {failure}" for failure in self.failures]
        return "\n".join(lines)

    def _rows(self) -> list[list[str]]:
        summary = self._content["summary"]
        place = [key for key in PLACE if any(row[key] for row in summary)]
        generalised = GENERALISED if any("generalised" in row for row in summary) else ()
        rows = [[*place, "top-1", "top-5", *generalised]]
        for row in summary:
            cells = [row[key] or "" for key in place]
            cells += [f"{row['top1']:.1f}", f"{row['top5']:.1f}"]
            for key in generalised:
                cells.append(f"{row['generalised'][key]:.1f}" if "generalised" in row else "")
            rows.append(cells)
        return rows

    def _notes(self) -> list[str]:
        notes = []
        for row in self._content["summary"]:
            if row.get("proxy"):
                notes.append(f"{row['dataset']}: {PROXY_NOTE}")
            if "off_protocol" in row:
                notes.append(f"{row['dataset']}: {row['off_protocol']}")
        notes += [f"failed: {failure}" for failure in self.failures]
        return list(dict.fromkeys(notes))


class Classifier(StoredResult):
    """A fitted model, with the places of its `vectors` and an `estimate` of its accuracy."""

    def __init__(
        self,
        artifact: Artifact,
        fitted: FittedModel,
        vectors: Sequence[str],
        is_proxy: bool,
    ) -> None:
        super().__init__(artifact)
        self.model: str = fitted.name
        self.recipe: str = "+".join(fitted.recipe.parts)
        self.vectors: list[str] = list(vectors)
        self.estimate: dict[str, float] | None = None
        if fitted.estimate:
            self.estimate = asdict(fitted.estimate)
        self._seen_count = len(fitted.seen)
        self._is_proxy = is_proxy

    def to_frame(self) -> Any:
        """One row, with the model and its estimate."""
        return import_pandas().DataFrame([{"model": self.model} | (self.estimate or {})])

    def _rows(self) -> list[list[str]]:
        facts: dict[str, object] = {"model": self.model, "seen classes": self._seen_count}
        if self.estimate:
            facts["estimated top-1"] = (
                f"{self.estimate['top1']:.1f} % among {self.estimate['classes']:,} held-out classes"
            )
            if self._is_proxy:
                facts["note"] = PROXY_NOTE
        return fact_rows(self, facts)
