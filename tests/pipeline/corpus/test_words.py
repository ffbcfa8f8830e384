import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.classes import imagenet
from pipeline.corpus.words import joined, split_words, tag_words, title_words


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Amur Tiger chilling in the water", ["amur", "tiger", "chilling", "water"]),
        ("ＴＩＧＥＲ Straße ﬁsh", ["tiger", "strasse", "fish"]),
        ("cafe\u0301 Café", ["café", "café"]),
        ("हिन्दी 東京タワー Москва ภาษาไทย", ["हिन्दी", "東京タワー", "москва", "ภาษาไทย"]),
        ("black_and-white/photo", ["black", "white", "photo"]),
        ("love❤️cats 1️⃣", ["love", "cats"]),
        ("computer fire bill can mine down", ["computer", "fire", "bill", "can", "mine", "down"]),
        ("2011 ٢٠١١ 50mm p51 dc3 Boeing747", ["50mm", "p51", "dc3", "boeing747"]),
        ("IMG_2628.JPG _DSC3104 dscf0038 P3300061 _MG_1234 IMG 2572 falls", ["falls"]),
        ("see https://example.org/cat?dog=1 www.example.io/fox", ["see"]),
        ("by jo.doe@example.org, example.com", []),
        ("wwwexamplecom httpwwwexampleorg jodoegmailcom copyrightwwwexamplecom", []),
        (
            "sitcom awww landscape telecom st.louis",
            ["sitcom", "awww", "landscape", "telecom", "st", "louis"],
        ),
        ("sky geo:lat=51.5 vision:outdoor=099 note:blue", ["sky", "note", "blue"]),
        ("x" * 101, []),
    ],
)
def test_title_words(text, words):
    assert title_words(text) == words


def test_a_machine_tag_goes_with_all_of_its_value():
    assert tag_words("taxonomy:binomial=Pagophila eburnea") == []
    assert tag_words("Ivory Gull") == ["ivory", "gull"]


def test_joined_is_how_flickr_spells_a_tag():
    assert joined("Bird-of Paradise") == "birdofparadise"


def test_no_word_that_names_an_imagenet_class_is_lost():
    names = set()
    for lemmas in imagenet.lemmas().values():
        names.update(lemmas.lower().split(", "))
    lost = {name for name in names if name.isalpha() and title_words(name) != [name]}
    assert lost == {"a", "or", "www"}  # abbreviations whose classes have other names


@given(st.text())
def test_photos_and_class_names_agree_on_every_word(text):
    for word in title_words(text):
        assert split_words(word) == [word]
