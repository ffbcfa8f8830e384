import json
import random
from pathlib import Path

import pytest

from pipeline.classes.class_list import parse_class_list
from pipeline.classes.formats import documents
from pipeline.classes.labels import LabelMatcher
from pipeline.errors import InputError

NUMBERED = {"0": "fox", "1": "sea eagle"}
NAMED = {"fox": "fox", "sea eagle": "sea eagle"}
OBJECTS = '[{"id": 0, "name": "fox", "supercategory": "x"}, {"id": 1, "name": "sea eagle"}]'


def parse(text, class_format="auto"):
    Path("classes").write_bytes(text.encode())
    return parse_class_list(Path("classes"), class_format)


def names(text, class_format="auto"):
    return {entry.id: ", ".join(entry.synonyms) for entry in parse(text, class_format).classes}


@pytest.mark.parametrize(
    "text",
    [
        "0 fox\n1 sea eagle\n",
        "     0\tfox\n     1\tsea+eagle\n",
        "0: fox\n1: sea eagle\n",
        "0. fox\n1. sea eagle\n",
        '\ufeff"0","fox"\r\n\r\n"1","sea eagle"\r\n',
        "fox 0\nsea eagle 1\n",
        "/f/fox 0\n/s/sea_eagle 1\n",
        "label,label_name\n0,fox\n1,sea eagle\n",
        "index,mid,display_name\n0,/m/01,fox\n1,/m/02,sea eagle\n",
        "path: ../zoo\nnames:\n  0: fox\n  1: sea eagle  # a bird\n",
        "nc: 2\nnames: ['fox', 'sea eagle']\n",
        "names:\n- fox\n- sea eagle\n",
        "{0: 'fox',\n 1: \"sea eagle\"}",
        '{"1": "sea eagle", "0": "fox"}',
        '{"fox": 0, "sea eagle": 1}',
        '{"architectures": ["ViT"], "id2label": {"0": "fox", "1": "sea eagle"}}',
        '{"features": {"label": {"names": ["fox", "sea eagle"]}}}',
        '{"id": 0, "name": "fox"}\n{"id": 1, "name": "sea eagle"}\n',
        '[["fox", 0], ["sea eagle", 1]]',
        '[{"label": 0, "name": "fox"}, {"label": 1, "name": "sea eagle"}]',
        OBJECTS,
        f'{{"images": [{{"id": 5}}], "categories": {OBJECTS}}}',
        "item {\n id: 0\n name: 'fox'\n keypoints { id: 7 }\n}\n"
        'item { name: "/m/02" id: 1 display_name: "sea eagle" }',
    ],
)
def test_numbered_lists(text):
    assert list(names(text).items()) == list(NUMBERED.items())
    assert parse(text).doubts == ()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('["fox", "sea eagle"]', NAMED),
        ("# zoo\nCLASSES = (\n 'fox',\n 'sea eagle',\n)", NAMED),
        ("1 SeaEagle\n2 YoYo\n3 Fox\n", {"1": "Sea Eagle", "2": "Yo Yo", "3": "Fox"}),
        ("SeaEagle\nRedFox\niPod", {"SeaEagle": "Sea Eagle", "RedFox": "Red Fox", "iPod": "iPod"}),
        ("/a/abbey\n/i/inn/indoor\n", {"/a/abbey": "abbey", "/i/inn/indoor": "inn (indoor)"}),
        ('/m/01,Fox\n/m/0z,"Tern, sea swallow"', {"/m/01": "Fox", "/m/0z": "Tern, sea swallow"}),
        ("Fox,/m/01\n", {"/m/01": "Fox"}),
        ("tench n01440764\n", {"n01440764": "tench"}),
        ("0 fox\n", {"0": "fox"}),
        ("LabelName,DisplayName\n/m/01,Fox\n", {"/m/01": "Fox"}),
        ("001.ak47\n002.flag\n", {"001.ak47": "ak47", "002.flag": "flag"}),
        ("1 001.Auk\n2 002.Tern\n", {"001.Auk": "Auk", "002.Tern": "Tern"}),
        ("c000 Sitting\nc001 Eating\n", {"c000": "Sitting", "c001": "Eating"}),
        ("pug_1 2 2 1\npug_2 2 2 1\nBengal_1 1 1 1\n", {"1": "Bengal", "2": "pug"}),
        ('{"0": ["n01440764", "tench"]}', {"n01440764": "tench"}),
        ("n01440764 449 tench\n", {"n01440764": "tench"}),
        ("n02085620-Chihuahua\n", {"n02085620": "Chihuahua"}),
        ("names: [no, on, 007]", {"0": "no", "1": "on", "2": "007"}),
        ("0 747\n1 7 Up\n2 35mm camera\n", {"0": "747", "1": "7 Up", "2": "35mm camera"}),
        ('[{"id": 3, "name": "Lutra", "common_name": "otter"}]', {"3": "Lutra, otter"}),
        (
            '[{"id": 3, "name": "can", "synset": "can.n.01", "synonyms": ["tin"]}]',
            {"3": "can, tin"},
        ),
    ],
)
def test_published_shapes(text, expected):
    assert names(text) == expected


@pytest.mark.parametrize(
    "lines",
    [
        ["747", "35mm camera", "7 Up", "iPod", "McIntosh"],
        ["iPod", "McIntosh", "iPhone"],
        ["0.5 litre can", "1.5 litre bottle"],
        ["Acura RL Sedan 2012", "Audi S4 Sedan 2012", "Audi 100 Wagon 1994"],
        ["707-320", "727-200", "A300B4", "Cessna 172"],
        ["[background]", "(none)", "item"],
    ],
)
def test_real_numbers_and_capitals_stay(lines):
    assert names("\n".join(lines)) == {line: line for line in lines}


@pytest.mark.parametrize(
    ("text", "other", "expected"),
    [
        ("3 wood\n7 iron", "id-name", {"3": "wood", "7": "iron"}),
        ("1 euro\n2 euro", "id-name", {"1": "euro", "2": "euro"}),
        ("Boeing 747\nCessna 172", "name-id", {"747": "Boeing", "172": "Cessna"}),
        (
            "PowerBook\nsea eagle",
            "camel-case",
            {"PowerBook": "Power Book", "sea eagle": "sea eagle"},
        ),
    ],
)
def test_an_ambiguous_list_is_kept_as_written_and_names_the_flag(text, other, expected):
    assert list(names(text).values()) == text.splitlines()
    assert f"`class_format` {other}" in parse(text).doubts[0]
    assert parse(text, "plain").doubts == ()
    assert names(text, other) == expected


def test_camel_case_can_be_kept():
    assert names("0 FedEx\n1 PayPal", "as-written") == {"0": "FedEx", "1": "PayPal"}


def test_only_the_categories_of_a_large_file_are_parsed(monkeypatch):
    monkeypatch.setattr(documents, "MAX_JSON_BYTES", 300)
    for padding in range(550, 620, 7):  # so that the key also lies across two blocks
        text = f'{{"info": "{"x" * padding}", "categories": {OBJECTS}, "annotations": []}}'
        assert names(text) == NUMBERED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0 fox\n1 gull\ntern\n", "line 3: expected a line like '0 otter'.*`class_format` plain"),
        ("0 fox\n1 gull\n1 tern\n", "line 3: the class '1' is already on line 2"),
        ("0,fox,mammal\n1,gull,bird\n", "line 1: a table needs a header"),
        ('{"0": "fox", "0": "gull"}', "the key '0' occurs twice"),
        ("names:\n  0: fox\n  0: gull\n", "the key '0' occurs twice"),
        ("{0: 'fox', 0: 'gull'}", "occurs twice"),
        ("nc: 3\nnames: [fox, gull]", "'nc: 3', but names 2"),
        ("a: b\nnames: [fox,\n  }", "line 3: not valid YAML"),
        ("['fox', open('x')]", "line 1: the list may hold only"),
        ('["fox\\ud800"]', "entry 1: .* half of a character"),
        ('["fox", 0.5]', "entry 2: expected a name"),
        ('{"model": "vit", "size": 3}', "holds no list of classes"),
        ("item {\n id: 1\n name: 'fox\n}", "line 3: expected item"),
    ],
)
def test_bad_lists_name_the_place(text, cause):
    with pytest.raises(InputError, match=f"^classes.*{cause}"):
        parse(text)


def test_labels_match_ids_and_names():
    matcher = LabelMatcher(parse("1,SeaEagle\n2,RedFox\n7,Gull").classes)
    for label in ("1", "001", "SeaEagle", "sea_eagle", "01_sea-eagle"):
        assert matcher.ids_for(label) == ["1"]
    assert matcher.ids_for("7 Up") == []


def test_any_names_survive_any_numbered_format():
    pool = [
        "747",
        "7 Up",
        "35mm camera",
        "iPod",
        "McIntosh",
        "café",
        "no",
        "Apollo 11",
        "cat's eye",
    ]
    generator = random.Random(0)
    for _ in range(10):
        chosen = ["sea eagle", *generator.sample(pool, generator.randint(2, len(pool)))]
        generator.shuffle(chosen)
        numbered = dict(enumerate(chosen, start=generator.randint(0, 1)))
        texts = [json.dumps(numbered), repr(numbered), f"names: {json.dumps(numbered)}"]
        texts.append(json.dumps({name: number for number, name in numbered.items()}))
        for line in (
            "{0} {1}",
            "{0}\t{1}",
            "{0},{1}",
            "{0}: {1}",
            "{0}. {1}",
            "{1} {0}",
            "{1},{0}",
        ):
            texts.append("\n".join(line.format(*pair) for pair in numbered.items()))
        for text in texts:
            assert names(text) == {str(number): name for number, name in numbered.items()}, text
