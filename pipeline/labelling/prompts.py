"""The sentences with which an image-text model is asked about a class."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from embeddings.recipes.image_text import spoken
from pipeline.classes import imagenet
from pipeline.classes.class_list import ClassEntry
from pipeline.classes.senses import Sense
from pipeline.classes.wordnet import WordNet
from zsl.arrays import Floats
from zsl.datasets.npz import read_npz

PHOTO = "a photo of a {}."
MAX_SYNONYMS = 4
# A class must beat these to be present, so that "none of these" holds for any list.
EVERYDAY = (
    "person, group of people, child, dog, cat, bird, fish, insect, reptile, farm animal, "
    "wild animal, flower, tree, plant, fruit, vegetable, meal, dessert, drink, packaged product, "
    "car, train, airplane, boat, bicycle, building, house, street, city, bridge, monument, room, "
    "shop, furniture, tool, machine, electronic device, musical instrument, toy, "
    "piece of clothing, sport, celebration, mountain, forest, field, beach, lake, garden, sky, "
    "winter landscape, night scene, painting, drawing, sign, document, screenshot, pattern, "
    "household object, sea creature, stadium"
)

# Written by benchmarks/classify_speed.py, so that a first use need not encode them.
EVERYDAY_VECTORS = Path(__file__).with_name("everyday.npz")

EncodeTexts = Callable[[Sequence[str]], Floats]


def everyday_prompts() -> list[str]:
    """A prompt for each common subject of photos."""
    return [PHOTO.format(subject) for subject in EVERYDAY.split(", ")]


def ready_everyday_vectors(model: str, revision: str | None) -> Floats | None:
    """The vectors of `everyday_prompts` that come with tagvec, if they are from these weights."""
    saved = read_npz(EVERYDAY_VECTORS, "model", "prompts", "vectors")
    is_same = saved["model"].tolist() == [model, revision]
    return saved["vectors"] if is_same and list(saved["prompts"]) == everyday_prompts() else None


def class_prompts(entry: ClassEntry, parent: str | None) -> list[str]:
    """The prompts to average. A bare name counts twice, since it also suits scenes and verbs."""
    names = [spoken(name) for name in entry.synonyms[:MAX_SYNONYMS]]
    prompts = []
    for name in names:
        with_parent = f"{name}, a type of {spoken(parent)}" if parent else name
        prompts += [name, name, PHOTO.format(name), PHOTO.format(with_parent)]
    if entry.definition:
        prompts += [f"{names[0]}: {entry.definition}"] * len(prompts[::2])
    return prompts


def parent_name(
    entry: ClassEntry, senses: Sequence[Sense], listed: dict[str, ClassEntry], wordnet: WordNet
) -> str | None:
    """The parent that the list gives, or else that of the class's likeliest sense."""
    if entry.parent in listed:
        return listed[entry.parent].synonyms[0]
    if entry.parent and imagenet.WORDNET_ID.fullmatch(entry.parent):
        return wordnet[entry.parent].lemmas[0]
    parent = wordnet.parent(senses[0].synset.id) if senses else None
    return entry.parent or (parent.lemmas[0] if parent else None)


def mean_prompts(prompts: Sequence[Sequence[str]], encode: EncodeTexts) -> Floats:
    """The mean vector of each group of prompts."""
    vectors = encode([text for group in prompts for text in group])
    ends = np.cumsum([len(group) for group in prompts])
    return np.array([group.mean(axis=0) for group in np.split(vectors, ends[:-1])])
