"""Wikipedia dumps: ranking their titles, and importing their running text."""

import bz2
import csv
import re
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pipeline
from embeddings.trainers.reference.stock import temporary_pair_file
from pipeline.pairs.files import StoredPairs
from pipeline.sources.wikipedia.wikitext import paragraphs
from pipeline.store.artifact import open_artifact
from tests.archives import dump
from tests.support import read_corpus, read_counts, read_manifest

LINKED = {
    "Tiger": "[[lion]] [[Lion|again]] [[Big cat]] [[Tiger]] [[Missing page]] [[Paris, Texas]]",
    "Lion": "[[panthera_tigris#Range]] <!-- [[Horse]] --> <nowiki>[[Horse]]</nowiki>",
    "Horse": "[[Tigers]] [[Tiger]] {{box|prey of=[[Lion]]}} [[Loop]] [[=1+1]]",
    "Paris, Texas": "[[File:a.jpg|a [[tiger]]]]",
    "=1+1": "",
    "Panthera tigris": "#REDIRECT [[Tiger]]",
    "Tigers": "#redirect:[[Panthera tigris]]",
    "Big cat": "#REDIRECT [[Lion#Size]]",
    "Loop": "#REDIRECT [[Loop]]",
    "Talk:Horse": "[[Horse]]",
}


def ranking():
    """Each title in q.csv, with the number of links to it."""
    with Path("q.csv").open(encoding="utf-8") as file:
        return [(row["query"], int(row["links"])) for row in csv.DictReader(file)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_pages_rank_by_the_articles_that_link_to_them(tagvec, encoding):
    Path("d.xml").write_text(dump(LINKED), encoding)
    tagvec("wiki-queries d.xml --out q.csv")
    assert ranking() == [("Tiger", 3), ("Lion", 2), ("1+1", 1), ("Paris, Texas", 1), ("Horse", 0)]


def test_the_top_of_a_dump_in_parts_is_collected(tagvec, flickr):
    pages = list(LINKED.items())
    Path("d0.xml").write_text(dump(dict(pages[0::2])))
    Path("d1.xml").write_text(dump(dict(pages[1::2])))
    tagvec("wiki-queries d?.xml --top 4 --out q.csv")
    tagvec("collect q.csv --out corpus --limit 10", flickr.flags)
    assert sorted(flickr.queries) == ["1+1", "Lion", "Paris, Texas", "Tiger"]


@pytest.mark.slow
def test_the_real_dump(tagvec, shared):
    path = shared / "formats/enwiki-pages-articles.xml.bz2"
    pages = ElementTree.fromstring(bz2.decompress(path.read_bytes())).findall("{*}page")
    articles = {
        page.findtext("{*}title"): page.findtext("{*}revision/{*}text")
        for page in pages
        if page.findtext("{*}ns") == "0" and page.find("{*}redirect") is None
    }
    tagvec("wiki-queries", path, "--out q.csv")
    assert {title for title, _ in ranking()} == set(articles)
    best, links = ranking()[0]
    link = re.compile(rf"\[\[{best}[|#\]]", re.IGNORECASE)
    linking = [title for title, text in articles.items() if title != best and link.search(text)]
    assert links == len(linking)
    assert links > 3

    tagvec("import", path, "--out corpus")
    assert read_manifest()["facts"]["articles"] == len(articles)
    prose = [record["title"] for record in read_corpus()]
    assert prose[0].startswith("Anarchism is a political philosophy that advocates self-governed")
    assert not [text for text in prose if re.search(r"\{\{|\[\[|<ref|&nbsp;|thumb\|", text)]


@pytest.mark.parametrize(
    ("markup", "prose"),
    [
        ("A '''[[big cat|cat]]''' eats [[deer]]s.", ["A cat eats deers."]),
        ("a{{box|x={{inner}}\n|y=[[b]]}} c<ref name=x>note</ref><ref name=x/> d", ["a c d"]),
        ("[[File:a.jpg|thumb|A [[cat]]]]text [[Category:Cats]][[fr:Chat]]", ["text"]),
        ("== Diet ==\n* meat&nbsp;only\n{| class=x\n| cell\n|}\nend", ["meat only", "end"]),
        ("see [http://a.example the site] <math>x^y</math><!-- no -->", ["see the site"]),
        ("left [[open and {{ more", ["left open and more"]),
    ],
)
def test_markup_becomes_prose(markup, prose):
    assert list(paragraphs(markup, {"file", "category"})) == prose


def test_a_truncated_dump_keeps_its_pages(tagvec):
    Path("d.xml").write_text(dump({"A": "whole page", "B": "cut page"})[:-50])
    assert "cut short" in tagvec("import d.xml --out corpus").err
    assert [record["title"] for record in read_corpus()] == ["whole page"]
    Path("d.xml").write_text("<html></html>")
    assert "not a Wikipedia dump" in tagvec.error("wiki-queries d.xml --out q.csv")


@settings(max_examples=15)
@given(st.integers(0, 1000), st.integers(1, 12), st.integers(1, 4))
def test_running_text_equals_a_brute_force_count(tagvec, seed, window, shards):
    rng = np.random.default_rng(seed)
    words = ["the", *(f"w{letter}" for letter in "abcdfghi")]
    lines = set()
    for number in range(12):
        common = rng.choice(words, rng.integers(1, 30))
        lines.add(" ".join([*common, f"rare{number}"]))
    Path("d.xml").write_text(dump({"A": "\n".join(sorted(lines))}))
    tagvec("import d.xml --out corpus")
    tagvec(f"pairs corpus --out pairs --min-users 2 --window {window} --shards {shards}")

    used = Counter(word for line in lines for word in set(line.split()))
    kept = []
    for line in lines:
        kept.append([word for word in line.split() if used[word] > 1 and word != "the"])
    expected = Counter()
    for line in kept:
        for index, word in enumerate(line):
            for neighbour in line[index + 1 : index + 1 + window]:
                if word != neighbour:
                    expected[tuple(sorted((word, neighbour)))] += 1
    assert read_counts(Path("pairs"))[0] == expected
    pairs = StoredPairs(open_artifact(Path("pairs"), "pairs"))
    sentences = [[pairs.words[word] for word in line] for line in pairs.sentences()]
    assert sorted(sentences) == sorted(line for line in kept if len(line) > 1)


def test_a_long_paragraph_reaches_the_stock_trainers_whole(tagvec):
    Path("d.xml").write_text(dump({"A": "b c " * 5000 + "last word " * 25}))
    tagvec("import d.xml --out corpus")
    tagvec("pairs corpus --out pairs --min-users 1")
    with temporary_pair_file(StoredPairs(open_artifact(Path("pairs"), "pairs")), 0) as path:
        lengths = [len(line.split()) for line in path.read_text().splitlines()]
    assert sum(lengths) == 10_050
    assert max(lengths) == 1000


@pytest.mark.parametrize("engine", ["native", "reference"])
@pytest.mark.parametrize("model", ["word2vec", "fasttext"])
@pytest.mark.slow
def test_every_engine_learns_from_running_text(tagvec, model, engine):
    rng = np.random.default_rng(0)
    topics = [["cat", "dog", "pig", "hen"], ["oak", "elm", "fir", "ash"]]
    lines = [" ".join(rng.choice(topics[n % 2], 15)) for n in range(400)]
    Path("d.xml").write_text(dump({"A": "\n".join(lines)}))
    tagvec("import d.xml --out corpus")
    tagvec("pairs corpus --out pairs")
    tagvec(f"train pairs --model {model} --engine {engine} --dim 8 --threads 1 --out vectors")
    vectors = pipeline.load_vectors("vectors")
    assert {word for word, _ in vectors.nearest(vectors["cat"], 4)} == set(topics[0])


def test_running_text_and_tags_do_not_mix(tagvec):
    Path("d.xml").write_text(dump({"A": "red fox"}))
    Path("t.csv").write_text("owner,tags\nann,red fox")
    assert "counted differently" in tagvec.error("import d.xml t.csv --out corpus")
    tagvec("import d.xml --out wiki")
    tagvec("import t.csv --out tags")
    assert "wiki holds running text" in tagvec.error("pairs wiki tags --out pairs")
