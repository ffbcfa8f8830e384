from pathlib import Path

import pytest

from pipeline.classes import imagenet
from pipeline.classes.class_list import ClassEntry, parse_class_list
from pipeline.errors import InputError

TABLE = [ClassEntry("a", ("tench", "Tinca tinca"), "seen"), ClassEntry("b", ("café",), "unseen")]


def read(text):
    Path("classes").write_bytes(text.encode())
    return parse_class_list(Path("classes")).classes


@pytest.mark.parametrize(
    "text",
    [
        "id\tname\tsplit\na\ttench, Tinca tinca\tseen\nb\tcafé\tunseen\n",
        '\ufeffID,Name,Split\r\na,"tench, Tinca tinca",Seen\r\n,,\r\nb, café ,UNSEEN\r\n',
        "My classes;;\n\nid;class name;split\na;tench, Tinca tinca;train\nb;café;test\n",
        "split,name,synonyms,id,notes\nseen,tench,Tinca tinca,a,x\nunseen,café,,b\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text):
    assert read(text) == TABLE


def test_a_plain_list():
    classes = read(
        '# birds\nivory gull\n\n"bow (weapon, wooden), longbow"\nname\n009.Brewer_Blackbird'
    )
    assert [entry.synonyms for entry in classes] == [
        ("ivory gull",),
        ("bow (weapon, wooden)", "longbow"),
        ("name",),
        ("Brewer_Blackbird",),
    ]
    assert classes[-1].id == "009.Brewer_Blackbird"


def test_a_list_may_have_a_heading():
    assert [entry.id for entry in read("Name\ntench, Tinca tinca\nfox\n")] == [
        "tench, Tinca tinca",
        "fox",
    ]


@pytest.mark.parametrize("text", ["index,category\n0,Fox\n", "label\nFox\n", "1 001.Fox\n"])
def test_other_peoples_layouts(text):
    assert [entry.synonyms for entry in read(text)] == [("Fox",)]


def test_classes_are_keyed_by_id():
    classes = read(
        "n02012849 crane\nn03126707 crane\nn03710637 maillot\nn03710721 maillot, tank suit"
    )
    assert [entry.id for entry in classes] == ["n02012849", "n03126707", "n03710637", "n03710721"]
    assert classes[3].synonyms == ("maillot", "tank suit")


def test_wordnet_ids_bring_their_names():
    assert read("n01440764\n") == [ClassEntry("n01440764", ("tench", "Tinca tinca"))]


def test_wordnet_agrees_with_timms_own_reader():
    from timm.data import ImageNetInfo

    full = ImageNetInfo("imagenet-22k")
    assert imagenet.ilsvrc_ids() == ImageNetInfo("imagenet-1k").label_names()
    assert imagenet.imagenet_ids() == full.label_names()
    entry = f"{imagenet.lemmas()['n02012849']}: {imagenet.definitions()['n02012849']}"
    assert entry == full.label_name_to_description("n02012849", detailed=True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n\n", "lists no classes"),
        (
            "name,split\nfox,seen\nfox,unseen\n",
            r"line 3: the class 'fox' is both seen \(line 2\) and unseen",
        ),
        ("crane\ncrane\ncrane\n", "line 2: the class 'crane' is already on line 1"),
        ("name,split\nfox,maybe\n", "line 2: the split 'maybe'"),
        ("id,beast,split\n1,fox,seen\n", "line 1: .* column 'name'; it has 'id', 'beast'"),
        ("animal,split\nfox,seen\n", "no column 'name'"),
        ("name,split\ntench, Tinca tinca,seen\n", "line 2: 3 cells under a header of 2"),
        ("fox,seen\ngull,unseen\n", "line 1: a table needs a header"),
        (",0\n0,tiger\n1,horse\n", "line 1: expected a line like '0 otter'"),
        ('["tiger",\n"horse"', "line 2: not valid JSON"),
        ("n99999999\n", "line 1: n99999999 is not an ImageNet synset"),
    ],
)
def test_bad_lists_name_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_a_label_maps_colours_are_not_part_of_its_names(tmp_path):
    path = tmp_path / "labelmap.txt"
    path.write_text("# label:color_rgb:parts:actions\notter:128,0,0::\nsea lion:0,128,0::\n")
    assert [entry.synonyms for entry in parse_class_list(path).classes] == [
        ("otter",),
        ("sea lion",),
    ]
