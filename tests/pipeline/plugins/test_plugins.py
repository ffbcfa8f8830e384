"""Users' own models and recipes, from the command line and in configs."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

import pipeline
from tests.pipeline.plugins.conftest import GUIDES_CODE

pytestmark = pytest.mark.usefixtures("write_code")

DATASET = '[datasets.animals]\nfeatures = "features.npz"\nclasses = "classes.tsv"\n'
WORDS = '[embeddings.words]\nfile = "words.txt"\n'
BROKEN = {
    "1 / 0": "scores raised ZeroDivisionError: division by zero (my_code.py, line",
    "raise SystemExit(3)": "scores raised SystemExit: 3",
    "return np.ones(len(features))": "scores returned the shape (32,), and should return (32, 4)",
    "return np.ones((len(prototypes), len(features)))": "returned the shape (4, 32)",
    "return np.full((len(features), len(prototypes)), np.nan)": "returned NaN or infinity",
    "return None": "scores returned nothing",
    "return 'tiger'": "returned a str that is no array of numbers",
}


def broken_model(body):
    return (
        f"class Broken(NearestMean):\n    def scores(self, features, prototypes):\n        {body}"
    )


def test_a_model_is_searched_and_scored_like_a_built_in_one(tagvec, inputs):
    scores = tagvec("evaluate", inputs, "--model my_code:NearestMean --generalised --json").json()
    assert scores["model"] == "my_code:NearestMean"
    assert scores["top1"] > 90
    assert scores["generalised"]["harmonic"] > 80
    assert scores["chosen"]["penalty"] in (0.01, 0.1, 1.0)
    assert len(scores["top1_runs"]) == 5


@pytest.mark.parametrize(
    "start",
    [
        "class Signed(NearestMean):\n    GRID = {'sign': [-1, 1, 0]}",
        "class Signed(NearestMean):\n    GRID = {'sign': np.array([-1, 1, 0])}\n"
        "    def __init__(self, sign):\n        self.sign = sign",
        "import dataclasses\n@dataclasses.dataclass\nclass Signed(NearestMean):\n"
        "    GRID = {'sign': (-1, 1, 0)}\n    sign: int = -1",
    ],
)
def test_the_setting_that_validates_best_is_chosen(tagvec, inputs, write_code, start):
    write_code(
        f"{start}\n    penalty = 0.1\n    def scores(self, features, prototypes):\n"
        "        print('noise')\n        return self.sign * super().scores(features, prototypes)"
    )
    scores = tagvec("evaluate", inputs, "--model my_code:Signed --json").json()
    assert scores["chosen"] == {"sign": 1}
    assert scores["top1"] > 90


def test_each_run_has_its_own_seed_and_can_be_repeated(tagvec, inputs, write_code):
    write_code(
        "class Noisy(NearestMean):\n    def fit(self, features, labels, prototypes):\n"
        "        self.weights = np.random.normal(size=(prototypes.shape[1], features.shape[1]))"
    )
    state = np.random.get_state()[1].copy()
    first, second = (
        tagvec("evaluate", inputs, f"--model my_code:Noisy --json --store {store}").json()
        for store in "ab"
    )
    assert first["top1_runs"] == second["top1_runs"]
    assert len(set(first["top1_runs"])) > 1
    assert (np.random.get_state()[1] == state).all()


def test_a_model_that_overwrites_its_arrays_spoils_nothing(tagvec, inputs, write_code):
    write_code(
        "class Careless(NearestMean):\n    def fit(self, *arrays):\n        super().fit(*arrays)\n"
        "        for array in arrays:\n            array *= 0"
    )
    careless, careful = (
        tagvec("evaluate", inputs, f"--model my_code:{name} --json").json()
        for name in ("Careless", "NearestMean")
    )
    assert careless["per_class_top1"] == careful["per_class_top1"]


HELPER = """
from dataclasses import dataclass
from typing import NamedTuple

def sign(): return SIGN
class Signs:
    def sign(self): return SIGN
class Pair(NamedTuple):
    def sign(self): return SIGN
@dataclass(slots=True)
class Slots:
    def sign(self): return SIGN
"""
WAYS_TO_A_HELPER = [
    "__import__('my_helpers').sign()",
    "bound()",
    "pair.sign()",
    "slots.sign()",
    "int(open('sign.txt').read())",
]


def write_helped(write_code, way, sign):
    Path("my_helpers.py").write_text(f"{HELPER}SIGN = {sign}")
    Path("sign.txt").write_text(str(sign))
    write_code(
        "from my_helpers import Pair, Signs, Slots\n"
        "bound, pair, slots = Signs().sign, Pair(), Slots()\n"
        "class Helped(NearestMean):\n"
        f"    def scores(self, *arrays): return {way} * super().scores(*arrays)\n"
        "class Signed(tagvec.Recipe):\n"
        f"    def transform(self, classes): return {way} * classes.name_vectors"
    )


@pytest.mark.parametrize("way", WAYS_TO_A_HELPER)
def test_scores_follow_whatever_a_plugin_reads(tagvec, inputs, write_code, way):
    for sign in (1, -1):
        write_helped(write_code, way, sign)
        top1 = tagvec("evaluate", inputs, "--model my_code:Helped --json").json()["top1"]
        assert (top1 > 50) == (sign == 1)
        tagvec("prototypes classes.tsv --vectors words.txt --recipe my_code:Signed --out p.npz")
        assert np.sign(np.load("p.npz")["vectors"].sum()) == sign


@pytest.mark.parametrize("flag", ["--model my_code:Helped", "--recipe my_code:Signed"])
def test_a_classifier_refuses_a_plugin_whose_helper_has_changed(tagvec, inputs, write_code, flag):
    write_helped(write_code, "bound()", 1)
    tagvec("fit features.npz --classes classes.tsv --vectors words.txt --out fitted", flag)
    classify = (
        f"classify features.npz --classes classes.tsv --model fitted --plugin {flag.split()[1]}"
    )
    tagvec(classify)
    write_helped(write_code, "bound()", -1)
    assert "has changed since the classifier was fitted" in tagvec.error(classify)


def test_a_config_with_a_plugin_can_be_cleaned_and_publishes_nothing_twice(
    tagvec, inputs, write_code
):
    Path("own.toml").write_text(
        "models = ['my_code:NearestMean']\nrecipes = ['my_code:Signed']\n"
        "[embeddings.mine]\nfile = 'words.txt'\n[publish]\nto = 'out'\n"
        "[datasets.animals]\nclasses = 'classes.tsv'\nfeatures = 'features.npz'\n"
    )
    write_helped(write_code, "bound()", 1)
    tagvec("publish own.toml")
    assert "nothing new" in tagvec("publish own.toml").err
    assert "artifacts/scores" in tagvec("clean own.toml --older-than 0").out


@pytest.mark.parametrize("body", BROKEN)
def test_a_broken_model_is_named_and_the_others_finish(tagvec, inputs, write_code, body):
    write_code(broken_model(body))
    error = tagvec.error("evaluate", inputs, "--model my_code:Broken")
    assert "the model my_code:Broken failed with penalty=0.01" in error
    assert BROKEN[body] in error

    Path("run.toml").write_text(f'models = ["my_code:Broken", "eszsl"]\n{WORDS}{DATASET}')
    finished = tagvec.run(["run run.toml --out out --json"])
    assert finished.code == 1
    assert [row["model"] for row in finished.json()["summary"]] == ["eszsl"]
    assert BROKEN[body] in finished.json()["failures"][0]
    assert "my_code:Broken" in finished.err.splitlines()[-1]
    assert "my_code:Broken" in Path("out/report.html").read_text()
    assert tagvec.run(["report run.toml --out table.md"]).code == 1
    assert "eszsl" in Path("table.md").read_text()


@pytest.mark.parametrize("method", ["fit", "scores"])
def test_a_setting_that_fails_is_left_out_of_the_search(tagvec, inputs, write_code, method):
    write_code(
        f"class Picky(NearestMean):\n    def {method}(self, *arrays):\n"
        f"        assert self.penalty == 1\n        return super().{method}(*arrays)"
    )
    finished = tagvec("evaluate", inputs, "--model my_code:Picky --generalised --json")
    assert finished.json()["chosen"] == finished.json()["generalised"]["chosen"] == {"penalty": 1}
    assert f"my_code:Picky failed with penalty=0.1: {method} raised Assert" in finished.err


@pytest.mark.parametrize(
    ("name", "code", "cause"),
    [
        ("absent:Model", "", "No module named 'absent'"),
        ("my_code:Absent", "", "has no 'Absent'"),
        ("my_code.py:NearestMean", "", "as module:Class"),
        ("my_code:NearestMean", "def (", "SyntaxError"),
        ("my_code:WithParent", "", "has no method 'fit'"),
        ("my_code:Half", "class Half(tagvec.Model):\n    fit = print", "no method 'scores'"),
        ("my_code:NearestMean", "NearestMean.GRID = {'penalty': 1}", "a list of values"),
        ("my_code:NearestMean", "NearestMean.GRID = dict.fromkeys('abc', range(99))", "10,000"),
        ("ezsl", "", "did you mean 'eszsl'"),
    ],
)
def test_a_name_that_is_no_model_is_refused(tagvec, write_code, name, code, cause):
    write_code(code)
    assert cause in tagvec.error("evaluate --model", name)


def test_an_installed_package_registers_short_names(tagvec, inputs, monkeypatch):
    record = Path("site/my_code-1.0.dist-info")
    record.mkdir(parents=True)
    (record / "METADATA").write_text("Name: my-code\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text(
        "[tagvec.models]\nnearest-mean = my_code:NearestMean\neszsl = my_code:Absent\n"
        "[tagvec.recipes]\nplain = my_code:Plain\n"
    )
    Path("site/my_code.py").write_text(
        f"{GUIDES_CODE}\nclass Plain(tagvec.Recipe):\n"
        "    def transform(self, classes):\n        return classes.name_vectors"
    )
    monkeypatch.syspath_prepend("site")
    names = 'models = ["Nearest-Mean", "eszsl"]\nrecipes = ["plain", "name"]\n'
    Path("run.toml").write_text(names + WORDS + DATASET)
    rows = tagvec("run run.toml --json").json()["summary"]
    top1 = {(row["recipe"], row["model"]): row["top1"] for row in rows}
    assert top1["plain", "nearest-mean"] == top1["name", "nearest-mean"] > 90
    assert top1["plain", "eszsl"] == top1["name", "eszsl"]


def test_a_module_beside_the_config_is_found(tagvec, inputs, world, monkeypatch):
    Path("run.toml").write_text(f'models = "my_code:NearestMean"\n{WORDS}{DATASET}')
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert tagvec("run ../run.toml --json").json()["summary"][0]["top1"] > 90


PROMPTED = """
class Prompted(tagvec.Recipe):
    GRID = {"words": [1, 2]}

    def transform(self, classes):
        texts = [" ".join(names[0].split()[: self.words]) for names in classes.names]
        return classes.embed([f"a photo of a {text}" for text in texts])
"""


def test_a_recipe_embeds_any_text_and_is_searched_if_there_are_images(tagvec, inputs, write_code):
    write_code(PROMPTED)
    command = "prototypes classes.tsv --vectors words.txt --recipe my_code:Prompted --out mine.npz"
    tagvec(command)
    assert np.flatnonzero(np.load("mine.npz")["vectors"][0]).tolist() == [0, 10]  # red, photo
    assert "chosen words 2" in tagvec(command, "--features features.npz").err
    assert np.flatnonzero(np.load("mine.npz")["vectors"][0]).tolist() == [0, 5, 10]


def test_a_recipe_reads_the_parents_that_it_asks_for(tagvec, inputs, write_code):
    Path("two.csv").write_text("name,parent\nred,tiger\ngreen,horse\n")
    command = "prototypes two.csv --vectors words.txt --recipe my_code:WithParent --out mine.npz"
    tagvec(command)
    saved = np.load("mine.npz")
    assert (saved["vectors"][0, [0, 5]] * saved["norms"][0]).tolist() == pytest.approx([1, 0.25])
    write_code("WithParent.ANCESTORS = 0")
    assert "set the recipe's ANCESTORS" in tagvec.error(command)


@pytest.mark.parametrize("result", ["1 / 0", "np.ones(3)", "classes.name_vectors * np.nan"])
def test_a_broken_recipe_is_named_and_the_others_finish(tagvec, inputs, write_code, result):
    write_code(f"class Bad(tagvec.Recipe):\n    def transform(self, classes): return {result}")
    Path("run.toml").write_text(f'recipes = ["my_code:Bad", "name"]\n{WORDS}{DATASET}')
    results = pipeline.run("run.toml")
    assert [row["recipe"] for row in results["summary"]] == ["name"]
    assert "the recipe my_code:Bad failed: transform" in results["failures"][0]
    assert "my_code:Bad" in tagvec.error("publish run.toml --to releases")
    assert not list(Path().glob("releases/*/v1"))


def test_a_classifier_imports_only_the_plugins_that_the_user_names(tagvec, inputs, write_code):
    write_code(PROMPTED)
    own = "--model my_code:NearestMean --recipe my_code:Prompted"
    tagvec("fit features.npz --classes classes.tsv --vectors words.txt --out fitted", own)
    write_code(PROMPTED)
    classify = "classify features.npz --classes classes.tsv --model fitted --top 1 --format csv"
    error = tagvec.error(classify)
    assert error.endswith("--plugin my_code:NearestMean --plugin my_code:Prompted")
    assert tagvec.error(classify, "--plugin my_code:NearestMean").endswith(
        "with --plugin my_code:Prompted"
    )
    assert "my_code" not in sys.modules

    labels = tagvec(classify, "--plugin my_code:NearestMean --plugin my_code:Prompted").out
    ids = [line.split(",")[2] for line in labels.splitlines()[1:]]
    assert np.mean(np.load("features.npz")["labels"] == ids) > 0.9


def test_a_classifier_refuses_a_plugin_whose_file_has_changed(tagvec, inputs, write_code):
    fit = "fit features.npz --classes classes.tsv --vectors words.txt --out fitted"
    tagvec(fit, "--model my_code:NearestMean")
    classify = "classify features.npz --classes classes.tsv --model fitted"
    write_code()
    assert "has changed" not in tagvec(classify, "--plugin my_code:NearestMean").err
    write_code("NearestMean.more = 1")
    assert "has changed" in tagvec.error(classify, "--plugin my_code:NearestMean")


@pytest.mark.parametrize("result", ["rows - rows.mean(axis=0)", "rows @ rows.T"])
def test_a_classifier_refuses_a_recipe_that_mixes_classes(tagvec, inputs, write_code, result):
    write_code(
        "class Mixed(tagvec.Recipe):\n    def transform(self, classes):\n"
        f"        rows = classes.name_vectors\n        return {result}"
    )
    fit = "fit features.npz --classes classes.tsv --vectors words.txt --out fitted"
    assert "must not depend on the other" in tagvec.error(fit, "--recipe my_code:Mixed")


def test_a_setting_of_any_type_is_shown(tagvec, inputs, write_code):
    write_code("NearestMean.GRID |= {'how': ['well'], 'link': [np.tanh], 'none': [None]}")
    assert "how well, link tanh" in tagvec("evaluate", inputs, "--model my_code:NearestMean").out
    Path("run.toml").write_text(f'models = "my_code:NearestMean"\n{WORDS}{DATASET}')
    tagvec("run run.toml --out out")
    tagvec("report out --out table.tex")


def test_a_model_that_learns_objects_cannot_be_saved(tagvec, inputs, write_code):
    write_code(
        "class Boxed(NearestMean):\n    def fit(self, *arrays):\n"
        "        super().fit(*arrays)\n        self.box = {'weights': self.weights}"
    )
    command = "fit features.npz --classes classes.tsv --vectors words.txt --out fitted"
    assert "its attribute 'box' is a dict" in tagvec.error(command, "--model my_code:Boxed")


def test_a_release_imports_no_recipe_that_the_user_has_not_named(tagvec, inputs, write_code):
    write_code(PROMPTED)
    Path("run.toml").write_text(f'{WORDS}{DATASET}[publish]\nto = "releases"\n')
    tagvec("publish run.toml --recipe my_code:Prompted")
    write_code(PROMPTED)
    release = pipeline.load_release("releases/animals")
    assert release.about["prototypes"]["recipe"] == "my_code:Prompted"
    tagvec("diff releases/animals releases/animals")
    quick = "publish run.toml --quick --classes classes.tsv --name more"
    assert "name it with --recipe" in tagvec.error(quick)
    assert "my_code" not in sys.modules
    tagvec(quick, "--recipe my_code:Prompted")


def test_a_config_scores_ready_prototypes_as_evaluate_does(tagvec, inputs):
    ready = '[embeddings.mine]\nprototypes = "prototypes.npz"\n'
    Path("run.toml").write_text(ready + DATASET)
    [row] = tagvec("run run.toml --out out --json").json()["scores"]
    alone = tagvec("evaluate", inputs, "--json")
    assert (row["embedding"], row["recipe"]) == ("mine", None)
    assert row["per_class_top1"] == alone.json()["per_class_top1"]
    assert "reused" in alone.err

    Path("run.toml").write_text(ready + WORDS + DATASET)
    tagvec("publish run.toml --to releases")
    about = json.loads(Path("releases/animals/v1/release.json").read_text())
    assert about["prototypes"]["recipe"] == "name"

    np.savez("prototypes.npz", ids=["red_tiger"], vectors=[[1.0]])
    assert "prototypes.npz lack the classes" in tagvec.error("run run.toml")
