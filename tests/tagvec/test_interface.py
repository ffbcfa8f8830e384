"""The facade's keywords follow the commands, mypy can check them, and the manual lists them."""

import inspect
import os
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from typing import get_args

import pytest
from markdown_it import MarkdownIt

import tagvec
from pipeline.cli import COMMANDS
from pipeline.cli.flags import with_option_flags
from tests.support import ROOT

PAGE = ROOT / "docs/reference/python.md"
COMMAND_OF = {"import_corpus": "import", "count_pairs": "pairs"}
STEPS = [name for name in tagvec.__all__ if name.islower() and not name.startswith("load_")]
ONLY_IN_PYTHON = {"progress", "labels", "unseen"}


def keywords_of(function):
    """The name and type of every argument, with `**options` spelt out."""
    parameters = inspect.signature(function).parameters
    types = {name: each.annotation for name, each in parameters.items()}
    (accepted,) = get_args(types.pop("options"))
    return types | accepted.__annotations__


@pytest.mark.parametrize("step", STEPS)
def test_a_step_takes_the_flags_of_its_command(step):
    module, name = COMMANDS[COMMAND_OF.get(step, step)]
    command = with_option_flags(getattr(import_module(f"pipeline.cli.{module}"), name))
    flags = inspect.signature(command).parameters
    keywords = keywords_of(getattr(tagvec, step))
    assert set(keywords) - ONLY_IN_PYTHON == set(flags) - {"as_json"}
    for name, parameter in inspect.signature(getattr(tagvec, step)).parameters.items():
        if name in flags and parameter.default not in (None, parameter.empty):
            assert str(parameter.default) == str(flags[name].default), name


def test_the_import_loads_nothing_heavy():
    script = (
        "import sys, tagvec; assert 'pydantic' not in sys.modules; from tagvec import *; "
        "print({'torch', 'numba', 'pandas', 'gensim', 'scipy', 'duckdb'} & set(sys.modules))"
    )
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed == "set()\n"


def test_the_reference_lists_every_public_name():
    words = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", PAGE.read_text("utf-8")))))
    names = {*tagvec.__all__, *tagvec.results.__all__, "check_model"}
    for name in tagvec.__all__:
        if name.islower():
            names.update(keywords_of(getattr(tagvec, name)))
    assert names - words == set()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_results_have_the_members_that_the_reference_lists(world):
    corpus = tagvec.import_corpus("photos.jsonl")
    pairs = tagvec.count_pairs(corpus)
    vectors = tagvec.train(pairs, model="svd", dim=8)
    task = {"classes": "classes.tsv"}
    built = tagvec.prototypes("classes.tsv", vectors=vectors)
    model = tagvec.fit("features.npz", vectors=vectors, **task)
    published = tagvec.publish(vectors, to="out", **task)
    results = [
        *(corpus, pairs, vectors, built, model, published),
        tagvec.evaluate(features="features.npz", prototypes=built, **task),
        tagvec.classify("features.npz", model=model, **task),
        tagvec.load_release(published),
    ]
    for result in results:
        [members] = re.findall(rf"(?m)^\| `{type(result).__name__}` \|(.*?)\|", PAGE.read_text())
        for name in re.findall(r"`(\w+)", re.sub(r" \(.*?\)", "", members)):
            assert hasattr(result, name), name


def examples(page):
    tokens = MarkdownIt().parse(page.read_text("utf-8"))
    return "\n".join(token.content for token in tokens if token.info == "python")


@pytest.mark.parametrize("page", [ROOT / "README.md", PAGE], ids=lambda page: page.name)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_examples_run(page, world, capsys):
    Path("classes.tsv").rename("classes.csv")
    exec(examples(page), {"__name__": "example"})
    assert re.search(r"\d\.\d", capsys.readouterr().out)


SCRIPT = """
from pathlib import Path
import numpy as np
import tagvec
from tagvec.results import Scores

class Nearest(tagvec.Model):
    def fit(self, features: np.ndarray, labels: np.ndarray, prototypes: np.ndarray) -> None: ...
    def scores(self, features: np.ndarray, prototypes: np.ndarray) -> np.ndarray:
        return np.asarray(features @ prototypes.T)

vectors = tagvec.train(tagvec.count_pairs(tagvec.import_corpus([{"tags": ["a"]}])), dim=8)
built = tagvec.prototypes(["a", "b"], vectors=[vectors, Path("v.txt")], recipe="name")
X, y = np.eye(3), np.arange(3)
scores: Scores = tagvec.evaluate(features=X, labels=y, prototypes={0: X[0]}, unseen=[0])
top1: float = tagvec.evaluate(xlsa17=Path("CUB"), prototypes=built, model=Nearest).top1
model = tagvec.fit(tagvec.features("images"), vectors=vectors, model=Nearest(), crops=10)
name: str = tagvec.classify(X, classes={1: "a"}, model=model).labels[0][0].name
ids: list[str] = tagvec.load_release(tagvec.publish(vectors, classes=["a"], to="out")).ids
page: Path = tagvec.report(tagvec.run({"models": [Nearest]}, progress=True), out="table.tex")

tagvec.train("pairs", dimension=8)  # wrong
tagvec.train("pairs", dim="eight")  # wrong
tagvec.evaluate(xlsa17="CUB", model=3)  # wrong
tagvec.evaluate(xlsa17="CUB").top2  # wrong
tagvec.prototypes(["a"])  # wrong
tagvec.evalute()  # wrong
text: str = scores.top1  # wrong
"""


@pytest.mark.slow
def test_mypy_checks_a_users_script_and_the_examples():
    Path("script.py").write_text(SCRIPT)
    Path("reference.py").write_text(examples(PAGE))
    Path("readme.py").write_text(examples(ROOT / "README.md"))
    # An installed package is silent about its own imports too.
    flags = ["--strict", "--follow-imports=silent", "--ignore-missing-imports"]
    command = [sys.executable, "-m", "mypy", *flags, "script.py", "reference.py", "readme.py"]
    # Of the libraries, only numpy's types matter here, and torch's take a minute to read.
    Path("mypy.ini").write_text(
        "[mypy]\n[mypy-torch.*,timm.*,numba.*,transformers.*,"
        "sentence_transformers.*,huggingface_hub.*]\nfollow_imports = skip\n"
        "follow_imports_for_stubs = True\n"
    )
    environment = os.environ | {"MYPYPATH": str(ROOT)}
    printed = subprocess.run(command, env=environment, capture_output=True, text=True).stdout
    lines = enumerate(SCRIPT.split("\n"), start=1)
    wrong = {f"script.py:{number}" for number, line in lines if line.endswith("# wrong")}
    assert set(re.findall(r"^(\S+): error:", printed, re.MULTILINE)) == wrong, printed
