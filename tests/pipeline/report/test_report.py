import csv
import json
from pathlib import Path

import numpy as np
import pytest

from pipeline.report.published import published_figure
from pipeline.report.statistics import interval, paired_difference
from tests.support import ANIMALS, COLOURS

CONFIG = """\
threads = 1
models = ["ridge-s2v", "eszsl"]
recipes = ["name", "name+definition"]

[corpora.photos]
files = "photos.jsonl"
min_users = 2
user_filter = [true, false]
share = [1, 0.5]

[embeddings.svd]
dim = 16

[datasets.animals]
features = "features.npz"
classes = "odd.tsv"

[evaluation]
generalised = true
errors = true
"""
ODD_NAMES = {"red": "<script>", "green": "=1+1", "blue": "<img src=//127.0.0.1/x onerror=alert(1)>"}


@pytest.fixture
def report(tagvec, world, wordnet_folder):
    lines = ["id\tname\tsplit\tdefinition"]
    for row, colour in enumerate(COLOURS):
        for column, animal in enumerate(ANIMALS):
            odd = [ODD_NAMES[colour]] if row == column and colour in ODD_NAMES else []
            name = ", ".join([*odd, f"{colour} {animal}", animal])
            split = "unseen" if row == column else "seen"
            lines.append(f"{colour}_{animal}\t{name}\t{split}\ta {animal} that is {colour}")
    Path("odd.tsv").write_text("\n".join(lines))
    Path("run.toml").write_text(CONFIG)
    assert "among all classes" in tagvec("run run.toml --out out").out
    return world / "out"


@pytest.mark.slow
def test_the_page_in_a_browser(report, browser):
    url = (report / "report.html").as_uri()
    for width in (1280, 360):
        screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": width < 500}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        browser.get(url)
        assert browser.execute_script("return document.documentElement.scrollWidth") <= width
        assert all(svg.size["width"] > 250 for svg in browser.find_elements("css selector", "svg"))

    def texts(selector):
        return [each.text for each in browser.find_elements("css selector", selector)]

    assert set(ODD_NAMES.values()) <= set(texts(".worst th"))
    assert not texts("script, img")
    assert texts(".grid thead th")[1:] == [
        "photos", "photos-50pc", "photos-unfiltered", "photos-unfiltered-50pc",
    ]  # fmt: skip
    summary = json.loads((report / "results.json").read_text())["summary"]
    assert sorted(texts(".grid td span")) == sorted(f"{row['top1']:.1f}" for row in summary)
    assert texts("h3") == [
        "Differences between recipes",
        "Differences between embeddings",
        "Seen and unseen classes together",
        "The worst classes",
        "Errors in WordNet",
        "Vocabulary coverage",
        "Word weights within definitions",
    ]
    assert "records outside the share" in texts("body")[0]
    assert not texts(".quoted")
    events = [json.loads(each["message"])["message"] for each in browser.get_log("performance")]
    sent = [each["params"] for each in events if each["method"] == "Network.requestWillBeSent"]
    assert {each["request"]["url"] for each in sent if each["documentURL"] == url} == {url}
    assert not browser.get_log("browser")


@pytest.mark.slow
def test_report_writes_the_same_files_from_any_source(tagvec, report):
    assert "not page.pdf" in tagvec.error("report", report, "--out page.pdf")
    with (report / "per-class.csv").open() as file:
        names = {row["name"] for row in csv.DictReader(file)}
    assert {"'=1+1", "<script>"} <= names
    assert str(report.parent) not in (report / "report.html").read_text()
    tagvec("report out --out again")
    tagvec("report run.toml --out alone.html")
    for name in ("report.html", "results.json", "results.csv", "per-class.csv"):
        assert Path("again", name).read_bytes() == (report / name).read_bytes()
    assert Path("alone.html").read_bytes() == (report / "report.html").read_bytes()
    assert "report: tagvec-store/reports/run/report.html" in tagvec("run run.toml").err

    [prototypes] = report.glob("prototypes/photos/svd/name/*/*")
    flags = "--features features.npz --classes odd.tsv --json --prototypes"
    Path("one.json").write_text(tagvec("evaluate", flags, prototypes).out)
    tagvec("report one.json --out one")
    assert "&lt;script&gt;" in Path("one/report.html").read_text()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[1]", "is not the JSON"),
        ('{"format_version": 1, "scores": [{}]}', "is not the JSON"),
        ('{"format_version": 1, "sco', "is not the JSON"),
        ('{"format_version": 99}', "99"),
    ],
)
def test_other_files_are_refused(tagvec, content, cause):
    Path("r.json").write_text(content)
    assert cause in tagvec.error("report r.json")


def test_intervals_cover_the_truth_as_often_as_they_claim():
    rng = np.random.default_rng(0)
    found = [interval([dict(enumerate(rng.normal(40, 20, 50)))]) for _ in range(200)]
    assert 0.9 < np.mean([each.low < 40 < each.high for each in found]) < 0.99


def test_a_class_in_several_splits_is_one_draw_and_pairing_removes_its_difficulty():
    split = dict(enumerate(np.random.default_rng(0).uniform(0, 90, 30)))
    assert interval([split] * 4) == pytest.approx(interval([split]))
    better = {key: value + 2 for key, value in split.items()}
    assert paired_difference([better], [split]) == pytest.approx((2, 2, 2))


@pytest.mark.parametrize(
    ("change", "figure"),
    [
        ({}, 54.9),
        ({"attributes": None}, None),
        ({"attributes": 20}, None),
        ({"test_images": 9}, None),
    ],
)
def test_figures_are_quoted_only_for_their_protocol(change, figure):
    cub = {"seen_classes": 150, "unseen_classes": 50, "test_images": 2967, "attributes": 312}
    place = {"model": "ale", "embedding": "attributes", "recipe": None, "split": "proposed"}
    gaps = {"seen_without_images": [], "seen_without_prototype": []}
    found = published_figure(cub | place | gaps | change)
    assert (found.top1 if found else None) == figure
