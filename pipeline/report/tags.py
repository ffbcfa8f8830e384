"""The keywords of `tagvec tag`, as a table, CSV, JSON or a contact sheet."""

import json
from pathlib import Path

from pipeline.files.delimited import csv_text
from pipeline.keywords.tags import COLUMNS, Tags
from pipeline.report.labels import MAX_PHOTOS, render, thumbnails
from pipeline.results import format_table, printable


def tags_text(tags: Tags, format: str, photos: Path | None, threads: int) -> str:
    """The keywords in one of `LABEL_FORMATS`. A contact sheet shows thumbnails of `photos`."""
    if format == "html":
        shown = dict(zip(tags.images[:MAX_PHOTOS], tags.tags, strict=False))
        pictures = thumbnails(photos, shown, threads) if photos else {}
        return render("tags.html", photos=shown, total=len(tags.images), thumbnails=pictures)
    if format == "json":
        return json.dumps(tags.to_json(), indent=1) + "\n"
    if format == "csv":
        return csv_text([COLUMNS, *tags.table()])
    rows = [[printable(cell) for cell in line] for line in tags.lines()]
    return format_table(rows).strip() + "\n"
