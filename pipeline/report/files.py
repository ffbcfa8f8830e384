"""A report's four files and the tables for a paper, all made from `results.json`."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from pipeline.errors import InputError
from pipeline.files.delimited import csv_text
from pipeline.report.diff import diff_tables
from pipeline.report.latex import latex
from pipeline.report.markdown import markdown
from pipeline.report.paper import paper_tables
from pipeline.report.tables import PLACE, Entry, Section, sections
from pipeline.results import JSON_VERSION
from pipeline.stages.scores import with_mark
from pipeline.store.manifest import require_known_version
from pipeline.zeroshot.benchmarks import PROXY_NOTE

PAGE = "report.html"
RESULTS = "results.json"
SUMMARY = "results.csv"
BY_CLASS = "per-class.csv"
# Tables for a paper are written one file at a time, and are no part of a report's folder.
PAPER_FORMATS = {".tex": latex, ".md": markdown}
# The figures of a test among seen and unseen classes together.
GENERALISED = ("seen", "unseen", "harmonic", "ausuc")
# Keys that an older `results.json` may lack.
DEFAULTS: dict[str, Any] = dict.fromkeys(
    ["generalised", "errors", "attributes", "unseen_known_to_backbone"]
)


def report_files(results: dict[str, Any]) -> dict[str, str]:
    """Return the text of each of the report's files, by name."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    found = sections(_with_defaults(row) for row in results["scores"])
    templates = Environment(
        loader=PackageLoader("pipeline.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    comparison = results.get("comparison")
    page = templates.get_template(PAGE).render(
        sections=found,
        proxy_note=PROXY_NOTE,
        note=results.get("note"),
        failures=results.get("failures", []),
        comparison=comparison,
        comparison_tables=diff_tables(comparison) if comparison else [],
        prototypes=results.get("prototypes", []),
        stages=[each for each in results.get("stages", []) if "seconds" in each],
    )
    return {
        PAGE: page,
        RESULTS: json.dumps(results, indent=1),
        SUMMARY: csv_text(_summary(found)),
        BY_CLASS: csv_text(_by_class(found)),
    }


def paper_files(results: dict[str, Any]) -> dict[str, str]:
    """Return the tables for a paper, as the text of `table.tex` and of `table.md`."""
    found = sections(_with_defaults(row) for row in results["scores"])
    notes = []
    if results.get("failures"):
        notes.append("Some models or recipes of this run failed, and their scores are missing.")
    if results.get("note"):
        notes.append(results["note"])
    tables = paper_tables(found, notes)
    if not tables:
        raise InputError("these results hold no scores, so there is no table to write")
    return {f"table{suffix}": render(tables) for suffix, render in PAPER_FORMATS.items()}


def report_from_json(
    source: Path | dict[str, Any], render: Callable[[dict[str, Any]], dict[str, str]] = report_files
) -> dict[str, str]:
    """Return what `render` makes of a `results.json`, or of what `evaluate --json` printed."""
    path = source if isinstance(source, Path) else Path("scores")
    try:
        results = json.loads(source.read_bytes()) if isinstance(source, Path) else dict(source)
        require_known_version(results["format_version"], JSON_VERSION, path)
        if "per_class_top1" in results:
            place = dict.fromkeys(PLACE) | {"dataset": path.stem, "embedding": "prototypes"}
            scores = [place | {"split": path.stem} | results]
            results = {"format_version": JSON_VERSION, "scores": scores}
        # A file from an earlier version has no marks.
        results["scores"] = [with_mark(row) for row in results["scores"]]
        return render(results)
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(
            f"{path} is not the JSON of `tagvec run` or `tagvec evaluate`, or is damaged"
        ) from None


def _with_defaults(row: dict[str, Any]) -> dict[str, Any]:
    ids_as_names = {class_id: class_id for class_id in row["per_class_top1"]}
    return DEFAULTS | {"names": ids_as_names, "confusions": {}} | row


def _summary(found: list[Section]) -> Iterator[list[object]]:
    """The rows of `results.csv`, header first."""
    figures = ["top1", "top1_low", "top1_high", "top5", "validation_top1"]
    figures += [f"generalised_{key}" for key in GENERALISED]
    has_marks = any(entry.off_protocol for section in found for entry in section.entries)
    header: list[object] = [*PLACE, "splits", *figures]
    if has_marks:
        header.append("off_protocol")
    has_proxies = _has_proxies(found)
    if has_proxies:
        header.append("proxy")
    yield header
    for section in found:
        for entry in section.all_entries:
            place = [entry.dataset, entry.corpus, entry.embedding, entry.recipe, entry.model]
            top1 = entry.top1
            values = [
                top1.mean,
                top1.low,
                top1.high,
                entry.mean("top5"),
                entry.mean("validation_top1"),
            ]
            values += [entry.mean("generalised", key) for key in GENERALISED]
            rounded = [None if value is None else round(value, 2) for value in values]
            row: list[object] = [*place, len(entry.splits), *rounded]
            if has_marks:
                row.append(entry.off_protocol)
            if has_proxies:
                row.append(_proxy_cell(entry))
            yield row


def _by_class(found: list[Section]) -> Iterator[list[object]]:
    """The rows of `per-class.csv`, header first."""
    header: list[object] = [*PLACE, "split", "id", "name", "top1", "most_taken_for"]
    has_proxies = _has_proxies(found)
    if has_proxies:
        header.append("proxy")
    yield header
    for section in found:
        for entry in section.entries:
            for scores in entry.splits:
                for row in _class_rows(scores):
                    if has_proxies:
                        row.append(_proxy_cell(entry))
                    yield row


def _has_proxies(found: list[Section]) -> bool:
    return any(entry.is_proxy for section in found for entry in section.entries)


def _proxy_cell(entry: Entry) -> str:
    return "true" if entry.is_proxy else "false"


def _class_rows(scores: dict[str, Any]) -> Iterator[list[object]]:
    place = [scores[key] for key in PLACE]
    names = scores["names"]
    for class_id, top1 in scores["per_class_top1"].items():
        confusions = scores["confusions"].get(class_id, {})  # the commonest comes first
        taken_for = names.get(next(iter(confusions), None))
        yield [*place, scores["split"], class_id, names[class_id], round(top1, 2), taken_for]
