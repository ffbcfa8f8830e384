"""Signs that labels should not be trusted, in one image or over a whole folder."""

from collections import Counter

from pipeline.zeroshot.labelling import Label, LabelledImages

DOUBTFUL = 0.5  # below this confidence, a label is more likely wrong than right
# With fewer photos or classes than these, a lopsided result is no surprise.
MIN_PHOTOS_TO_COLLAPSE = 20
MIN_CLASSES_TO_COLLAPSE = 10
MAX_FEW_CLASSES = 5


def is_below(label: Label, confidence: float) -> bool:
    """Whether the label has a confidence, and that is less than the given one."""
    return label.confidence is not None and label.confidence < confidence


def doubt_warnings(images: LabelledImages, classes: int, min_confidence: float) -> list[str]:
    """What a user should know about these labels, which were chosen from `classes` classes."""
    best = [labels[0] for _, labels in images]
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
