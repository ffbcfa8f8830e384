"""What a run produced."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, NamedTuple

from pipeline.classes.class_list import ClassEntry
from pipeline.engine.runner import Step
from pipeline.report.files import GENERALISED, PAGE, report_files
from pipeline.stages.prototypes import PROTOTYPES, WORD_WEIGHTS
from pipeline.stages.scores import JSON_VERSION
from pipeline.store.artifact import Artifact
from pipeline.store.copies import copy_artifact, copy_file, write_text
from pipeline.store.local import Store

REPORTS = "reports"  # in the store
DEFINITIONS_SHOWN = 6


class Source(NamedTuple):
    """Where vectors came from. Ready-made ones have no corpus."""

    corpus: str | None
    embedding: str

    def __str__(self) -> str:
        return "/".join(filter(None, self))


@dataclass(frozen=True)
class Cell:
    dataset: str
    split: str
    source: Source
    recipe: str | None
    scores: dict[str, Any]

    def place(self) -> dict[str, Any]:
        """Where in the grid it is, whatever its split."""
        where = {"dataset": self.dataset, **self.source._asdict(), "recipe": self.recipe}
        return where | {"model": self.scores["model"]}


@dataclass(frozen=True)
class Built:
    """One set of prototypes, as the report describes it."""

    dataset: str
    source: Source
    recipe: str | None
    artifact: Artifact
    classes: Sequence[ClassEntry]

    def to_json(self) -> dict[str, Any]:
        manifest, shown = self.artifact.manifest, []
        if WORD_WEIGHTS in manifest.files:
            weights = json.loads(self.artifact.files(WORD_WEIGHTS)[0].read_bytes())
            unseen_first = sorted(self.classes, key=lambda each: each.split != "unseen")
            shown = [
                [each.synonyms[0], weights[each.id]] for each in unseen_first if weights[each.id]
            ]
        place = {"dataset": self.dataset, "vectors": str(self.source), "recipe": self.recipe}
        return place | {"facts": manifest.facts, "word_weights": shown[:DEFINITIONS_SHOWN]}


@dataclass
class Results:
    cells: list[Cell] = field(default_factory=list)
    vectors: dict[str, Artifact] = field(default_factory=dict)
    prototypes: dict[str, Artifact] = field(default_factory=dict)
    built: list[Built] = field(default_factory=list)  # for each data set's first split
    steps: list[Step] = field(default_factory=list)
    note: str | None = None  # heads the report

    def summary(self) -> list[dict[str, Any]]:
        """Means over splits. The spread is over splits too, or over seeds if there is one split."""
        groups = defaultdict(list)
        for cell in self.cells:
            groups[tuple(cell.place().items())].append(cell.scores)
        rows = []
        for place, splits in groups.items():
            row = dict(place) | {"splits": len(splits), "runs": len(splits[0]["top1_runs"])}
            for key in ("top1", "top5"):
                values = [scores[key] for scores in splits]
                row[key] = fmean(values)
                row[f"{key}_std"] = stdev(values) if len(values) > 1 else splits[0][f"{key}_std"]
            if both := [scores["generalised"] for scores in splits if scores["generalised"]]:
                row["generalised"] = {key: fmean(own[key] for own in both) for key in GENERALISED}
            row["backbone"] = splits[0]["backbone"]
            row["unseen_known_to_backbone"] = max(s["unseen_known_to_backbone"] for s in splits)
            rows.append(row | {"validation_top1": fmean(s["validation_top1"] for s in splits)})
        return rows

    def scores_json(self) -> dict[str, Any]:
        return {
            "format_version": JSON_VERSION,
            "summary": self.summary(),
            "scores": [cell.place() | {"split": cell.split} | cell.scores for cell in self.cells],
        }

    def shared_json(self) -> dict[str, Any]:
        """What is true on any machine."""
        return self.scores_json() | {
            "note": self.note,
            "prototypes": [each.to_json() for each in self.built],
            "stages": [
                {
                    "stage": step.label,
                    "kind": (manifest := step.artifact.manifest).kind,
                    "reused": step.reused,
                    "seconds": manifest.seconds,
                    "bytes": sum(file.size for file in manifest.files.values()),
                    "dropped": dict(manifest.dropped),
                }
                for step in self.steps
            ],
        }

    def to_json(self) -> dict[str, Any]:
        content = self.shared_json()
        for row, step in zip(content["stages"], self.steps, strict=True):
            row["path"] = str(step.artifact.home)
        homes = {name: str(each.fetched_home) for name, each in self.vectors.items()}
        return content | {"vectors": homes}

    def keep_report(self, store: Store, name: str) -> str:
        """Write the report into the store, and return its page's name there."""
        for file, text in report_files(self.shared_json()).items():
            store.write(f"{REPORTS}/{name}/{file}", text.encode())
        return f"{REPORTS}/{name}/{PAGE}"

    def save(self, out: Path) -> None:
        for name, artifact in self.vectors.items():
            copy_artifact(artifact, out / "vectors" / name)
        for name, artifact in self.prototypes.items():
            copy_file(artifact.path / PROTOTYPES, out / "prototypes" / f"{name}.npz")
        for name, text in report_files(self.to_json()).items():
            write_text(out / name, text)
