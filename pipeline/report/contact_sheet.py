"""A page of thumbnails, grouped by label, with the doubtful ones first."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pipeline.report.thumbnails import thumbnails
from pipeline.zeroshot.doubts import DOUBTFUL, is_below
from pipeline.zeroshot.labelling import Label, Labelling

MAX_PHOTOS = 10_000  # on the page; past it, the most confident ones are only counted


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


def contact_sheet(labelling: Labelling, source: Path | None, threads: int) -> str:
    """The page as one HTML file. Without `source`, the photos' location, it has names only."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    photos = []
    for name, labels in labelling.images:
        photos.append(Photo(name, labels[0], labels[1] if len(labels) > 1 else None))
    photos.sort(key=_certainty)
    shown = {photo.name for photo in photos[:MAX_PHOTOS]}
    to_check, classes = _groups(photos, labelling)
    templates = Environment(
        loader=PackageLoader("pipeline.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("labels.html").render(
        total=len(photos),
        limit=MAX_PHOTOS,
        warnings=labelling.warnings,
        to_check=[group for group in to_check if group.count],
        classes=[group for group in classes if group.count],
        unused=[group for group in classes if not group.count],
        thumbnails=thumbnails(source, shown, threads) if source else {},
    )


def _certainty(photo: Photo) -> float:
    """The confidence or, from a model that gives none, the lead over the runner-up."""
    if photo.best.confidence is not None:
        return photo.best.confidence
    return photo.best.score - photo.runner_up.score if photo.runner_up else 0


def _groups(photos: list[Photo], labelling: Labelling) -> tuple[list[Group], list[Group]]:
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
