"""Which classes of a list have the fewest users in a corpus."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from pipeline.classes.reading import read_classes
from pipeline.engine.runner import Runner
from pipeline.pairs.coverage import class_support
from pipeline.stages.scores import JSON_VERSION
from pipeline.store.artifact import Artifact
from pipeline.store.lineage import is_stale


def measure_coverage(runner: Runner, classes: Path, pairs: Path) -> dict[str, Any]:
    """Return each class's users as JSON, weakest first. Ties keep the order of the list."""
    counts = open_counts(runner, pairs)
    entries = read_classes(classes, runner)
    supports = class_support(counts, [entry.synonyms for entry in entries])
    rows: list[dict[str, Any]] = []
    for entry, support in zip(entries, supports, strict=True):
        synonyms = []
        for name, found in support.synonyms.items():
            synonyms.append({"name": name, "users": found.users} | asdict(found))
        rows.append(
            {
                "id": entry.id,
                "name": entry.synonyms[0],
                "users": support.users,
                "most_used": support.most_used,
                "synonyms": synonyms,
            }
        )
    rows.sort(key=lambda row: row["users"])
    settings = counts.manifest.settings
    return {
        "format_version": JSON_VERSION,
        "min_users": settings["min_users"],
        "pairs_count_users": settings.get("user_filter", False),
        "classes": rows,
    }


def open_counts(runner: Runner, folder: Path) -> Artifact:
    """Open a user's pairs folder, with a warning if it counts a forgotten owner."""
    pairs = runner.store.input_artifact(folder, "pairs")
    if is_stale(runner.store, pairs.manifest):
        runner.reporter.warn(f"{folder} is stale: it counts a forgotten owner")
    return pairs
