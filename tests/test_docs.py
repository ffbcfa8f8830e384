"""The manual's links and paths are real, its reference is current, and its tutorial works."""

import csv
import re
import shutil
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from docs import generate
from tests.support import ROOT, run_in_shell, tutorial_steps

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
SOURCE_PATH = re.compile(
    r"(?<![\w/.-])(?:pipeline|embeddings|zsl|dags|docker|docs|tests|examples|benchmarks|\.ci)"
    r"/[\w./-]*"
)
# The six folders of the sample photos whose classes the demo holds out as unseen.
TUTORIAL_CLASSES = {
    "n02342885": "hamster",
    "n02445715": "skunk",
    "n03494278": "harmonica",
    "n04252077": "snowmobile",
    "n04487394": "trombone",
    "n07697537": "hotdog",
}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def relative_links(page):
    """Each link or image within the repository, as its file and its anchor."""
    for block in tokens(page):
        for token in block.children or []:
            link = token.attrGet("href") or token.attrGet("src")
            if link and "://" not in link:
                path, _, anchor = link.partition("#")
                yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """The anchors that GitHub gives to a page's headings."""
    blocks = tokens(page)
    headings = [
        blocks[n + 1].content for n, each in enumerate(blocks) if each.type == "heading_open"
    ]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def missing_paths(text):
    """NAME stands for a file that the reader is to write."""
    paths = {path.rstrip(".") for path in SOURCE_PATH.findall(text)}
    return [path for path in sorted(paths) if "NAME" not in path and not (ROOT / path).exists()]


@each_page
def test_links_and_anchors_resolve(page):
    for target, anchor in relative_links(page):
        assert target.exists()
        if anchor:
            assert anchor in anchors(target), target


@each_page
def test_the_source_paths_that_a_page_names_exist(page):
    assert missing_paths(page.read_text("utf-8")) == []


def test_the_paths_that_the_examples_name_exist():
    for example in [*ROOT.glob("examples/*.toml"), *ROOT.glob("benchmarks/*.toml")]:
        assert missing_paths(example.read_text("utf-8")) == [], example


def test_the_index_lists_every_page():
    index = DOCS / "README.md"
    listed = {target for target, _ in relative_links(index)}
    assert listed == set(DOCS.rglob("*.md")) - {index}


def test_the_generated_reference_is_current():
    for path, text in generate.pages().items():
        assert path.read_text("utf-8") == text, "run: python docs/generate.py"


def test_every_config_key_is_in_the_reference():
    page = (DOCS / "reference/config.md").read_text("utf-8")
    marked = {match["table"] for match in generate.KEY_TABLE.finditer(page)}
    assert marked == set(generate.config_tables())


@pytest.mark.slow
@pytest.mark.takes_minutes
@pytest.mark.downloads_model
def test_the_tutorial_labels_photos(shared):
    for synset, name in TUTORIAL_CLASSES.items():
        shutil.copytree(shared / "images" / synset, Path("photos", name))
    setup, labelling, _ = tutorial_steps()  # test_install.py runs the demo's steps
    assert setup == "make setup\nsource .venv/bin/activate\n"  # installing has tests of its own
    printed = "".join(run_in_shell(step, Path(sys.executable).parent) for step in labelling)
    assert re.search(r"snowmobile/\S+ .*winter \(", printed)

    with Path("labels.csv").open() as file:
        labels = list(csv.DictReader(file))
    assert len(labels) == 30
    assert all(row["name"].startswith(row["image"].partition("/")[0]) for row in labels)
    assert Path("labels.html").read_text("utf-8").count("data:image/") >= 30
