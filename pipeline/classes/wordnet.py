"""The nouns of the WordNet 3.0 database, where a synset's id is its place in `data.noun`."""

import os
import re
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from pipeline.classes import imagenet
from pipeline.errors import InputError

VARIABLE = "TAGVEC_WORDNET"
DOWNLOADED = Path("wordnet")
INSTALLED = Path("/usr/share/wordnet")
LANDMARK = "n01440764", "tench"  # other versions number their synsets differently
PLURALS = (("", ""), ("s", ""), ("es", ""), ("ies", "y"), ("ves", "f"), ("men", "man"))
EXAMPLES = re.compile(r'[;:,]\s*".*')


@dataclass(frozen=True)
class Synset:
    id: str
    lemmas: tuple[str, ...]
    definition: str
    hypernyms: tuple[str, ...]


class WordNet:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._data = (folder / "data.noun").read_bytes().replace(b"\r\n", b"\n")
        self._depths: dict[str, int] = {}
        landmark = self.get(LANDMARK[0])
        if not landmark or landmark.lemmas[0] != LANDMARK[1]:
            raise InputError(f"{folder} is not WordNet 3.0, whose ids ImageNet uses")

    def get(self, synset_id: str) -> Synset | None:
        start = int(synset_id[1:])
        if not self._data.startswith(f"{synset_id[1:]} ".encode(), start):
            return None
        line = self._data[start : self._data.find(b"\n", start)].decode(errors="replace")
        head, _, gloss = line.partition(" | ")
        fields = head.split()
        words = fields[4 : 4 + 2 * int(fields[3], 16) : 2]
        hypernyms = tuple(f"n{number}" for number in re.findall(r" @i? (\d{8}) n", head))
        lemmas = tuple(word.replace("_", " ") for word in words)
        return Synset(synset_id, lemmas, EXAMPLES.sub("", gloss).strip(), hypernyms)

    def __getitem__(self, synset_id: str) -> Synset:
        if synset := self.get(synset_id):
            return synset
        raise InputError(f"{synset_id} is not a noun of WordNet 3.0")

    def parent(self, synset_id: str) -> Synset | None:
        """Of several, the one on the longest path to the root (thesis A.3.3)."""
        deepest = max(self[synset_id].hypernyms, key=self.depth, default=None)
        return self[deepest] if deepest else None

    def depth(self, synset_id: str) -> int:
        if synset_id not in self._depths:
            above = map(self.depth, self[synset_id].hypernyms)
            self._depths[synset_id] = 1 + max(above, default=-1)
        return self._depths[synset_id]

    def senses(self, synonyms: tuple[str, ...]) -> list[Synset]:
        """The synsets that most synonyms name: first those that ImageNet pictures, and within
        each kind the commonest first.
        """
        named = [synset for name in synonyms for synset in self._senses_of(name)]
        best = max(map(named.count, named), default=0)
        tied = [synset for synset in dict.fromkeys(named) if named.count(synset) == best]
        return [self[each] for each in sorted(tied, key=lambda s: s not in imagenet.lemmas())]

    def _senses_of(self, name: str) -> list[str]:
        spelling = "_".join(re.sub(r"\(.*?\)", "", name.lower()).replace("_", " ").split())
        for plural, singular in PLURALS:
            lemma = spelling.removesuffix(plural) + singular
            if spelling.endswith(plural) and (entry := self._index.get(lemma)):
                return [f"n{number}" for number in re.findall(r"\b\d{8}\b", entry)]
        return []

    @cached_property
    def _index(self) -> dict[str, str]:
        lines = (self._folder / "index.noun").read_text("utf-8", "replace").splitlines()
        return {
            lemma: entry for lemma, _, entry in (line.partition(" ") for line in lines) if lemma
        }


def open_wordnet(folder: Path | None, purpose: str) -> WordNet:
    """`purpose` says, if the database is missing, what it was needed for."""
    named = folder or os.environ.get(VARIABLE)
    for root in [Path(named)] if named else [DOWNLOADED, INSTALLED]:
        for candidate in (root, root / "dict"):
            if (candidate / "data.noun").is_file():
                return _opened(candidate.resolve())
    if named:
        raise InputError(f"{named} holds no data.noun, so it is not WordNet's folder")
    raise InputError(
        f"WordNet 3.0 is needed {purpose}; run `tagvec download wordnet --out {DOWNLOADED}`, "
        "install Debian's wordnet-base, or name its folder with --wordnet"
    )


_opened = cache(WordNet)
