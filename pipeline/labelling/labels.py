"""Labelled images, and the signs that their labels should not be trusted."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pipeline.classes.class_list import ClassEntry
from pipeline.results import JSON_VERSION, Result, import_pandas
from zsl.arrays import Floats

COLUMNS = ("image", "rank", "id", "name", "score", "confidence")
IMAGES_SHOWN = 20

DOUBTFUL = 0.5  # below this confidence, a label is more likely wrong than right
# With fewer photos or classes than these, a lopsided result is no surprise.
MIN_PHOTOS_TO_COLLAPSE = 20
MIN_CLASSES_TO_COLLAPSE = 10
MAX_FEW_CLASSES = 5


class Label(NamedTuple):
    """A class that an image may show, and the model's score for it."""

    id: str
    name: str
    score: float
    confidence: float | None = None  # the chance that it is right, from a calibrated model


@dataclass(repr=False, eq=False)
class Labels(Result):
    """Labelled images. `labels[i]` holds those of `images[i]`, best first."""

    images: list[str]
    ranked: list[list[Label]]  # each image's best classes, however unlikely they are
    classes: Sequence[ClassEntry]  # those that the labels were chosen from
    notes: Mapping[str, str]  # how each class was understood, by its id
    top: int
    min_confidence: float = 0
    multi: bool = False  # whether each class was answered on its own
    text: str = ""  # in the format that was asked for

    @cached_property
    def labels(self) -> list[list[Label]]:
        """Each image's top labels. An unlabelled image has one, with an empty id and name."""
        listed = []
        for ranked in self.ranked:
            if is_below(ranked[0], self.min_confidence):
                listed.append([ranked[0]._replace(id="", name="")])
            elif self.multi:
                shown = max(self.top, len(self.kept(ranked)))
                listed.append(
                    [each for each in ranked[:shown] if not is_below(each, self.min_confidence)]
                )
            else:
                listed.append(ranked[: self.top])
        return listed

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of `table`."""
        return (*COLUMNS, "present") if self.multi else COLUMNS

    def kept(self, ranked: Sequence[Label]) -> list[Label]:
        """Those of one image's labels that are sure enough to act on."""
        candidates = ranked if self.multi else ranked[:1]
        return [each for each in candidates if not is_below(each, self.min_confidence or DOUBTFUL)]

    def doubts(self) -> list[str]:
        """What a user should know before trusting these labels."""
        if self.multi:
            return []
        best = [ranked[0] for ranked in self.ranked]
        return _doubt_warnings(best, len(self.classes), self.min_confidence)

    def table(self) -> list[tuple[Any, ...]]:
        """A row for each label."""
        rows = []
        for image, labels in zip(self.images, self.labels, strict=True):
            for rank, label in enumerate(labels, start=1):
                answer = ["yes" if self.kept([label]) else "no"] if self.multi else []
                rows.append((image, rank, *label, *answer))
        return rows

    def to_frame(self) -> Any:
        """A row for each label, with the columns of the command's CSV."""
        return import_pandas().DataFrame(self.table(), columns=self.columns)

    def to_json(self) -> dict[str, Any]:
        """What `tagvec classify --json` prints."""
        images = [
            {"image": image, "labels": [label._asdict() for label in labels]}
            for image, labels in zip(self.images, self.labels, strict=True)
        ]
        classes = [
            {"id": entry.id, "name": entry.synonyms[0], "note": self.notes.get(entry.id)}
            for entry in self.classes
        ]
        return {"format_version": JSON_VERSION, "images": images, "classes": classes}

    def _rows(self) -> list[list[str]]:
        rows = [["image", "label", "confidence"]]
        for image, (best, *_) in zip(self.images[:IMAGES_SHOWN], self.labels, strict=False):
            confidence = "" if best.confidence is None else f"{best.confidence:.0%}"
            rows.append([image, best.name or "(unlabelled)", confidence])
        if len(self.images) > IMAGES_SHOWN:
            rows.append([f"and {len(self.images) - IMAGES_SHOWN:,} more", "", ""])
        return rows


def best_labels(
    classes: Sequence[ClassEntry], scores: Floats, probabilities: Floats | None, top: int
) -> list[Label]:
    """One image's `top` best labels, and at least two, since a contact sheet shows two."""
    labels = []
    for column in np.argsort(-scores, kind="stable")[: max(top, 2)].tolist():
        entry = classes[column]
        score = round(float(scores[column]), 6)
        confidence = None if probabilities is None else round(float(probabilities[column]), 4)
        labels.append(Label(entry.id, entry.synonyms[0], score, confidence))
    return labels


def is_below(label: Label, confidence: float) -> bool:
    """Whether the label has a confidence, and that is less than the given one."""
    return label.confidence is not None and label.confidence < confidence


def _doubt_warnings(best: list[Label], classes: int, min_confidence: float) -> list[str]:
    kept = [label for label in best if not is_below(label, min_confidence)]
    warnings = []
    if len(kept) < len(best):
        warnings.append(
            f"photos left unlabelled, with a confidence below {min_confidence:g}: "
            f"{len(best) - len(kept):,} of {len(best):,}"
        )
    doubtful = sum(is_below(label, DOUBTFUL) for label in best)
    if doubtful > len(best) / 2:
        warnings.append(
            f"photos that fit no class well, with a confidence below {DOUBTFUL:g}: "
            f"{doubtful:,} of {len(best):,}; the list may lack what they show, "
            "or its classes may look too alike"
        )
    collapse = _collapse_warning(kept, classes)
    if collapse:
        warnings.append(collapse)
    return warnings


def _collapse_warning(best: list[Label], classes: int) -> str | None:
    """A warning if a tenth of the classes, and five at most, take over half of the photos."""
    if len(best) < MIN_PHOTOS_TO_COLLAPSE or classes < MIN_CLASSES_TO_COLLAPSE:
        return None
    few = min(classes // 10, len(best) // 10, MAX_FEW_CLASSES)
    commonest = Counter((label.id, label.name) for label in best).most_common(few)
    photos = sum(count for _, count in commonest)
    if photos <= len(best) / 2:
        return None
    listed = ", ".join(f"{name!r} ({count:,})" for (_, name), count in commonest)
    return (
        f"{photos:,} of {len(best):,} labelled photos fall into {len(commonest)} of the "
        f"{classes:,} classes: {listed}; unless that is what they show, do not trust the labels"
    )
