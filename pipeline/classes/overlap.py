"""Unseen classes that the backbone was trained on, which makes them less than unseen."""

from collections.abc import Sequence

from pipeline.classes import imagenet
from pipeline.classes.class_list import ClassEntry
from pipeline.corpus.words import joined

CONSEQUENCE = "so their scores are too high for zero-shot"


def overlap(
    unseen: Sequence[ClassEntry], backbone: str | None, role: str = "unseen"
) -> tuple[str, list[str]]:
    """Return a warning, and the labels of the classes that the backbone was trained on.

    A class without a WordNet id is matched by its names.
    """
    if not backbone:
        ilsvrc = set(imagenet.ilsvrc_ids())
        message = (
            f"{role} classes in ImageNet-1k, which most backbones were trained on, {CONSEQUENCE}"
        )
        return message, [entry.label for entry in unseen if entry.synset in ilsvrc]

    synsets = imagenet.trained_on(backbone)
    names: set[str] = set()
    for synset in synsets:
        lemmas = imagenet.lemmas().get(synset, "")
        names.update(joined(lemma) for lemma in lemmas.split(","))

    def was_seen(entry: ClassEntry) -> bool:
        if entry.synset:
            return entry.synset in synsets
        return any(joined(synonym) in names for synonym in entry.synonyms)

    message = f"{role} classes that {backbone} was trained on, {CONSEQUENCE}"
    return message, [entry.label for entry in unseen if was_seen(entry)]
