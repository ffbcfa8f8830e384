"""The WordNet 3.0 lemmas and definitions of ImageNet's synsets. data/README.md has their source."""

import gzip
import re
from functools import cache
from pathlib import Path

WORDNET_ID = re.compile(r"n\d{8}")
NAMED_SENSE = re.compile(r"(?P<lemma>\S+)\.(?P<part>[nvasr])\.(?P<rank>\d\d?)")  # as in bat.n.01
OFFSET_FIRST = re.compile(r"(\d{8})[-_.]?n")  # as in 01440764-n


@cache
def _synsets() -> list[list[str]]:
    """For each synset: its id, the sets that hold it, its lemmas and its definition."""
    packed = Path(__file__).with_name("data").joinpath("imagenet.tsv.gz").read_bytes()
    return [line.split("\t") for line in gzip.decompress(packed).decode().splitlines()]


def _ids_in(subset: str) -> list[str]:
    return [synset for synset, subsets, _, _ in _synsets() if subset in subsets.split()]


@cache
def lemmas() -> dict[str, str]:
    """By id, each synset's synonyms, separated by commas."""
    return {synset: text for synset, _, text, _ in _synsets()}


@cache
def definitions() -> dict[str, str]:
    """By id, each synset's definition."""
    return {synset: text for synset, _, _, text in _synsets()}


def ilsvrc_ids() -> list[str]:
    """The 1,000 ILSVRC classes, in the order of a classifier's rows."""
    return _ids_in("1k")


def imagenet_ids() -> list[str]:
    """The 21,841 classes of the full ImageNet."""
    return _ids_in("22k")


def trained_on(backbone: str) -> set[str]:
    """The classes that a backbone's tag, such as `in21k_ft_in1k`, says it has seen."""
    synsets: set[str] = set()
    for thousands in re.findall(r"in(\d+)k", backbone):
        synsets.update(_ids_in(f"{thousands}k") if thousands in ("1", "12") else imagenet_ids())
    return synsets


def stated_sense(text: str) -> str | None:
    """Return the WordNet id or the name such as bat.n.01 that a text is, or else None."""
    text = text.lower()
    if offset := OFFSET_FIRST.fullmatch(text):
        return f"n{offset[1]}"
    return text if WORDNET_ID.fullmatch(text) or NAMED_SENSE.fullmatch(text) else None
