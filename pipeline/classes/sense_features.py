"""What speaks for a sense of a name, apart from the other names in its list."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from pipeline.classes import imagenet
from pipeline.classes.class_list import ClassEntry
from pipeline.classes.spellings import QUALIFIER, Match, match_name
from pipeline.classes.wordnet import SEPARATORS, Synset, WordNet

# WordNet's lexicographer files of things that can be photographed, by number.
PICTURABLE = {5: "animal", 6: "artifact", 8: "body", 13: "food", 17: "object", 20: "plant"}
PERSON = 18
# Words that definitions share whatever they define.
COMMON_WORDS = re.compile(
    r"\b(?:the|and|for|with|that|which|from|any|are|has|having|its|used|usually|various)\b"
)
MAX_SHARED_WORDS = 4


@dataclass(frozen=True)
class Hints:
    """What a list says of a class's meaning, in brackets, a definition or a parent."""

    kinds: set[str]  # the ids of the synsets that the class may be a kind of
    words: set[str]

    @classmethod
    def of(cls, entry: ClassEntry, listed: Mapping[str, ClassEntry], wordnet: WordNet) -> "Hints":
        """Collect the hints of one class. `listed` holds the list's classes, by id."""
        kinds = set()
        names = QUALIFIER.findall(" ".join(entry.synonyms))
        if entry.parent and entry.parent in listed:
            parent = listed[entry.parent]
            if parent.synset:
                kinds.add(parent.synset)
            else:
                names.extend(parent.synonyms)
        elif entry.parent and imagenet.WORDNET_ID.fullmatch(entry.parent):
            kinds.add(entry.parent)
        elif entry.parent:
            names.append(entry.parent)
        for name in names:
            kinds.update(match.synset.id for match in match_name(name, wordnet))
        words = _content_words(" ".join([*names, entry.definition or ""]))
        own_words = _content_words(QUALIFIER.sub(" ", " ".join(entry.synonyms)))
        return cls(kinds, words - own_words)


def sense_features(match: Match, hints: Hints, wordnet: WordNet) -> dict[str, float]:
    """Return the features of one sense of a name. Those that are left out are 0."""
    synset = match.synset
    letters = match.lemma.translate(SEPARATORS)
    spellings = [lemma for lemma in synset.lemmas if lemma.lower().translate(SEPARATORS) == letters]
    features = {
        "log rank": math.log(match.rank),
        "log tag count": math.log1p(wordnet.tag_count(match.lemma, match.rank)),
        "first lemma": synset.lemmas[0] in spellings,
        "only lemma": len(synset.lemmas) == 1,
        "singular": match.is_singular,
        "respaced": match.is_respaced,
        "capitalised": not any(lemma.islower() for lemma in spellings),
        "instance": synset.is_instance,
        "person": synset.lexicographer_file == PERSON,
        "in ImageNet": synset.id in imagenet.lemmas(),
        "above ImageNet": any(_reaches_imagenet(child, wordnet) for child in synset.hyponyms),
    }
    if synset.lexicographer_file in PICTURABLE:
        features["picturable"] = 1
        features[PICTURABLE[synset.lexicographer_file]] = 1
    if hints.kinds:
        lineage = [synset.id, *wordnet.ancestors(synset.id)]
        features["hinted kind"] = not hints.kinds.isdisjoint(lineage)
    if hints.words:
        shared = hints.words & _describing_words(synset, wordnet)
        features["hinted words"] = min(len(shared), MAX_SHARED_WORDS)
    return features


@cache
def _reaches_imagenet(synset_id: str, wordnet: WordNet) -> bool:
    """Whether the synset or one of its descendants is a class of ImageNet."""
    if synset_id in imagenet.lemmas():
        return True
    return any(_reaches_imagenet(child, wordnet) for child in wordnet[synset_id].hyponyms)


def _describing_words(synset: Synset, wordnet: WordNet) -> set[str]:
    texts = [synset.definition, *synset.lemmas]
    for ancestor in wordnet.ancestors(synset.id):
        texts.extend(wordnet[ancestor].lemmas)
    return _content_words(" ".join(texts))


def _content_words(text: str) -> set[str]:
    words = re.findall(r"[a-z]{3,}", COMMON_WORDS.sub(" ", text.lower()))
    return {word.removesuffix("s") for word in words}
