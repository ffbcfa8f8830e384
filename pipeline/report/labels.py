"""The labels of `tagvec classify`, as a table, CSV, JSON or a contact sheet."""

import io
import json
from base64 import b64encode
from collections import Counter
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pipeline.errors import InputError, one_of
from pipeline.files.delimited import csv_text
from pipeline.labelling.labels import DOUBTFUL, Label, Labels, is_below
from pipeline.labelling.photos import list_photos, shown_name
from pipeline.results import format_table, printable
from zsl.features.listing import ImageFile

SIDE = 144  # pixels
QUALITY = 70
MAX_PHOTOS = 10_000  # on the page; past it, the most confident ones are only counted
LABEL_FORMATS = ("table", "csv", "json", "html")


def thumbnails(source: Path, names: Collection[str], threads: int) -> dict[str, str]:
    """A data URL for each named image under `source`. One that cannot be read is left out."""
    photos = {shown_name(photo.name): photo for photo in list_photos(source, Counter())}
    files = {name: photo for name, photo in photos.items() if name in names}
    with ThreadPoolExecutor(threads) as pool:  # Pillow releases the GIL
        urls = pool.map(_data_url, files.values())
        return {name: url for name, url in zip(files, urls, strict=True) if url}


def _data_url(file: ImageFile) -> str | None:
    from zsl.features.decoding import BrokenImageError, decode

    try:
        image = decode(file.read(), SIDE)
    except (BrokenImageError, OSError):
        return None
    image.thumbnail((SIDE, SIDE))
    image.info.clear()  # a page may be passed on, so it carries none of the photo's metadata
    content = io.BytesIO()
    image.save(content, "JPEG", quality=QUALITY, optimize=True)
    return "data:image/jpeg;base64," + b64encode(content.getvalue()).decode()


class Photo(NamedTuple):
    """An image with its two best labels."""

    name: str
    best: Label
    runner_up: Label | None


@dataclass
class Group:
    """A section of the page."""

    title: str
    note: str
    count: int = 0
    doubtful: int = 0  # of a class's count, those that the section of doubtful photos takes
    photos: list[Photo] = field(default_factory=list)  # those that are shown here


def contact_sheet(labelling: Labels, source: Path | None, threads: int) -> str:
    """The page as one HTML file. Without `source`, the photos' location, it has names only."""
    photos = []
    for name, labels in zip(labelling.images, labelling.ranked, strict=True):
        photos.append(Photo(name, labels[0], labels[1] if len(labels) > 1 else None))
    photos.sort(key=_certainty)
    shown = {photo.name for photo in photos[:MAX_PHOTOS]}
    to_check, classes = _groups(photos, labelling)
    return render(
        "labels.html",
        total=len(photos),
        limit=MAX_PHOTOS,
        warnings=labelling.doubts(),
        to_check=[group for group in to_check if group.count],
        classes=[group for group in classes if group.count],
        unused=[group for group in classes if not group.count],
        thumbnails=thumbnails(source, shown, threads) if source else {},
    )


def render(template: str, **values: object) -> str:
    """Fill one of this package's templates. Every value is escaped."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader("pipeline.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template(template).render(values)


def _certainty(photo: Photo) -> float:
    """The confidence or, from a model that gives none, the lead over the runner-up."""
    if photo.best.confidence is not None:
        return photo.best.confidence
    return photo.best.score - photo.runner_up.score if photo.runner_up else 0


def _groups(photos: list[Photo], labelling: Labels) -> tuple[list[Group], list[Group]]:
    """The unlabelled and the doubtful group, and a group per class, the largest first."""
    threshold = labelling.min_confidence
    unlabelled = Group("Unlabelled", f"Confidence below {threshold:g}. Each shows its best guess.")
    doubtful = Group("Doubtful", f"Labelled, with a confidence below {DOUBTFUL:g}.")
    classes = {
        entry.id: Group(entry.synonyms[0], labelling.notes.get(entry.id, ""))
        for entry in labelling.classes
    }
    for position, photo in enumerate(photos):
        group = classes[photo.best.id]
        if is_below(photo.best, threshold):
            group = unlabelled
        elif is_below(photo.best, DOUBTFUL):
            group.count += 1
            group.doubtful += 1
            group = doubtful
        group.count += 1
        if position < MAX_PHOTOS:
            group.photos.append(photo)
    return [unlabelled, doubtful], sorted(classes.values(), key=lambda group: -group.count)


def labels_text(labels: Labels, format: str, photos: Path | None, threads: int) -> str:
    """The labels in one of `LABEL_FORMATS`. A contact sheet reads its thumbnails from `photos`."""
    if format == "html":
        return contact_sheet(labels, photos, threads)
    if format == "json":
        return json.dumps(labels.to_json(), indent=1) + "\n"
    if format == "csv":
        return csv_text([labels.columns, *labels.table()])
    return _as_table(labels)


def _as_table(labelling: Labels) -> str:
    rows = []
    for image, labels in zip(labelling.images, labelling.labels, strict=True):
        cells = [image] + [_table_cell(label) for label in labels]
        rows.append([printable(cell) for cell in cells])
    width = max((len(row) for row in rows), default=0)
    return format_table([row + [""] * (width - len(row)) for row in rows]) + "\n"


def _table_cell(label: Label) -> str:
    cell = f"{label.name or '(unlabelled)'} {label.score:.3f}"
    if label.confidence is not None:
        cell += f" ({label.confidence:.0%})"
    return cell


def label_format(asked: str | None, as_json: bool, out: Path | None) -> str:
    """The format that --format, --json and the suffix of --out come to."""
    if asked:
        asked = one_of(asked, LABEL_FORMATS, "format")
        if as_json and asked != "json":
            raise InputError(f"give `json` or `format` {asked}, not both")
        return asked
    if as_json:
        return "json"
    suffix = out.suffix.lower().lstrip(".") if out else ""
    if suffix in ("", "txt"):
        return "table"
    if suffix not in LABEL_FORMATS:
        raise InputError(f"name a .csv, .json, .html or .txt file, or give a `format` for {out}")
    return suffix
