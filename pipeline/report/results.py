"""What a run produced."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, NamedTuple

from pipeline.runner.executor import Step
from pipeline.stages.prototypes import PROTOTYPES
from pipeline.stages.scores import JSON_VERSION
from pipeline.store.artifact import Artifact
from pipeline.store.copies import copy_artifact, copy_file, replacing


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


@dataclass
class Results:
    cells: list[Cell] = field(default_factory=list)
    vectors: dict[str, Artifact] = field(default_factory=dict)
    prototypes: dict[str, Artifact] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)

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
            rows.append(row | {"validation_top1": fmean(s["validation_top1"] for s in splits)})
        return rows

    def scores_json(self) -> dict[str, Any]:
        return {
            "format_version": JSON_VERSION,
            "summary": self.summary(),
            "scores": [cell.place() | {"split": cell.split} | cell.scores for cell in self.cells],
        }

    def to_json(self) -> dict[str, Any]:
        return self.scores_json() | {
            "vectors": {name: str(each.fetched_home) for name, each in self.vectors.items()},
            "stages": [
                {"stage": step.label, "reused": step.reused, "path": str(step.artifact.home)}
                for step in self.steps
            ],
        }

    def save(self, out: Path) -> None:
        for name, artifact in self.vectors.items():
            copy_artifact(artifact, out / "vectors" / name)
        for name, artifact in self.prototypes.items():
            copy_file(artifact.path / PROTOTYPES, out / "prototypes" / f"{name}.npz")
        with replacing(out / "results.json") as draft:
            draft.write_text(json.dumps(self.to_json(), indent=1))
