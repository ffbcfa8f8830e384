"""The nouns of the WordNet 3.0 database, where a synset's id is its place in `data.noun`."""

import os
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from pipeline.classes.imagenet import NAMED_SENSE
from pipeline.errors import InputError

VARIABLE = "TAGVEC_WORDNET"
DOWNLOADED = Path("wordnet")
INSTALLED = Path("/usr/share/wordnet")
# Other versions number their synsets differently, so one known synset identifies 3.0.
KNOWN_ID = "n01440764"
KNOWN_LEMMA = "tench"
# The characters that spellings of one name differ in: sea_horse, sea-horse, seahorse.
SEPARATORS = str.maketrans("", "", " _-'.")
HYPERNYM = re.compile(r" @i? (\d{8}) n")
HYPONYM = re.compile(r" ~i? (\d{8}) n")
EXAMPLES = re.compile(r'[;:,]\s*".*')


@dataclass(frozen=True)
class Synset:
    """One meaning: the words for it (lemmas), and the ids of its parents and children."""

    id: str
    lemmas: tuple[str, ...]
    definition: str
    hypernyms: tuple[str, ...]
    hyponyms: tuple[str, ...]
    lexicographer_file: int  # the number of WordNet's broad category, such as 5 for animals
    is_instance: bool  # whether it is one individual, such as a named person or place


class WordNet:
    """Looks up nouns in a folder that holds `data.noun` and `index.noun`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._data = (folder / "data.noun").read_bytes().replace(b"\r\n", b"\n")
        self._synsets: dict[str, Synset] = {}
        self._depths: dict[str, int] = {}
        known = self.get(KNOWN_ID)
        if not known or known.lemmas[0] != KNOWN_LEMMA:
            raise InputError(f"{folder} is not WordNet 3.0, whose ids ImageNet uses")

    def get(self, synset_id: str) -> Synset | None:
        """Return the synset with this id, or None. The id's digits are its offset in bytes."""
        if synset_id in self._synsets:
            return self._synsets[synset_id]
        start = int(synset_id[1:])
        if not self._data.startswith(f"{synset_id[1:]} ".encode(), start):
            return None
        line = self._data[start : self._data.find(b"\n", start)].decode(errors="replace")
        head, _, gloss = line.partition(" | ")
        fields = head.split()
        word_count = int(fields[3], 16)
        words = fields[4 : 4 + 2 * word_count : 2]  # each word is followed by a sense number
        self._synsets[synset_id] = Synset(
            id=synset_id,
            lemmas=tuple(word.replace("_", " ") for word in words),
            definition=EXAMPLES.sub("", gloss).strip(),
            hypernyms=tuple(f"n{number}" for number in HYPERNYM.findall(head)),
            hyponyms=tuple(f"n{number}" for number in HYPONYM.findall(head)),
            lexicographer_file=int(fields[1]),
            is_instance="@i" in fields,
        )
        return self._synsets[synset_id]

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

    def ancestors(self, synset_id: str) -> list[str]:
        """Return the ids of all the synsets above this one, nearest first."""
        return _reachable(synset_id, lambda reached: self[reached].hypernyms)

    def descendants(self, synset_id: str) -> list[str]:
        """Return the ids of all the synsets below this one, nearest first."""
        return _reachable(synset_id, lambda reached: self[reached].hyponyms)

    def lemmas_spelled(self, letters: str) -> list[str]:
        """Return the index's lemmas that are these lower-case letters, apart from separators."""
        return self._lemmas_by_letters.get(letters, "").split()

    def senses_of(self, lemma: str) -> list[str]:
        """Return the ids of the synsets of one of the index's lemmas, the commonest first."""
        return [f"n{number}" for number in re.findall(r"\b\d{8}\b", self._index[lemma])]

    def named(self, name: str) -> Synset | None:
        """Return the synset with a name such as bat.n.01, or None if there is no such noun."""
        match = NAMED_SENSE.fullmatch(name)
        if not match or match["part"] != "n" or match["lemma"] not in self._index:
            return None
        senses = self.senses_of(match["lemma"])
        rank = int(match["rank"])
        return self[senses[rank - 1]] if 0 < rank <= len(senses) else None

    def tag_count(self, lemma: str, rank: int) -> int:
        """Return how often a lemma's sense, counted from 1, occurs in WordNet's tagged texts."""
        return self._tag_counts.get((lemma, rank), 0)

    def share_of_uses(self, word: str, synset_id: str) -> float:
        """Estimate how often a word has this sense, among its uses as any part of speech."""
        lemma = word.lower().replace(" ", "_")
        senses = self.senses_of(lemma) if lemma in self._index else []
        if synset_id not in senses:
            return 1
        return (self.tag_count(lemma, senses.index(synset_id) + 1) + 1) / (self._uses[lemma] + 1)

    @cached_property
    def _uses(self) -> Counter[str]:
        uses: Counter[str] = Counter()
        text = self._optional_text("cntlist.rev")
        for lemma, count in re.findall(r"(?m)^(\S+)%\S+ \d+ (\d+)", text):
            uses[lemma] += int(count)
        return uses

    @cached_property
    def irregular_plurals(self) -> dict[str, list[str]]:
        """By plural, its singulars, all without separators."""
        singulars = {}
        for line in self._optional_text("noun.exc").splitlines():
            words = [word.translate(SEPARATORS) for word in line.split()]
            if words:
                singulars[words[0]] = words[1:]
        return singulars

    @cached_property
    def _tag_counts(self) -> dict[tuple[str, int], int]:
        rows = re.findall(r"^(\S+)%1:\S+ (\d+) (\d+)", self._optional_text("cntlist.rev"), re.M)
        return {(lemma, int(rank)): int(count) for lemma, rank, count in rows}

    @cached_property
    def _lemmas_by_letters(self) -> dict[str, str]:
        # One long text is translated much faster than 117,798 short ones.
        spellings = "\n".join(self._index).translate(SEPARATORS).split("\n")
        lemmas: dict[str, str] = {}
        for letters, lemma in zip(spellings, self._index, strict=True):
            lemmas[letters] = f"{lemmas[letters]} {lemma}" if letters in lemmas else lemma
        return lemmas

    @cached_property
    def _index(self) -> dict[str, str]:
        """By lemma, the rest of its line in `index.noun`."""
        index = {}
        for line in (self._folder / "index.noun").read_text("utf-8", "replace").splitlines():
            lemma, _, entry = line.partition(" ")
            if lemma:  # the licence's lines start with a space
                index[lemma] = entry
        return index

    def _optional_text(self, name: str) -> str:
        path = self._folder / name
        return path.read_text("utf-8", "replace") if path.is_file() else ""


def _reachable(start: str, neighbours: Callable[[str], tuple[str, ...]]) -> list[str]:
    found = [start]
    seen = {start}
    for synset_id in found:  # `found` grows as synsets are met
        for neighbour in neighbours(synset_id):
            if neighbour not in seen:
                seen.add(neighbour)
                found.append(neighbour)
    return found[1:]


def find_wordnet(folder: Path | None) -> Path | None:
    """Return the database's folder: the named one, which must hold it, or else a usual one."""
    named = folder or os.environ.get(VARIABLE)
    roots = [Path(named)] if named else [DOWNLOADED, INSTALLED]
    for root in roots:
        for candidate in (root, root / "dict"):
            if (candidate / "data.noun").is_file():
                return candidate.resolve()
    if named:
        raise InputError(f"{named} holds no data.noun, so it is not WordNet's folder")
    return None


def open_wordnet(folder: Path | None, purpose: str) -> WordNet:
    """Find and open the database. If it is missing, the error gives `purpose` as the reason."""
    found = find_wordnet(folder)
    if found:
        return _opened(found)
    raise InputError(
        f"WordNet 3.0 is needed {purpose}; run `tagvec download wordnet --out {DOWNLOADED}`, "
        "install Debian's wordnet-base, or name its folder with `wordnet`"
    )


@cache
def _opened(folder: Path) -> WordNet:
    return WordNet(folder)
