import json
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

from pipeline.classes import imagenet
from pipeline.classes.class_list import parse_class_list
from pipeline.classes.hierarchy import analyse_errors
from pipeline.classes.imagenet_splits import read_counts as read_image_counts
from pipeline.classes.wordnet import open_wordnet
from pipeline.errors import InputError
from tests.support import read_counts, read_manifest
from tests.zsl.planted import planted_for
from zsl.models import MODELS

BIG_CATS = {"tiger": "n02129604", "lion": "n02129165", "jaguar": "n02128925"}


def test_errors_are_placed_in_wordnet(wordnet_folder):
    synsets = BIG_CATS | {"lynx": "n02127052", "cougar": "n02125311"}
    predictions = {"tiger": {"tiger": 50, "lion": 50}, "lion": {"lynx": 100}, "lynx": {"lynx": 100}}
    accuracies = {"tiger": 50, "lion": 0, "lynx": 100, "zzz": 0}
    wordnet = open_wordnet(None, "")
    found = analyse_errors(wordnet, synsets, ["cougar"], list(accuracies), predictions, accuracies)
    # lion - big cat - feline - cat - wildcat - lynx
    assert found["by_distance"] == pytest.approx({"0": 50, "2": 100 / 6, "5": 100 / 3})
    assert found["classes"]["tiger"] == {"nearest_seen": 5, "siblings": 1, "closer_unseen": 1}
    assert found["classes"]["lynx"] == {"nearest_seen": 2, "siblings": 0, "closer_unseen": 0}
    assert found["correlations"]["siblings"] == pytest.approx(-(3**0.5) / 2)
    assert found["classes_not_in_wordnet"] == 1


def test_smaller_shares_are_parts_of_larger_ones_in_any_store(tagvec, world):
    counts = []
    for number, (share, store) in enumerate([(0.25, "a"), (0.25, "b"), (0.5, "a")]):
        tagvec(f"import photos.jsonl --out corpus --store {store}")
        tagvec(f"pairs corpus --out {number} --min-users 1 --share {share} --store {store}")
        manifest = read_manifest(str(number))
        assert manifest["facts"]["photos"] == pytest.approx(600 * share, rel=0.2)
        assert manifest["facts"]["photos"] + sum(manifest["dropped"].values()) == 600
        counts.append(read_counts(Path(str(number)))[0])
    assert counts[0] == counts[1] != counts[2]
    assert all(count <= counts[2][pair] for pair, count in counts[0].items())


def test_fewer_attributes_score_lower_and_attribute_models_skip_words(tagvec):
    dataset, attributes = planted_for(MODELS["dap"])
    labels = dataset.samples.labels
    Path("set").mkdir()
    savemat("set/res101.mat", {"features": dataset.samples.features.T, "labels": labels + 1})
    sides = {"trainval_loc": labels < 60, "test_unseen_loc": labels >= 60}
    places = {key: np.flatnonzero(side) + 1 for key, side in sides.items()}
    savemat("set/att_splits.mat", {"att": attributes.vectors.T} | places)
    Path("words.vec").write_text("".join(f"{n} {n % 7 - 3} {n % 5 - 2} 1\n" for n in range(1, 71)))
    config = (
        'models = ["dap", "ridge-s2v"]\n[embeddings.words]\nfile = "words.vec"\n'
        '[datasets.set]\nxlsa17 = "set"\nattributes = true\nattribute_counts = [3, 8]\n'
    )
    Path("run.toml").write_text(config)
    tagvec("run run.toml --out out")
    summary = json.loads(Path("out/results.json").read_text())["summary"]
    rows = {(row["embedding"], row["model"]): row for row in summary}
    assert [embedding for embedding, model in rows if model == "dap"] == ["attributes"]
    few = rows["3 attributes", "ridge-s2v"]
    more = rows["8 attributes", "ridge-s2v"]
    whole = rows["attributes", "ridge-s2v"]
    assert few["top1"] < more["top1"] < whole["top1"]
    assert few["splits"] == 10
    assert few["top1_std"] > 0
    assert "Fewer attributes" in Path("out/report.html").read_text()
    Path("run.toml").write_text(config.partition("attributes =")[0])
    assert "dap needs attributes" in tagvec.error("run run.toml")


def unseen(tagvec, *arguments):
    """Run `imagenet-split`, check its seen classes, and return the ids of its unseen ones."""
    tagvec("imagenet-split", *arguments, "--out split.csv")
    classes = parse_class_list(Path("split.csv")).classes
    assert [each.id for each in classes if each.split == "seen"] == imagenet.ilsvrc_ids()
    return {each.id for each in classes if each.split == "unseen"}


def test_hops_are_counted_from_the_seen_classes(tagvec, wordnet_folder):
    two = unseen(tagvec, "2-hops")
    three = unseen(tagvec, "3-hops")
    big_cat = "n02127808"
    liger = "n02129991"
    assert big_cat in two
    assert liger in three - two
    assert two < three < unseen(tagvec, "all")


def test_populated_splits_follow_the_users_counts(tagvec):
    others = sorted(set(imagenet.imagenet_ids()) - set(imagenet.ilsvrc_ids()))[:800]
    lines = [f"{each},{number}" for number, each in enumerate(others)]
    Path("counts.csv").write_text("\n".join(["wnid,images", "n01440764,9999", *lines]))
    assert unseen(tagvec, "most-500 --counts counts.csv") == set(others[300:])
    assert unseen(tagvec, "least-500 --counts counts.csv") == set(others[1:501])
    assert "only 799 classes" in tagvec.error("imagenet-split most-1k --counts counts.csv")
    assert "needs --counts" in tagvec.error("imagenet-split most-1k")


@pytest.mark.parametrize(
    "text",
    [
        "id,count\nn00000001,1200\nn00000002,3\n",
        '\ufeffMy images\r\n\r\nImages;WNID\r\n"1,200";N00000001\r\n;\r\n3;n00000002\r\n',
        "n00000001 1200\n\nn00000002\t3",
        "   1200 n00000001\n      3 n00000002\n",
    ],
)
def test_counts_as_people_save_them(text):
    Path("c.txt").write_text(text)
    assert read_image_counts(Path("c.txt")) == {"n00000001": 1200, "n00000002": 3}


@pytest.mark.parametrize("row", ["n00000002,many", "tiger,3", "n00000001,6", "n00000002,1,200"])
def test_a_bad_count_names_its_line(row):
    Path("c.csv").write_text(f"id,count\nn00000001,5\n{row}\n")
    with pytest.raises(InputError, match=r"c\.csv, line 3"):
        read_image_counts(Path("c.csv"))


def test_counts_from_folders(tmp_path):
    for name in ("n00000001/a.JPEG", "n00000001/b.JPEG", "n00000001/notes.txt", "other/c.JPEG"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()
    assert read_image_counts(tmp_path) == {"n00000001": 2}
