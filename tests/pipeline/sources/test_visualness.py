"""`tagvec visualness`, from a local stand-in for Flickr and from folders."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pipeline.sources.flickr.visualness.table import read_visualness
from tests.pictures import BACKBONE, encoded, picture, write_files

VISUALNESS = f"visualness words.csv --out v.csv --backbone {BACKBONE}"


def read_table():
    """The rows that `VISUALNESS` wrote, by word."""
    with Path("v.csv").open() as file:
        return {row.pop("word"): row for row in csv.DictReader(file)}


@pytest.fixture
def served(flickr):
    """Two words with six pictures each."""
    Path("words.csv").write_text("word\nstriped\nvague\n")
    for word in ("striped", "vague"):
        flickr.add_images(word, [encoded(picture([len(word), n])) for n in range(6)])
    return flickr


@pytest.mark.downloads_model
@pytest.mark.slow
def test_a_word_whose_photos_share_a_class_is_more_visual(tagvec, shared, flickr):
    folders = [sorted(folder.iterdir()) for folder in sorted((shared / "images").iterdir())]
    alike = {"goldfish": folders[0], "jellyfish": folders[1], "hamster": folders[3]}
    mixed = {}
    for number, word in enumerate(["usual", "kind", "any1"]):
        mixed[word] = [photos[number] for photos in folders[number::6]]
    for word, photos in (alike | mixed).items():
        flickr.add_images(word, [photo.read_bytes() for photo in photos])
    words = [*alike, *mixed]
    Path("c.csv").write_text(f"name,definition\npet,{' '.join(words)}\n")
    tagvec("visualness c.csv --out v.csv --backbone resnet50.a1_in1k", flickr.flags)
    scores = {word: float(row["visualness"]) for word, row in read_table().items()}
    assert min(scores[word] for word in alike) > max(scores[word] for word in mixed)

    with Path("v.txt").open("w") as file:
        for word, one_hot in zip(words, np.eye(len(words)), strict=True):
            print(word, *one_hot, file=file)
    tagvec(
        "prototypes c.csv --vectors v.txt --out p.npz --weights w",
        "--recipe visualness --visualness v.csv",
    )
    weights = dict(json.loads(Path("w").read_text())["pet"])
    assert sorted(words, key=weights.get) == sorted(words, key=scores.get)
    [prototype] = np.load("p.npz")["vectors"]
    np.testing.assert_allclose(prototype / prototype.sum(), list(weights.values()), atol=1e-3)


@pytest.mark.downloads_model
def test_folders_give_the_same_scores_and_few_images_are_neutral(tagvec, served):
    served.add_images("rare", [encoded(picture(0)), encoded(picture(1))])
    Path("words.csv").write_text("word\nstriped\nvague\nrare\nunheard\n")
    assert "given the neutral score" in tagvec(VISUALNESS, served.flags).err
    online = read_table()
    middle = np.mean([float(online[word]["visualness"]) for word in ("striped", "vague")])
    for word, images in (("rare", "2"), ("unheard", "0")):
        assert float(online[word]["visualness"]) == pytest.approx(middle, abs=1e-3)
        assert online[word]["images"] == images
        assert online[word]["neutral"] == "yes"
    write_files({path[1:].replace("-", "/"): content for path, content in served.images.items()})
    tagvec(VISUALNESS, "--images images")
    for word, row in read_table().items():
        expected = float(online[word]["visualness"])
        assert float(row["visualness"]) == pytest.approx(expected, abs=1e-3)


@pytest.mark.downloads_model
@pytest.mark.slow
def test_unusable_photos_are_counted_and_none_is_stored(tagvec, served):
    blank = Image.new("RGB", (50, 50))
    served.images["/photo_unavailable.png"] = encoded(blank, "PNG")
    served.add_images(
        "vague",
        [
            "/photo_unavailable.png",  # a placeholder
            "/photo_unavailable.png",
            encoded(blank),  # identical photos
            encoded(blank),
            encoded(blank, "PNG"),  # a placeholder too
            served.url.replace("127.0.0.1", "localhost"),  # another host's name
            404,
            410,
            403,  # while other photos still come
            b"<html>",
            bytes(6 << 20),
            encoded(picture(7)),  # the only usable one
            500,
        ],
    )
    stderr = tagvec(VISUALNESS, served.flags).err
    assert read_table()["vague"]["images"] == "7"
    for reason in (
        "3 placeholders",
        "2 identical photos",
        "1 addresses outside Flickr",
        "3 photos that are gone",
        "1 files that are not images",
        "1 photos over 5 MiB",
        "1 photos that the host failed to send",
    ):
        assert reason in stderr
    stored = [path.read_bytes() for path in Path("tagvec-store").rglob("*") if path.is_file()]
    assert sum(map(len, stored)) < 1000


@pytest.mark.downloads_model
@pytest.mark.slow
def test_budgets_and_throttling_lose_nothing(tagvec, served):
    tagvec(VISUALNESS, served.flags, "--store clean")
    expected = read_table()
    served.downloads.clear()
    served.calls.clear()
    assert "up to 200 downloads left" in tagvec(VISUALNESS, served.flags, "--dry-run").out
    assert "without a score yet: 2" in tagvec.error(VISUALNESS, served.flags, "--max-downloads 4")
    assert len(served.downloads) == 4
    served.throttled = lambda: len(served.downloads) >= 8
    error = tagvec.error(VISUALNESS, served.flags)
    assert "yet: 1; the image host keeps answering HTTP 429" in error
    assert list(read_table()) == ["striped"]
    throttled_twice = iter([True, True])
    served.throttled = lambda: next(throttled_twice, False)
    for _ in range(2):
        tagvec(VISUALNESS, served.flags)
        assert read_table() == expected
        assert sorted(served.downloads) == sorted(served.images)
        assert len(served.calls) == 2


@pytest.mark.downloads_model
@pytest.mark.slow
@pytest.mark.parametrize(
    ("answer", "cause"),
    [(503, "HTTP 503"), (403, "HTTP 403"), (b"<html>Are you human?", "no photo could be used")],
)
def test_a_host_that_is_down_or_refuses_stores_no_score(tagvec, served, answer, cause):
    working = served.images
    served.images = dict.fromkeys(working, answer)
    assert cause in tagvec.error(VISUALNESS, served.flags)
    served.images = working
    tagvec(VISUALNESS, served.flags)
    assert [row["images"] for row in read_table().values()] == ["6", "6"]


@pytest.mark.downloads_model
def test_forgotten_owners_photos_are_not_fetched(tagvec, served):
    tagvec.error(VISUALNESS, served.flags, "--max-downloads 1")
    tagvec("forget 3@N01")
    assert "2 photos of forgotten owners" in tagvec(VISUALNESS, served.flags).err
    assert not any(path.endswith("-3.jpg") for path in served.downloads)


@pytest.mark.downloads_model
def test_copies_of_one_picture_in_a_folder_count_once(tagvec):
    write_files({f"same/{n}.jpg": encoded(picture(0)) for n in range(5)})
    write_files({f"vague/{n}.jpg": encoded(picture(n)) for n in range(5)})
    tagvec(f"visualness --images images --out v.csv --backbone {BACKBONE}")
    assert {word: row["images"] for word, row in read_table().items()} == {
        "same": "1",
        "vague": "5",
    }


def test_a_table_with_a_total_or_a_contradiction():
    path = Path("v.csv")
    path.write_text("word,visualness\nbrass,-1\nvague,-9\nTotal,-10\n")
    assert read_visualness(path).measured == {"brass": -1, "vague": -9}
    path.write_text("word,visualness\nbrass,-1\nBrass,-9\n")
    with pytest.raises(ValueError, match="line 3: 'brass' already has the score -1"):
        read_visualness(path)
