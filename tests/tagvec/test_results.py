"""Results show themselves and convert, and steps are silent but for their warnings."""

import sys
from pathlib import Path

import numpy as np
import pytest

import tagvec

MARKUP = "<b>red tiger"


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_every_result_prints_shows_and_converts(arrays, words, capfd):
    corpus = tagvec.import_corpus("photos.jsonl")
    model = tagvec.fit("features.npz", vectors=words)
    published = tagvec.publish("v.txt", classes="classes.tsv", to="out")
    dataset = {"features": "features.npz", "classes": "classes.tsv"}
    config = {"embeddings": {"mine": {"file": "v.txt"}}, "datasets": {"animals": dataset}}
    scores = tagvec.evaluate(**arrays)
    labels = tagvec.classify("features.npz", classes=[MARKUP, "blue eagle"], model=model)
    expected = [
        (corpus, "600", 600),
        (tagvec.count_pairs(corpus, min_users=2), "words", 210),
        (tagvec.load_vectors("v.txt"), "dimensions", 10),
        (tagvec.prototypes("classes.tsv", vectors=words), "25", 25),
        (scores, f"{scores.top1:.1f} %", 5),
        (model, "ridge-s2v", 1),
        (labels, "180 more", 400),
        (published, "classes/v1", 1),
        (tagvec.load_release(published), "classes/v1", 25),
        (tagvec.run(config | {"evaluation": {"generalised": True}}), "harmonic", 1),
    ]
    for result, text, rows in expected:
        assert text in str(result)
        assert text in result._repr_html_()
        assert len(result.to_frame()) == rows
    assert MARKUP in str(labels)
    assert "&lt;b&gt;red tiger" in labels._repr_html_()
    assert "<b>" not in labels._repr_html_()
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("progress", [False, True])
def test_a_warning_reaches_the_caller_once_and_again_on_reuse(words, progress, capsys):
    for _ in range(2):
        with pytest.warns(UserWarning, match="no prototype .*'quokka'") as caught:
            built = tagvec.prototypes(["tiger", "quokka"], vectors="v.txt", progress=progress)
        assert [str(each.message) for each in caught] == built.warnings
        assert [each.filename for each in caught] == [__file__]
    assert "no prototype" not in capsys.readouterr().err


def test_a_forgotten_owners_vectors_warn_and_their_release_is_refused(world, command):
    pairs = tagvec.count_pairs(tagvec.import_corpus("photos.jsonl"), min_users=2)
    vectors = tagvec.train(pairs, model="svd", dim=8, out="vectors")
    published = tagvec.publish(vectors, classes="classes.tsv", to="out")
    assert tagvec.load_release(published).warnings == []
    command("forget user1")
    with pytest.warns(UserWarning, match="forgotten owner"):
        tagvec.load_vectors("vectors")
    with pytest.raises(ValueError, match="forgotten owner"):
        tagvec.load_release(published)


def test_keyed_vectors_are_a_copy(words):
    vectors = tagvec.load_vectors("v.txt")
    keyed = vectors.to_keyed_vectors()
    nearest = [word for word, _ in vectors.nearest(vectors["tiger"], 4)]
    assert nearest[1:] == [word for word, _ in keyed.most_similar("tiger", topn=3)]
    keyed.vectors[:] = 0
    assert np.array_equal(vectors["tiger"], words["tiger"])


def test_scores_can_be_reported(arrays):
    scores = tagvec.evaluate(**arrays)
    assert tagvec.report(scores) == Path("tagvec-report/report.html")
    assert f"{round(scores.top1, 2)}" in Path("tagvec-report/results.csv").read_text()


def test_only_to_frame_needs_pandas(arrays, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    scores = tagvec.evaluate(**arrays)
    with pytest.raises(ImportError, match="pip install pandas"):
        scores.to_frame()
