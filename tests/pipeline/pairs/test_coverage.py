"""`tagvec coverage`, against users who were counted by hand."""

from pathlib import Path

import pytest

from tests.support import write_jsonl

# How many users posted a photo with these tags.
PHOTOS = [
    (9, ["tiger", "zoo"]),
    (7, ["ivory", "piano"]),
    (8, ["gull", "sea"]),
    (2, ["ivory", "gull"]),
    (4, ["snowleopard", "zoo"]),
    (1, ["snow", "leopard"]),
    (3, ["cougar", "zoo"]),
    (5, ["puma", "zoo"]),
    (6, ["bird", "paradise"]),
    (3, ["great", "white", "shark"]),
    (4, ["white", "shark"]),
]
CLASSES = (
    "Tiger\nivory gull\nsnow leopard\ncougar, puma\nbird of paradise\ngreat white shark\n"
    "sea tiger\nokapi\nokapi zoo\n"
)


@pytest.fixture
def corpus(tagvec):
    records = []
    for group, (users, tags) in enumerate(PHOTOS):
        for user in range(users):
            for copy in range(3):
                owner = f"{group}-{user}"
                records.append({"id": f"{owner}-{copy}", "owner": owner, "tags": tags})
    write_jsonl(Path("photos.jsonl"), records)
    Path("classes.txt").write_text(CLASSES)
    tagvec("import photos.jsonl --out corpus")


def test_classes_are_listed_weakest_first_with_the_users_of_their_names(tagvec, corpus):
    tagvec("pairs corpus --min-users 1 --out pairs")
    found = tagvec("coverage classes.txt --pairs pairs --json").json()
    assert found["format_version"] == 1
    assert [(row["name"], row["users"]) for row in found["classes"]] == [
        ("sea tiger", 0),
        ("okapi", 0),
        ("okapi zoo", 0),
        ("ivory gull", 2),
        ("great white shark", 3),
        ("snow leopard", 4),
        ("cougar", 5),
        ("bird of paradise", 6),
        ("Tiger", 9),
    ]
    assert found["classes"][5]["synonyms"] == [
        {"name": "snow leopard", "users": 4, "as_tag": 4, "as_words": 1}
    ]
    printed = tagvec("coverage classes.txt --pairs pairs")
    assert printed.out.splitlines()[7].split() == ["5", "cougar", "puma"]
    assert "with no user: 3" in printed.err


def test_counts_per_photo_never_give_a_name_more_users_than_its_words(tagvec, corpus):
    tagvec("pairs corpus --min-users 2 --no-user-filter --out pairs")
    printed = tagvec("coverage classes.txt --pairs pairs --json")
    users = {row["name"]: row["users"] for row in printed.json()["classes"]}
    assert users["bird of paradise"] == 6
    assert "not counted once per user" in printed.err
    assert "under 2 users" in printed.err


def test_another_folder_is_refused(tagvec, corpus):
    assert "is a corpus folder" in tagvec.error("coverage classes.txt --pairs corpus")
