"""A report's four files, all made from the content of `results.json`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pipeline.errors import InputError
from pipeline.files.spreadsheet import csv_text
from pipeline.report.tables import PLACE, Section, sections
from pipeline.stages.scores import JSON_VERSION
from pipeline.store.manifest import require_known_version

PAGE, RESULTS, SUMMARY, BY_CLASS = "report.html", "results.json", "results.csv", "per-class.csv"
GENERALISED = ("seen", "unseen", "harmonic", "ausuc")
# What results from before the report lack.
DEFAULTS: dict[str, Any] = dict.fromkeys(
    ["generalised", "errors", "attributes", "unseen_known_to_backbone"]
)


def report_files(results: dict[str, Any]) -> dict[str, str]:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    found = sections(map(_completed, results["scores"]))
    templates = Environment(
        loader=PackageLoader("pipeline.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template(PAGE).render(
        sections=found,
        note=results.get("note"),
        prototypes=results.get("prototypes", []),
        stages=[each for each in results.get("stages", []) if "seconds" in each],
    )
    return {
        PAGE: page,
        RESULTS: json.dumps(results, indent=1),
        SUMMARY: csv_text(_summary(found)),
        BY_CLASS: csv_text(_by_class(found)),
    }


def report_of(path: Path) -> dict[str, str]:
    """From `results.json`, or from what `evaluate --json` printed."""
    try:
        results = json.loads(path.read_bytes())
        require_known_version(results["format_version"], JSON_VERSION, path)
        if "per_class_top1" in results:
            place = dict.fromkeys(PLACE) | {"dataset": path.stem, "embedding": "prototypes"}
            scores = [place | {"split": path.stem} | results]
            results = {"format_version": JSON_VERSION, "scores": scores}
        return report_files(results)
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(
            f"{path} is not the JSON of `tagvec run` or `tagvec evaluate`, or is damaged"
        ) from None


def _completed(row: dict[str, Any]) -> dict[str, Any]:
    return (
        DEFAULTS | {"names": {each: each for each in row["per_class_top1"]}, "confusions": {}} | row
    )


def _summary(found: list[Section]) -> Iterator[list[object]]:
    figures = "top1", "top1_low", "top1_high", "top5", "validation_top1"
    yield [*PLACE, "splits", *figures, *(f"generalised_{key}" for key in GENERALISED)]
    for entry in (entry for section in found for entry in section.everything):
        values = [*entry.top1, entry.mean("top5"), entry.mean("validation_top1")]
        values += [entry.mean("generalised", key) for key in GENERALISED]
        rounded = (value and round(value, 2) for value in values)
        yield [*(getattr(entry, key) for key in PLACE), len(entry.splits), *rounded]


def _by_class(found: list[Section]) -> Iterator[list[object]]:
    yield [*PLACE, "split", "id", "name", "top1", "most_taken_for"]
    for row in (row for section in found for entry in section.entries for row in entry.splits):
        place, names = [row[key] for key in (*PLACE, "split")], row["names"]
        for class_id, top1 in row["per_class_top1"].items():
            other = next(iter(row["confusions"].get(class_id, {})), None)
            yield [*place, class_id, names[class_id], round(top1, 2), names.get(other)]
