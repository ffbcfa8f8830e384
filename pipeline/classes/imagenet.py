"""The WordNet 3.0 lemmas and definitions of ImageNet's synsets, as timm ships them."""

import re
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

WORDNET_ID = re.compile(r"n\d{8}")
NAMED_SENSE = re.compile(r"(?P<lemma>\S+)\.(?P<part>[nvasr])\.(?P<rank>\d\d?)")  # as in bat.n.01
OFFSET_FIRST = re.compile(r"(\d{8})[-_.]?n")  # as in 01440764-n


@cache
def _table(name: str) -> dict[str, str]:
    # Read in place, since importing timm imports torch, which takes seconds.
    path = Path(str(distribution("timm").locate_file(f"timm/data/_info/{name}.txt")))
    rows = (line.partition("\t") for line in path.read_text("utf-8").splitlines())
    return {synset: text.strip() for synset, _, text in rows}


def lemmas() -> dict[str, str]:
    """By id, each synset's synonyms, separated by commas."""
    return _table("imagenet_synset_to_lemma")


def definitions() -> dict[str, str]:
    """By id, each synset's definition."""
    return _table("imagenet_synset_to_definition")


def ilsvrc_ids() -> list[str]:
    """The 1,000 ILSVRC classes, in the order of a classifier's rows."""
    return list(_table("imagenet_synsets"))


def imagenet_ids() -> list[str]:
    """The 21,841 classes of the full ImageNet."""
    return list(_table("imagenet22k_synsets"))


def trained_on(backbone: str) -> set[str]:
    """The classes that a backbone's tag, such as `in21k_ft_in1k`, says it has seen."""
    synsets: set[str] = set()
    for thousands in re.findall(r"in(\d+)k", backbone):
        if thousands == "1":
            synsets.update(ilsvrc_ids())
        elif thousands == "12":
            synsets.update(_table("imagenet12k_synsets"))
        else:
            synsets.update(imagenet_ids())
    return synsets


def stated_sense(text: str) -> str | None:
    """Return the WordNet id or the name such as bat.n.01 that a text is, or else None."""
    text = text.lower()
    if offset := OFFSET_FIRST.fullmatch(text):
        return f"n{offset[1]}"
    return text if WORDNET_ID.fullmatch(text) or NAMED_SENSE.fullmatch(text) else None
