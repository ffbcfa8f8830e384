"""The nouns of the WordNet 3.0 database, where a synset's id is its place in `data.noun`."""

import os
import re
from collections import Counter
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from pipeline.classes import imagenet
from pipeline.errors import InputError

VARIABLE = "TAGVEC_WORDNET"
DOWNLOADED = Path("wordnet")
INSTALLED = Path("/usr/share/wordnet")
# Other versions number their synsets differently, so one known synset identifies 3.0.
KNOWN_ID = "n01440764"
KNOWN_LEMMA = "tench"
# Plural endings and their singulars, in the order in which they are tried.
PLURALS = (("", ""), ("s", ""), ("es", ""), ("ies", "y"), ("ves", "f"), ("men", "man"))
EXAMPLES = re.compile(r'[;:,]\s*".*')


@dataclass(frozen=True)
class Synset:
    """One meaning: the words for it (lemmas), and the ids of its parents (hypernyms)."""

    id: str
    lemmas: tuple[str, ...]
    definition: str
    hypernyms: tuple[str, ...]


class WordNet:
    """Looks up nouns in a folder that holds `data.noun` and `index.noun`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._data = (folder / "data.noun").read_bytes().replace(b"\r\n", b"\n")
        self._depths: dict[str, int] = {}
        known = self.get(KNOWN_ID)
        if not known or known.lemmas[0] != KNOWN_LEMMA:
            raise InputError(f"{folder} is not WordNet 3.0, whose ids ImageNet uses")

    def get(self, synset_id: str) -> Synset | None:
        """Return the synset with this id, or None. The id's digits are its offset in bytes."""
        start = int(synset_id[1:])
        if not self._data.startswith(f"{synset_id[1:]} ".encode(), start):
            return None
        line = self._data[start : self._data.find(b"\n", start)].decode(errors="replace")
        head, _, gloss = line.partition(" | ")
        fields = head.split()
        word_count = int(fields[3], 16)
        words = fields[4 : 4 + 2 * word_count : 2]  # each word is followed by a sense number
        hypernyms = tuple(f"n{number}" for number in re.findall(r" @i? (\d{8}) n", head))
        lemmas = tuple(word.replace("_", " ") for word in words)
        return Synset(synset_id, lemmas, EXAMPLES.sub("", gloss).strip(), hypernyms)

    def __getitem__(self, synset_id: str) -> Synset:
        synset = self.get(synset_id)
        if synset is None:
            raise InputError(f"{synset_id} is not a noun of WordNet 3.0")
        return synset

    def parent(self, synset_id: str) -> Synset | None:
        """Return the hypernym that is on the longest path to the root (thesis A.3.3)."""
        deepest = max(self[synset_id].hypernyms, key=self.depth, default=None)
        return self[deepest] if deepest else None

    def depth(self, synset_id: str) -> int:
        """Return the number of links on the longest path to the root."""
        if synset_id not in self._depths:
            parent_depths = [self.depth(parent) for parent in self[synset_id].hypernyms]
            self._depths[synset_id] = 1 + max(parent_depths, default=-1)
        return self._depths[synset_id]

    def senses(self, synonyms: tuple[str, ...]) -> list[Synset]:
        """Return the synsets that the most synonyms name: ImageNet's first, then the commonest."""
        votes: Counter[str] = Counter()
        for name in synonyms:
            votes.update(self._senses_of(name))
        most = max(votes.values(), default=0)
        tied = [synset_id for synset_id, count in votes.items() if count == most]
        tied.sort(key=lambda synset_id: synset_id not in imagenet.lemmas())
        return [self[synset_id] for synset_id in tied]

    def _senses_of(self, name: str) -> list[str]:
        without_brackets = re.sub(r"\(.*?\)", "", name.lower())
        spelling = "_".join(without_brackets.replace("_", " ").split())
        for plural, singular in PLURALS:
            if not spelling.endswith(plural):
                continue
            entry = self._index.get(spelling.removesuffix(plural) + singular)
            if entry:
                return [f"n{number}" for number in re.findall(r"\b\d{8}\b", entry)]
        return []

    @cached_property
    def _index(self) -> dict[str, str]:
        """By lemma, the rest of its line in `index.noun`."""
        index = {}
        for line in (self._folder / "index.noun").read_text("utf-8", "replace").splitlines():
            lemma, _, entry = line.partition(" ")
            if lemma:  # the licence's lines start with a space
                index[lemma] = entry
        return index


def open_wordnet(folder: Path | None, purpose: str) -> WordNet:
    """Find and open the database. If it is missing, the error gives `purpose` as the reason."""
    named = folder or os.environ.get(VARIABLE)
    roots = [Path(named)] if named else [DOWNLOADED, INSTALLED]
    for root in roots:
        for candidate in (root, root / "dict"):
            if (candidate / "data.noun").is_file():
                return _opened(candidate.resolve())
    if named:
        raise InputError(f"{named} holds no data.noun, so it is not WordNet's folder")
    raise InputError(
        f"WordNet 3.0 is needed {purpose}; run `tagvec download wordnet --out {DOWNLOADED}`, "
        "install Debian's wordnet-base, or name its folder with --wordnet"
    )


@cache
def _opened(folder: Path) -> WordNet:
    return WordNet(folder)
