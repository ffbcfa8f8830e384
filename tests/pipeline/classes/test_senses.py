import csv
from dataclasses import replace
from pathlib import Path

import pytest

from pipeline.classes.class_list import ClassEntry, class_from_name
from pipeline.classes.descriptions import AMBIGUOUS, ClassDescriber
from pipeline.classes.hierarchy import synsets_of
from pipeline.classes.senses import broader_senses, is_doubtful, rank_senses
from pipeline.classes.wordnet import open_wordnet

BIRD = "n02012849"
MACHINE = "n03126707"
BIRDS = ("heron", "stork", "egret", "flamingo", "ibis", "spoonbill")
MACHINES = ("hoist", "winch", "derrick", "forklift", "bulldozer", "elevator")


@pytest.fixture
def database(wordnet_folder):
    return open_wordnet(wordnet_folder, "for the tests")


def entries(*names):
    return [class_from_name(name, name) for name in names]


@pytest.mark.parametrize(
    ("name", "lemma"),
    [
        ("colt's foot", "coltsfoot"),
        ("love in the mist", "love-in-a-mist"),
        ("globe-flower", "globeflower"),
        ("Black_footed_Albatross", "black-footed albatross"),
        ("Cooper_Hawk", "Cooper's hawk"),
        ("Cooper\u2019s hawk", "Cooper's hawk"),
        ("headphones", "headphone"),
        ("geese", "goose"),
        ("pocket knives", "pocketknife"),
        ("Crème brûlée", "creme brulee"),
        ("vapour lock", "vapor lock"),
        ("water lilly", "water lily"),
        ("dragonfl", "dragonfly"),
        ("rhinceros", "rhinoceros"),
    ],
)
def test_names_match_as_data_sets_spell_them(database, name, lemma):
    [senses] = rank_senses(entries(name), database)
    assert lemma in senses[0].synset.lemmas


def test_only_a_long_unknown_name_is_corrected_and_it_is_doubtful(database):
    misspelled, exact, short = rank_senses(entries("water lilly", "water lily", "zebbra"), database)
    assert is_doubtful(misspelled)
    assert not is_doubtful(exact)
    assert not short


@pytest.mark.parametrize(("others", "expected"), [(BIRDS, BIRD), (MACHINES, MACHINE)])
def test_the_rest_of_the_list_decides_in_any_order(database, others, expected):
    classes = entries("crane", *others)
    senses = rank_senses(classes, database)[0]
    assert senses[0].synset.id == expected
    assert not is_doubtful(senses)
    probabilities = [sense.probability for sense in senses]
    assert probabilities == sorted(probabilities, reverse=True)
    assert sum(probabilities) == pytest.approx(1)
    assert synsets_of(classes[::-1], database)["crane"] == expected


@pytest.mark.parametrize(
    "hint",
    [
        {"synonyms": ("crane (bird)",)},
        {"parent": "birds"},
        {"parent": "n01503061"},
        {"definition": "a tall wading bird of marshes"},
    ],
)
def test_a_hint_outweighs_the_rest_of_the_list(database, hint):
    crane, *others = entries("crane", *MACHINES)
    assert rank_senses([replace(crane, **hint), *others], database)[0][0].synset.id == BIRD


def test_a_given_synset_is_certain(database):
    classes = [ClassEntry("crane", ("crane",), wordnet=MACHINE), *entries(*BIRDS)]
    [sense] = rank_senses(classes, database)[0]
    assert (sense.synset.id, sense.probability) == (MACHINE, 1)


def test_an_unknown_name_has_the_senses_of_its_longest_known_ending(database):
    classes = entries("moon orchid", "tiny water lily", "orchid", "zzyzx", "model 3", "()")
    assert [bool(senses) for senses in rank_senses(classes, database)] == [0, 0, 1, 0, 0, 0]
    broader = broader_senses(classes, database)
    assert [senses[0].synset.lemmas[0] for senses in broader[:2]] == ["orchid", "water lily"]
    assert broader[2:] == [[], [], [], []]
    assert rank_senses([], database) == []


def test_descendants_include_grandchildren_once(database):
    dog, whippet = "n02084071", "n02091134"
    descendants = database.descendants(dog)
    assert whippet in descendants
    assert whippet not in database[dog].hyponyms
    assert len(descendants) == len(set(descendants) - {dog})
    assert database.descendants(whippet) == []


def test_only_doubtful_names_are_warned_of(tagvec, wordnet_folder):
    for names, warned in [(["crane"], ["crane"]), (["crane", *BIRDS], [])]:
        describer = ClassDescriber(entries(*names), True, 0, wordnet_folder)
        describer.texts()
        assert list(describer.notices[AMBIGUOUS]) == warned

    Path("birds.txt").write_text("\n".join(["crane", *BIRDS, "rhinceros"]))
    said = tagvec("resolve birds.txt --out birds.csv").err
    assert "ambiguous" not in said
    assert "rhinceros may be misspelled" in said
    crane = next(csv.DictReader(Path("birds.csv").read_text().splitlines()))
    assert crane["wordnet"] == BIRD
    assert MACHINE in crane["senses"]
