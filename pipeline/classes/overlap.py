"""Unseen classes that the backbone was trained on, which makes them less than unseen."""

from collections.abc import Sequence

from pipeline.classes import imagenet
from pipeline.classes.class_list import ClassEntry
from pipeline.corpus.words import joined

FLATTERING = "so their scores are too high for zero-shot"


def overlap(
    unseen: Sequence[ClassEntry], backbone: str | None, role: str = "unseen"
) -> tuple[str, list[str]]:
    """A notice and its classes. A class without a WordNet id is matched by its names."""
    if not backbone:
        ilsvrc = set(imagenet.ilsvrc_ids())
        message = (
            f"{role} classes in ImageNet-1k, which most backbones were trained on, {FLATTERING}"
        )
        return message, [entry.label for entry in unseen if entry.synset in ilsvrc]
    synsets = imagenet.trained_on(backbone)
    names = {
        joined(name) for each in synsets for name in imagenet.lemmas().get(each, "").split(",")
    }

    def was_seen(entry: ClassEntry) -> bool:
        by_name = not names.isdisjoint(map(joined, entry.synonyms))
        return entry.synset in synsets if entry.synset else by_name

    message = f"{role} classes that {backbone} was trained on, {FLATTERING}"
    return message, [entry.label for entry in filter(was_seen, unseen)]
