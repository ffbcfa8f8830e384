"""Finding the WordNet synsets that a name may mean, however a data set spells it."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pipeline.classes.wordnet import SEPARATORS, Synset, WordNet

QUALIFIER = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
LATIN_NAME = re.compile(r"[A-Z][a-z]+(?: [a-z-]+){1,2}")
WORD_BREAK = re.compile(r"[\s_\-\u2010-\u2015]+")
APOSTROPHE = re.compile("['`\u2018\u2019]")
PLURALS = (("s", ""), ("es", ""), ("ies", "y"), ("ves", "f"), ("ves", "fe"), ("men", "man"))
# British spellings within a word, and the American ones that WordNet prefers.
AMERICAN = (
    (re.compile(r"(?<=\w{3})our"), "or"),
    (re.compile(r"(?<=\w{2}[bt])re(?=s?\b)"), "er"),
    (re.compile(r"(?<=\w{3}[iy])s(?=e|ation|ing)"), "z"),
    (re.compile(r"(?<=\w{3}e)ll(?=er|ing|ed)"), "l"),
    (re.compile(r"\bgrey\b"), "gray"),
    (re.compile(r"\bmould"), "mold"),
    (re.compile(r"plough"), "plow"),
    (re.compile(r"\btyre"), "tire"),
    (re.compile(r"\baero(?=plane)"), "air"),
    (re.compile(r"\baluminium"), "aluminum"),
)
# In a shorter name, one letter more or less often makes another word.
MIN_LETTERS_TO_CORRECT = 8
MAX_LEMMA_LETTERS = 80  # no lemma is longer
MAX_LEMMA_WORDS = 9


@dataclass(frozen=True)
class Match:
    """A synset that a name may mean, and how the name was found."""

    synset: Synset
    lemma: str  # as the index has it: in lower case, with underscores
    rank: int  # among the lemma's senses, from 1
    is_singular: bool = False  # whether the lemma is the singular of the name
    is_respaced: bool = False  # whether the lemma has another number of words than the name
    is_corrected: bool = False  # whether a letter of the name was added or removed


def match_synonyms(synonyms: Sequence[str], wordnet: WordNet) -> list[Match]:
    """Return the synsets that the most synonyms name, correcting a letter if none is found."""
    matches = _most_named(match_name(name, wordnet) for name in synonyms)
    return matches or _most_named(_match_misspelled(name, wordnet) for name in synonyms)


def match_ending(synonyms: Sequence[str], wordnet: WordNet) -> list[Match]:
    """Return the synsets of a name's longest known ending, such as orchid for moon orchid."""
    for name in synonyms:
        words = words_of(name)
        for start in range(max(1, len(words) - MAX_LEMMA_WORDS), len(words)):
            ending = " ".join(words[start:])
            # WordNet has entries for letters and numbers, but "model 3" is no kind of 3.
            if len(ending) < 3 or ending.isdigit():
                continue
            matches = match_name(ending, wordnet)
            if matches:
                return matches
    return []


def names_in_brackets(synonyms: Sequence[str], wordnet: WordNet) -> list[str]:
    """Return what a species is also called, as in "Parus major (Great Tit)" or the reverse."""
    names = []
    for name in synonyms:
        outside = QUALIFIER.sub("", name).strip().replace("_", " ")
        for inside in QUALIFIER.findall(name):
            if not LATIN_NAME.fullmatch(outside) and not LATIN_NAME.fullmatch(inside):
                continue
            # In "Moon orchid (plant)", the brackets hold a kind and not a name.
            if len(words_of(inside)) > 1 or not match_ending([outside], wordnet):
                names.append(inside)
    return names


def match_name(name: str, wordnet: WordNet) -> list[Match]:
    """Return the synsets of a name and of its singular."""
    words = words_of(name)
    for spelling in (words, _american(words), _possessive(words), _other_article(words)):
        letters = "".join(spelling).translate(SEPARATORS)
        found: dict[str, Match] = {}
        for form in (letters, *_singulars(letters, wordnet)):
            lemmas = wordnet.lemmas_spelled(form)
            lemmas.sort(key=lambda lemma: len(words_of(lemma)) != len(words))
            for lemma in lemmas:
                is_respaced = len(words_of(lemma)) != len(words)
                for rank, synset_id in enumerate(wordnet.senses_of(lemma), start=1):
                    match = Match(wordnet[synset_id], lemma, rank, form != letters, is_respaced)
                    found.setdefault(synset_id, match)
        if found:
            return list(found.values())
    return []


def words_of(name: str) -> list[str]:
    """Return a name's words in lower case, without accents, apostrophes or bracketed parts."""
    decomposed = unicodedata.normalize("NFKD", QUALIFIER.sub(" ", name).casefold())
    plain = "".join(letter for letter in decomposed if not unicodedata.combining(letter))
    return [word for word in WORD_BREAK.split(APOSTROPHE.sub("", plain)) if word]


def _most_named(matches_by_synonym: Iterable[list[Match]]) -> list[Match]:
    votes: Counter[str] = Counter()
    first_matches: dict[str, Match] = {}
    for matches in matches_by_synonym:
        votes.update({match.synset.id for match in matches})
        for match in matches:
            first_matches.setdefault(match.synset.id, match)
    most = max(votes.values(), default=0)
    return [match for match in first_matches.values() if votes[match.synset.id] == most]


def _singulars(letters: str, wordnet: WordNet) -> list[str]:
    singulars = list(wordnet.irregular_plurals.get(letters, []))
    if letters.endswith("ss"):
        return singulars
    for plural, singular in PLURALS:
        stem = letters.removesuffix(plural)
        if plural == "es" and not stem.endswith(("s", "x", "z", "ch", "sh", "o")):
            continue  # planes are not plans
        if stem != letters and len(stem + singular) > 1:
            singulars.append(stem + singular)
    return singulars


def _american(words: list[str]) -> list[str]:
    text = " ".join(words)
    for british, american in AMERICAN:
        text = british.sub(american, text)
    return text.split()


def _possessive(words: list[str]) -> list[str]:
    """Folder names often drop a possessive, as in Brewer_Blackbird."""
    if len(words) < 2:
        return words
    return [f"{words[0]}s", *words[1:]]


def _other_article(words: list[str]) -> list[str]:
    """Love-in-a-mist is also called love in the mist."""
    return [{"a": "the", "the": "a"}.get(word, word) for word in words]


def _match_misspelled(name: str, wordnet: WordNet) -> list[Match]:
    """Return the synsets of a long name in which one letter is doubled or dropped."""
    letters = "".join(words_of(name)).translate(SEPARATORS)
    if not MIN_LETTERS_TO_CORRECT <= len(letters) <= MAX_LEMMA_LETTERS:
        return []
    corrections = []
    for place in range(1, len(letters) + 1):
        before, after = letters[:place], letters[place:]
        if after.startswith(before[-1]):
            corrections.append(before + after[1:])
        corrections.extend(before + letter + after for letter in string.ascii_lowercase)
    matches = []
    for correction in corrections:
        for lemma in wordnet.lemmas_spelled(correction):
            for rank, synset_id in enumerate(wordnet.senses_of(lemma), start=1):
                matches.append(Match(wordnet[synset_id], lemma, rank, is_corrected=True))
    return matches
