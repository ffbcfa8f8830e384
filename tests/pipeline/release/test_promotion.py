"""What may become `latest`, and what `forget` does to releases."""

import json
import shutil
from pathlib import Path

import pytest

import pipeline
from pipeline.publishing import publisher
from pipeline.release.series import Series
from tests.pipeline.release.test_alignment import write_vectors as write_rotated
from tests.pipeline.release.test_releases import PUBLISH, PUBLISH_FLAGS, listed, write_vectors
from tests.support import ANIMALS

pytestmark = pytest.mark.usefixtures("world")


def publish(tagvec, *flags, **vectors):
    return tagvec("publish", write_vectors("v.txt", **vectors), PUBLISH_FLAGS, "--to out", *flags)


def test_a_new_task_scores_latest_again(tagvec):
    publish(tagvec)
    classes = Path("classes.tsv")
    classes.write_text(classes.read_text().replace("\tseen", "\tunseen", 1))
    assert "not promoted: more than 1 below" in publish(tagvec, good=False).err
    assert "now latest" in publish(tagvec, seed=1).err
    first, bad, good = (entry["validation"]["task"] for entry in listed(tagvec)["releases"])
    assert first != bad == good


def test_another_dimension_waits_for_a_person(tagvec):
    command = "publish v.txt --classes classes.tsv --name animals --to out"
    write_rotated(0)
    tagvec(command)
    write_rotated(1, dim=8)
    said = tagvec(command).err
    assert "not promoted: it lies in another space than v1" in said
    assert "tagvec promote out/animals/v2" in said
    assert listed(tagvec)["latest"] == 1
    tagvec("promote out/animals/v2")
    assert listed(tagvec)["latest"] == 2


def test_two_first_publishes_at_once_do_not_move_latest_between_spaces(tagvec, monkeypatch):
    command = "publish v.txt --classes classes.tsv --name animals --to out"
    store_draft = publisher._store_draft

    def let_another_finish_first(*arguments):
        monkeypatch.setattr(publisher, "_store_draft", store_draft)
        write_rotated(1, name="other.txt")
        tagvec(command.replace("v.txt", "other.txt"), "--store other")
        return store_draft(*arguments)

    monkeypatch.setattr(publisher, "_store_draft", let_another_finish_first)
    write_rotated(0)
    assert "not promoted: it lies in another space than v1" in tagvec(command).err
    assert listed(tagvec)["latest"] == 1


def test_coverage_is_shown_everywhere_and_has_a_minimum(tagvec):
    known = [*ANIMALS, "red tiger", "red horse", "blue whale", "green snake"]
    unknown = [f"shop{letter}" for letter in "abcdef"]
    Path("shop.txt").write_text("\n".join(known + unknown))
    command = f"publish {write_vectors('v.txt')} --classes shop.txt --to out"
    assert "not promoted: it covers 60% of its classes" in tagvec(command).err
    assert listed(tagvec, name="shop")["latest"] is None
    assert "60%" in tagvec("releases out").out
    assert "9 of its 15 classes" in Path("out/shop/v1/README.md").read_text()
    assert json.loads(Path("out/shop/v1/release.json").read_text())["coverage"]["share"] == 0.6
    with pytest.warns(UserWarning, match="only a row of zeros, for 'shopa'"):
        release = pipeline.load_release("out/shop/v1")
    assert (release.coverage, release.missing) == (0.6, unknown)
    assert "now latest" in tagvec(command, "--min-coverage 0.5").err


def test_gibberish_is_not_covered_by_subwords(tagvec):
    tagvec("import photos.jsonl --out corpus")
    tagvec("pairs corpus --min-users 2 --out pairs")
    tagvec("train pairs --model fasttext --dim 8 --out vectors")
    Path("junk.txt").write_text("qwxzv\nblorptig\nzzyzx\n")
    assert "it covers 0%" in tagvec("publish vectors --classes junk.txt --to out").err


def test_a_rollback_holds_until_a_person_promotes(tagvec):
    for seed in range(2):
        publish(tagvec, seed=seed)
    tagvec("rollback out/animals")
    assert "not promoted: a rollback is in force" in publish(tagvec, seed=2).err
    assert listed(tagvec)["latest"] == 1
    assert "A rollback holds back" in tagvec("releases out").out
    tagvec("promote out/animals/v3")
    assert "now latest" in publish(tagvec, seed=3).err


@pytest.mark.slow
def test_forget_takes_effect_for_a_reader_without_the_store(tagvec, target):
    tagvec("publish run.toml --to", target)
    release = f"{target}/animals/v1"
    tagvec("forget user1")
    shutil.move("tagvec-store", "far-away")
    assert listed(tagvec, target)["latest"] is None
    for location in (release, f"{target}/animals"):
        with pytest.raises(ValueError, match="forgotten owner"):
            pipeline.load_release(location)
    for command in ("promote", "rollback"):
        assert "forgotten owner" in tagvec.error(command, release)
    assert "forgotten owner" in tagvec.error("export", release, "--format parquet --out v.parquet")
    assert "is whole" in tagvec("verify", release).out


def test_the_files_inside_a_forgotten_release_are_refused_too(tagvec):
    tagvec(PUBLISH)
    shutil.copy("out/animals/v1/vectors.txt", "copy.txt")
    tagvec("forget user1")
    for path in ("out/animals/v1/vectors", "out/animals/v1/vectors.txt"):
        assert "forgotten owner" in tagvec.error("neighbours", path, "tiger --store other")
        with pytest.raises(ValueError, match="forgotten owner"):
            pipeline.load_vectors(path)
    error = tagvec.error("publish copy.txt", PUBLISH_FLAGS, "--to out --store other")
    assert "forgotten owner" in error


def test_the_clean_rebuild_is_not_held_to_the_forgotten_score(tagvec):
    tagvec(PUBLISH)
    tagvec("forget user1")
    assert "now latest" in publish(tagvec, good=False).err


def test_a_held_back_release_follows_a_withdrawn_one(tagvec):
    publish(tagvec)
    assert "not promoted" in publish(tagvec, good=False).err
    tagvec("withdraw out/animals/v1 --reason asked")
    assert "now latest" in publish(tagvec, good=False).err
    assert listed(tagvec)["latest"] == 2


def test_an_index_that_marks_releases_is_too_new_for_format_1(tagvec):
    publish(tagvec)
    series, _ = Series.at("out/animals")
    assert json.loads(Path(str(series), "index.json").read_text())["format_version"] == 2


def test_an_earlier_latest_returns_when_it_is_published_into_an_empty_place(tagvec):
    publish(tagvec)
    publish(tagvec, "--no-align", seed=1)
    tagvec("promote out/animals/v2")
    assert "no latest" in tagvec("withdraw out/animals/v2 --reason asked").out
    assert "now latest" in publish(tagvec).err
    assert listed(tagvec)["latest"] == 1
