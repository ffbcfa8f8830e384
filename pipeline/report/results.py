"""What a run produced."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Any, NamedTuple

from pipeline.classes.class_list import ClassEntry
from pipeline.engine.runner import Step
from pipeline.errors import InputError
from pipeline.prototypes.builder import WORD_WEIGHTS
from pipeline.report.files import GENERALISED, PAGE, report_files
from pipeline.results import JSON_VERSION
from pipeline.store.artifact import Artifact
from pipeline.store.local import Store

REPORTS = "reports"  # in the store
DEFINITIONS_SHOWN = 6


class Source(NamedTuple):
    """Where vectors came from. Ready-made ones have no corpus."""

    corpus: str | None
    embedding: str

    def __str__(self) -> str:
        return f"{self.corpus}/{self.embedding}" if self.corpus else self.embedding


@dataclass(frozen=True)
class Cell:
    """The scores of one model, with one set of prototypes, on one split."""

    dataset: str
    split: str
    source: Source
    recipe: str | None
    scores: dict[str, Any]

    def place(self) -> dict[str, Any]:
        """Return its coordinates in the grid of experiments, without the split."""
        return {
            "dataset": self.dataset,
            "corpus": self.source.corpus,
            "embedding": self.source.embedding,
            "recipe": self.recipe,
            "model": self.scores["model"],
        }


@dataclass(frozen=True)
class PrototypeSummary:
    """One set of prototypes, as the report describes it."""

    dataset: str
    source: Source
    recipe: str | None
    artifact: Artifact
    classes: Sequence[ClassEntry]

    def to_json(self) -> dict[str, Any]:
        """Return its entry in the `prototypes` of `results.json`."""
        return {
            "dataset": self.dataset,
            "vectors": str(self.source),
            "recipe": self.recipe,
            "facts": self.artifact.manifest.facts,
            "word_weights": self._word_weights()[:DEFINITIONS_SHOWN],
        }

    def _word_weights(self) -> list[list[Any]]:
        """Each class's name and the weights of its definition's words, unseen classes first."""
        if WORD_WEIGHTS not in self.artifact.manifest.files:
            return []
        weights = json.loads(self.artifact.files(WORD_WEIGHTS)[0].read_bytes())
        classes = sorted(self.classes, key=lambda entry: entry.split != "unseen")
        return [[entry.synonyms[0], weights[entry.id]] for entry in classes if weights[entry.id]]


@dataclass
class RunResults:
    """The scores, vectors, prototypes and stages of one run."""

    cells: list[Cell] = field(default_factory=list)
    vectors: dict[str, Artifact] = field(default_factory=dict)
    prototypes: dict[str, Artifact] = field(default_factory=dict)
    built: list[PrototypeSummary] = field(default_factory=list)  # for each data set's first split
    steps: list[Step] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # why some models or recipes have no scores
    note: str | None = None  # heads the report
    comparison: dict[str, Any] | None = None  # of the run's release with the one before it

    def summary(self) -> list[dict[str, Any]]:
        """Return one row for each place in the grid, with its means over the splits."""
        groups = defaultdict(list)
        for cell in self.cells:
            groups[tuple(cell.place().items())].append(cell.scores)
        return [dict(place) | _averaged(splits) for place, splits in groups.items()]

    def scores_json(self) -> dict[str, Any]:
        """Return the summary, and the scores of every split."""
        return {
            "format_version": JSON_VERSION,
            "summary": self.summary(),
            "scores": [cell.place() | {"split": cell.split} | cell.scores for cell in self.cells],
        }

    def scores_of(
        self, source: Source, recipe: str | None
    ) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
        """Return the summary's rows for one source and recipe, and each class's top-1 in them."""
        place = {**source._asdict(), "recipe": recipe}
        summary = [row for row in self.summary() if row.items() >= place.items()]
        rows = []
        for cell in self.cells:
            if (cell.source, cell.recipe) == (source, recipe):
                kept = {key: cell.scores[key] for key in ("model", "test_images", "per_class_top1")}
                rows.append({"dataset": cell.dataset, "split": cell.split} | kept)
        return summary, rows

    def portable_json(self) -> dict[str, Any]:
        """Return the content of `results.json`, without this machine's paths."""
        content = self.scores_json() | {
            "note": self.note,
            "prototypes": [built.to_json() for built in self.built],
            "stages": [_stage_json(step) for step in self.steps],
        }
        if self.failures:
            content["failures"] = self.failures
        if self.comparison:
            content["comparison"] = self.comparison
        return content

    def to_json(self) -> dict[str, Any]:
        """Return the content of `results.json`, with the paths of stages and vectors."""
        content = self.portable_json()
        for row, step in zip(content["stages"], self.steps, strict=True):
            row["path"] = str(step.artifact.home)
        homes = {name: str(each.fetched_folder) for name, each in self.vectors.items()}
        return content | {"vectors": homes}

    def store_report(self, store: Store, name: str) -> str:
        """Write the report into the store, and return its page's name there."""
        for file, text in report_files(self.portable_json()).items():
            store.write(f"{REPORTS}/{name}/{file}", text.encode())
        return f"{REPORTS}/{name}/{PAGE}"


def require_complete(failures: Sequence[str]) -> None:
    """Raise an error if a model or a recipe of a run failed."""
    if failures:
        more = f" (and {len(failures) - 1:,} more)" if len(failures) > 1 else ""
        raise InputError(f"the run finished without {failures[0]}{more}")


def _averaged(splits: list[dict[str, Any]]) -> dict[str, Any]:
    """Means over splits. The deviation is over splits too, or over seeds if there is one split."""
    first = splits[0]
    row: dict[str, Any] = {"splits": len(splits), "runs": len(first["top1_runs"])}
    for key in ("top1", "top5"):
        values = [scores[key] for scores in splits]
        row[key] = fmean(values)
        row[f"{key}_std"] = stdev(values) if len(values) > 1 else first[f"{key}_std"]
    generalised = [scores["generalised"] for scores in splits if scores["generalised"]]
    if generalised:
        row["generalised"] = {}
        for key in GENERALISED:
            row["generalised"][key] = fmean(figures[key] for figures in generalised)
    row["backbone"] = first["backbone"]
    row["unseen_known_to_backbone"] = max(scores["unseen_known_to_backbone"] for scores in splits)
    row["validation_top1"] = fmean(scores["validation_top1"] for scores in splits)
    if first.get("proxy"):
        row["proxy"] = True
    for scores in splits:
        if "off_protocol" in scores:
            row["off_protocol"] = scores["off_protocol"]
    return row


def _stage_json(step: Step) -> dict[str, Any]:
    manifest = step.artifact.manifest
    return {
        "stage": step.label,
        "kind": manifest.kind,
        "reused": step.reused,
        "seconds": manifest.seconds,
        "bytes": sum(file.size for file in manifest.files.values()),
        "dropped": dict(manifest.dropped),
    }
