"""The labels of `tagvec classify`, as a table, CSV or JSON."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

from pipeline.errors import InputError, one_of
from pipeline.files.spreadsheet import csv_text
from pipeline.report.terminal import printable
from pipeline.report.text import format_table
from pipeline.stages.scores import JSON_VERSION
from pipeline.zeroshot.labelling import Label

LabelledImages = Sequence[tuple[str, list[Label]]]


def _as_table(images: LabelledImages) -> str:
    rows = []
    for image, labels in images:
        cells = [image] + [f"{label.name} {label.score:.3f}" for label in labels]
        rows.append([printable(cell) for cell in cells])
    return format_table(rows) + "\n"


def _as_csv(images: LabelledImages) -> str:
    rows: list[Sequence[object]] = [("image", "rank", *Label._fields)]
    for image, labels in images:
        for rank, label in enumerate(labels, start=1):
            rows.append((image, rank, *label))
    return csv_text(rows)


def _as_json(images: LabelledImages) -> str:
    entries = [
        {"image": image, "labels": [label._asdict() for label in labels]}
        for image, labels in images
    ]
    return json.dumps({"format_version": JSON_VERSION, "images": entries}, indent=1) + "\n"


LABEL_FORMATS: dict[str, Callable[[LabelledImages], str]] = {
    "table": _as_table,
    "csv": _as_csv,
    "json": _as_json,
}


def label_format(asked: str | None, as_json: bool, out: Path | None) -> str:
    """The format that --format, --json and the suffix of --out come to."""
    if asked:
        asked = one_of(asked, LABEL_FORMATS, "format")
        if as_json and asked != "json":
            raise InputError(f"give --json or --format {asked}, not both")
        return asked
    if as_json:
        return "json"
    suffix = out.suffix.lower().lstrip(".") if out else ""
    if suffix in ("", "txt"):
        return "table"
    if suffix not in LABEL_FORMATS:
        raise InputError(f"name a .csv, .json or .txt file, or give a --format for {out}")
    return suffix
