"""Keywords: the vocabulary, releases that carry it, photo libraries, and real photos."""

import csv
import json
import shutil
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest

import tagvec as api
from pipeline.keywords.tagger import Tagger
from pipeline.keywords.vocabulary import Vocabulary
from pipeline.labelling.options import DEFAULT_IMAGE_TEXT
from pipeline.prototypes.lookup import Encoder
from tests.pictures import encoded, picture, write_files
from tests.pipeline.files.test_xmp import tags
from tests.pipeline.workflows.test_image_text import real
from tests.support import read_corpus, write_jsonl

PUBLISH = "publish vectors --classes names.txt --to releases --keywords"
TOPICS = [
    ["tiger", "zoo", "stripes", "cat"],
    ["plane", "planes", "airplane", "aeroplane", "airport", "sky"],
    ["sea lion", "zoo", "whiskers"],
    ["pizza", "food", "cheese"],
    ["dog", "pet", "spots"],
]


def records(extra=()):
    photos = [(f"user{n}", topic) for topic in TOPICS for n in range(8)] + list(extra)
    return [{"id": str(n), "owner": who, "tags": own} for n, (who, own) in enumerate(photos)]


def count(tagvec, extra=(), flags=""):
    write_jsonl(Path("photos.jsonl"), records(extra))
    Path("names.txt").write_text("tiger\npizza\n")
    tagvec("import photos.jsonl --out corpus", flags)
    tagvec("pairs corpus --out pairs", flags)
    tagvec("train pairs --model svd --dim 4 --out vectors", flags)


def published(tagvec, extra=()):
    count(tagvec, extra)
    tagvec(PUBLISH)
    return Vocabulary.load(Path("releases/names/v1/keywords.npz"))


def suggested(tagvec, *arguments):
    [image] = tagvec("tag --json", *arguments).json()["images"]
    return [each["tag"] for each in image["tags"]]


def exiftool(*arguments):
    subprocess.run(["exiftool", "-quiet", "-overwrite_original", *arguments], check=True)


@pytest.fixture
def random_texts(monkeypatch, wordnet_folder):
    """Each text gets a vector of its own, so that only the counts tell words apart."""

    def encode(encoder, texts, *_):
        seeds = [zlib.crc32(text.encode()) for text in texts]
        return np.array([np.random.default_rng(seed).normal(size=768) / 3 for seed in seeds])

    encoder = Encoder(DEFAULT_IMAGE_TEXT, "random")
    monkeypatch.setattr("pipeline.stages.keywords.encode_texts", encode)
    monkeypatch.setattr("pipeline.vectors.keywords.encoder_input", lambda *_: encoder)


def test_given_tags_suggest_those_that_go_with_them(tagvec, random_texts):
    count(tagvec)
    assert set(suggested(tagvec, "--from pairs --given Tigers,ZOO --top 2")) == {"stripes", "cat"}
    found = api.tag(source="pairs", given=["pizza"], top=2, out="tags.csv")
    assert {each.tag for each in found.tags[0]} == {"food", "cheese"}
    assert Path("tags.csv").read_text().startswith("image,rank,tag,confidence")
    assert "planes" not in suggested(tagvec, "--from pairs --given plane --top 50")
    assert suggested(tagvec, "--from pairs --given tiger --min-confidence 1") == []
    assert "'unicorn'" in tagvec.error("tag --from pairs --given unicorn")
    assert "--given" in tagvec.error("tag --from pairs")


def test_keywords_are_spelled_as_their_users_do(tagvec, random_texts):
    extra = [(f"user{n}", ["sunset", "blackandwhite"]) for n in range(30)]
    extra += [(f"user{n}", ["sun set", "Black and White", "the end"]) for n in range(5)]
    words = set(published(tagvec, extra).words)
    assert {"sea lion", "sunset", "black and white"} <= words
    assert not words & {"sea", "lion", "sun set", "blackandwhite", "the end"}


def test_a_release_holds_no_private_word_and_no_rare_pair(tagvec, random_texts):
    extra = [("user0", ["tiger", "pizza", "auntmabel", "aunt mabel", f"n{n}"]) for n in range(20)]
    vocabulary = published(tagvec, extra)
    assert not any("mabel" in word for word in vocabulary.words)
    tiger, pizza, zoo = map(vocabulary.words.index, ["tiger", "pizza", "zoo"])
    assert (vocabulary.pairs[tiger, pizza], vocabulary.pairs[tiger, zoo]) == (0, 8)
    assert vocabulary.pairs[vocabulary.pairs > 0].min() >= 5

    tagvec("pairs corpus --no-user-filter --out every")
    assert "--user-filter" in tagvec.error("tag --from every --given tiger")


def test_a_release_answers_alone_until_an_owner_is_forgotten(tagvec, random_texts):
    published(tagvec)
    assert "nothing new" in tagvec(PUBLISH).err
    from_pairs = tagvec("tag --from pairs --given zoo").out
    assert tagvec("tag --from releases/names --given zoo --store empty").out == from_pairs
    tagvec("forget user3")
    assert not list(Path("tagvec-store/artifacts").glob("keywords/*/*/*.npz"))
    assert "forgotten" in tagvec.error("tag --from pairs --given zoo")
    assert "forgotten" in tagvec.error("tag --from releases/names/v1 --given zoo --store empty")


def test_a_release_without_keywords_says_so(tagvec):
    count(tagvec)
    tagvec(PUBLISH.removesuffix("--keywords"))
    assert "--keywords" in tagvec.error("tag --from releases/names --given zoo")
    assert "tagvec pairs" in tagvec.error(PUBLISH, "--store other")


@pytest.mark.parametrize("size", [1, 2, 30])
def test_any_vocabulary_gives_falling_chances(size):
    random = np.random.default_rng(size)
    pairs = np.triu(random.integers(0, 9, (size, size)), 1)
    vectors = random.normal(size=(size, 768)).astype(np.float32) / 28
    words = [f"word{n}" for n in range(size)]
    tagger = Tagger(Vocabulary(words, np.full(size, 9), pairs + pairs.T, vectors, ""))
    chances = [each.confidence for each in tagger.suggest(vectors[0], [], 10)]
    assert chances == sorted(chances, reverse=True)
    assert 0 <= chances[-1] <= chances[0] <= 1


def test_a_library_gives_the_keywords_of_every_field_and_sidecar(tagvec):
    names = ["a/xmp.jpg", "a/iptc.jpg", "a/windows.jpg", "b/raw.nef", "b/bare.jpg"]
    write_files({name: encoded(picture(0)) for name in names}, "library")
    write_files({"b/raw.nef": b"not for Pillow", "b/@eaDir/a.jpg": b""}, "library")
    exiftool("-XMP:Subject=sea lion", "-XMP:Subject=Zürich", "library/a/xmp.jpg")
    exiftool("-IPTC:Keywords=café", "-DateTimeOriginal=2020:01:02 10:00:00", "library/a/iptc.jpg")
    exiftool(
        "-charset", "iptc=utf8", "-IPTC:Keywords=thé", "-XPKeywords=猫;dog", "library/a/windows.jpg"
    )
    exiftool("-XMP:Subject=raw", "library/b/raw.xmp")
    assert "1 files without keywords" in tagvec("import library --out corpus").err
    owner_of = {tuple(record["tags"]): record["owner"] for record in read_corpus()}
    assert set(owner_of) == {("sea lion", "Zürich"), ("café",), ("thé", "猫", "dog"), ("raw",)}
    assert len(set(owner_of.values())) == 3
    assert owner_of["sea lion", "Zürich"] == owner_of["thé", "猫", "dog"]

    Path("library/b/raw.xmp").write_text("<broken")
    assert "raw.xmp" in tagvec.error("import library --out corpus")
    tagvec("import library --skip-bad-rows --out corpus")
    assert len(read_corpus()) == 3


def test_what_a_library_trained_is_published_only_if_it_may_be_shared(tagvec):
    write_files({f"{n}/a.jpg": encoded(picture(n)) for n in range(5)}, "library")
    exiftool("-r", *(f"-XMP:Subject={word}" for word in TOPICS[0] + TOPICS[3]), "library")
    count(tagvec)
    tagvec("import library --out mine")
    tagvec("pairs mine --out my-pairs")
    tagvec("train my-pairs --model word2vec --dim 4 --out private")
    tagvec("export private --format word2vec-text --out private.txt")
    tagvec("train pairs --start-from private --model blend --out blended")
    for vectors in ("private", "private.txt", "blended"):
        assert "--share-private" in tagvec.error("publish", vectors, "--classes names.txt --to out")
    assert not list(Path().glob("out/*/v1"))
    tagvec("publish private --classes names.txt --to out --share-private")


@real
def test_real_photos_get_their_keywords(tagvec, shared):
    count(tagvec)
    Path("photos").mkdir()
    for kind in ("airplanes", "pizza", "dalmatian"):
        shutil.copyfile(min((shared / "caltech101" / kind).iterdir()), f"photos/{kind}.jpg")
    tagvec("tag photos --from pairs --top 3 --out tags.csv")
    found = {}
    for row in csv.DictReader(Path("tags.csv").read_text().splitlines()):
        found.setdefault(row["image"], []).append(row["tag"])
    assert "pizza" in found["pizza.jpg"]
    assert "dog" in found["dalmatian.jpg"]
    assert len({"plane", "planes", "airplane", "aeroplane"} & set(found["airplanes.jpg"])) == 1

    tagvec(PUBLISH)
    tagvec("tag photos --from releases/names --top 3 --out released.csv")
    assert Path("released.csv").read_text() == Path("tags.csv").read_text()
    tagvec("tag photos --from pairs --out tags.html")
    assert Path("tags.html").read_text().count("data:image/jpeg") == 3

    exiftool("-XMP:Subject=Pizza", "photos/pizza.jpg")
    exiftool("-XMP:Rating=3", "photos/pizza.jpg.xmp")
    command = "tag photos/pizza.jpg --from pairs --top 2 --sidecars --json"
    first = tagvec(command).out
    assert {each["tag"] for each in json.loads(first)["images"][0]["tags"]} == {"food", "cheese"}
    assert set(tags(Path("photos/pizza.jpg.xmp"))["Subject"]) == {"Pizza", "food", "cheese"}
    assert tagvec(command).out == first
    tagvec("import photos --out mine")
    assert [record["tags"] for record in read_corpus("mine")] == [["Pizza"]]
