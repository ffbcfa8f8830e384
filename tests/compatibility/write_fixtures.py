"""Writes COMMIT.tar.gz: files that a released commit made from invented data, and its answers.

    PYTHONPATH=CHECKOUT OMP_NUM_THREADS=1 python tests/compatibility/write_fixtures.py COMMIT

The archive stands for what users have on their disks. Never write it with later code.
"""

import contextlib
import io
import json
import os
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np

import pipeline
from embeddings.vectors.formats import WRITERS
from pipeline.cli import main
from tests.flickr_server import FlickrServer, generated
from tests.support import ANIMALS, COLOURS, write_jsonl
from zsl.models import MODELS

COMMIT = sys.argv[1]
ARCHIVE = Path(__file__).resolve().with_name(f"{COMMIT}.tar.gz")
HOME = b"<home>"  # stands for the folder that the archive is unpacked in

# Every trainer's settings are spelled out, so that its defaults are free to change.
SKIPGRAM = "dim = 8\nepochs = 20\nlearning_rate = 0.05\nseed = 0\nnegatives = 5\nsample = 0.1"
SUBWORDS = "min_n = 3\nmax_n = 5\nbuckets = 100"
CONFIG = f"""\
version = 1
threads = 1
models = ["ridge-s2v", "eszsl"]

[corpora.photos]
files = "photos.jsonl"

[embeddings.word2vec]
{SKIPGRAM}

[embeddings.fasttext]
{SKIPGRAM}
{SUBWORDS}

[embeddings.glove]
dim = 8
epochs = 20
learning_rate = 0.05
seed = 0
x_max = 10
alpha = 0.75

[embeddings.svd]
dim = 8
seed = 0
alpha = 0.75

[embeddings.stock]
model = "word2vec"
engine = "reference"
{SKIPGRAM}

[datasets.animals]
features = "features.npz"
classes = "classes.tsv"

[publish]
to = "releases"
embedding = "fasttext"
"""
TRAINED = ["word2vec", "fasttext", "glove", "svd", "stock"]
SVD = "--vectors out/vectors/photos/svd"
BOTH = f"{SVD} --vectors exports/word2vec-text"
RECIPES = {
    "name": SVD,
    "name+definition+parent": SVD,
    "name+visualness": f"{SVD} --visualness visualness.csv",
    "name+attention": SVD,
    "best": BOTH,
}
PLUGIN = """\
import numpy as np


class Mine:
    def fit(self, features, labels, prototypes):
        self.weights = np.linalg.lstsq(prototypes[labels], features, rcond=0.01)[0]

    def scores(self, features, prototypes):
        return features @ (prototypes @ self.weights).T
"""
# Their weights would take megabytes. The others cover each way of saving a model.
LEFT_OUT = ("f-clswgan", "se-gzsl", "gcnz", "adgpm")


def tagvec(command):
    """Run a command, and return what it prints."""
    print("tagvec", command, flush=True)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            main(command.split())
        except SystemExit as stop:
            assert stop.code == 0, command
    return printed.getvalue()


def write_inputs():
    """Photos, features and class lists of coloured animals."""
    rng = np.random.default_rng(0)
    words = COLOURS + ANIMALS
    photos = [
        {
            "id": f"{word}{number}",
            "owner": f"user{rng.integers(30)}",
            "tags": [
                word,
                *(f"{word}{end}" for end in rng.choice(list("abc"), 2)),
                words[number % 10],
            ],
        }
        for word in words
        for number in range(25)
    ]
    write_jsonl(Path("photos.jsonl"), photos)

    looks = {word: rng.normal(size=8) for word in words}
    rows, features, labels = [], [], []
    for colour_number, colour in enumerate(COLOURS):
        for animal_number, animal in enumerate(ANIMALS):
            split = "unseen" if colour_number == animal_number else "seen"
            texts = f"{colour} {animal}\t{colour}a {animal}b {animal}c\t{animal}a"
            rows.append(f"{colour}_{animal}\t{texts}\t{split}")
            features += list(looks[colour] + looks[animal] + rng.normal(0, 0.5, (4, 8)))
            labels += [f"{colour}_{animal}"] * 4
    features = np.array(features, np.float32)
    np.savez("features.npz", features=features, labels=labels)
    np.savez("new-images.npz", features=features[::24], labels=labels[::24])
    for name, listed in {"classes": rows, "few": rows[1:9], "unseen": rows[::6]}.items():
        header = "id\tname\tdefinition\tparent\tsplit"
        Path(f"{name}.tsv").write_text("\n".join([header, *listed]) + "\n")
    scores = [f"{word}{end},{-rng.uniform(1, 9):.2f}\n" for word in words for end in "ab"]
    Path("visualness.csv").write_text("word,visualness\n" + "".join(scores))
    Path("queries.csv").write_text("query\ntiger\n")
    Path("run.toml").write_text(CONFIG)


def write_state():
    """A stored Flickr query and a forgotten owner. Returns the command that collected it."""
    with FlickrServer(generated({"tiger": 20}, owners=4)) as server:
        os.environ.update(FLICKR_API_KEY=server.key, FLICKR_API_SECRET="any")
        collect = f"collect queries.csv --endpoint {server.url}"
        tagvec(f"{collect} --out collected")
    tagvec("import photos.jsonl --out corpus")
    tagvec("pairs corpus --out stale-pairs")
    tagvec("forget user0")
    return collect


def write_stages():
    """Run the commands that users run, and return those that must find their stages again."""
    commands = [
        "import photos.jsonl --out corpus",
        "pairs corpus --out pairs",
        "pairs corpus --no-user-filter --min-users 2 --share 0.5 --out unfiltered-pairs",
        "run run.toml --out out",
        "train pairs --model svd --dim 8 --alpha 0.75 --out svd",
    ]
    for command in commands:
        tagvec(command)
    Path("exports").mkdir()
    for name in WRITERS:
        tagvec(f"export out/vectors/photos/fasttext --format {name} --out exports/{name}")

    later = []
    for recipe, vectors in RECIPES.items():
        flags = f"--recipe {recipe} {vectors}"
        later.append(f"prototypes classes.tsv {flags} --features features.npz --out {recipe}.npz")
        later.append(f"fit features.npz --classes classes.tsv {flags} --out models/recipe-{recipe}")
    later.append(f"prototypes classes.tsv {SVD} --out default.npz")
    later.append("evaluate --features features.npz --classes classes.tsv --prototypes name.npz")
    for model in MODELS:
        if not MODELS[model].ATTRIBUTES_ONLY and model not in LEFT_OUT:
            later.append(
                f"fit features.npz --classes few.tsv {SVD} --model {model} --out models/{model}"
            )
    for command in later:
        tagvec(command)
    return commands + later


def write_releases():
    """Two versions of one list, and a quick release of another."""
    tagvec("publish svd --classes classes.tsv --features features.npz --name animals --to releases")
    commands = ["publish run.toml --margin 100", "publish run.toml --quick --classes unseen.tsv"]
    for command in commands:
        tagvec(command)
    return commands


def write_later_features():
    """What 6e7d112 could not make: a plug-in's classifier, a blend, a warm start, a rollback."""
    Path("old_plugin.py").write_text(PLUGIN)
    tagvec(f"fit features.npz --classes few.tsv {SVD} --model old_plugin:Mine --out plugin-model")
    tagvec("train pairs --start-from exports/word2vec-text --model blend --tag-dim 2 --out blend")

    write_jsonl(Path("private.jsonl"), [{"id": "p", "owner": "user5", "tags": ["tiger", "xyzzy"]}])
    tagvec("import photos.jsonl private.jsonl --out private-corpus")
    tagvec("pairs private-corpus --min-users 1 --out private-pairs")
    tagvec("train private-pairs --model svd --dim 8 --out private")
    tagvec("train pairs --start-from private --out trained-on")

    for vectors in ("svd", "out/vectors/photos/glove"):
        tagvec(f"publish {vectors} --classes classes.tsv --rows none --to rolled-back")
    tagvec("rollback rolled-back/classes")


def json_answers():
    """What each of these commands prints."""
    commands = [
        "releases releases --json",
        "evaluate --features features.npz --classes classes.tsv --prototypes best.npz --model best"
        " --generalised --json",
        "neighbours releases/unseen tiger --top 3 --json",
    ]
    for model in sorted(Path("models").iterdir()):
        commands.append(f"classify new-images.npz --model {model} --classes unseen.tsv --json")
    return {command: json.loads(tagvec(command)) for command in commands}


def vector_answers():
    answers = {}
    for path in [*(f"out/vectors/photos/{name}" for name in TRAINED), *Path("exports").iterdir()]:
        vectors = pipeline.load_vectors(path)
        guess = vectors.guess("tigers")
        answers[str(path)] = {
            "words": list(vectors.words),
            "tiger": vectors["tiger"].tolist(),
            "tigers": None if guess is None else guess.tolist(),
            "nearest": vectors.nearest(vectors["tiger"], 3),
        }
    return answers


def release_answers():
    answers = {}
    for location in ("releases/animals", "releases/animals/v1", "releases/unseen"):
        release = pipeline.load_release(location)
        answers[location] = {
            "name": release.name,
            "version": release.version,
            "ids": release.ids,
            "prototypes": release.prototypes.tolist(),
            "tiger": release.vectors["tiger"].tolist(),
            "about": release.about,
        }
    return answers


def pack(home):
    """Archive the folder, without its own path or its owner's name."""
    with tarfile.open(ARCHIVE, "w:gz") as archive:
        # Files of one name are alike, and compress best side by side.
        for path in sorted(home.rglob("*"), key=lambda path: (path.name, path)):
            if path.is_file():
                content = path.read_bytes().replace(bytes(home), HOME)
                member = tarfile.TarInfo(path.relative_to(home).as_posix())
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))


def write_archive():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        home = Path.cwd()
        os.environ["XDG_CACHE_HOME"] = str(home / "cache")
        os.environ["TAGVEC_ROWS"] = "none"
        sys.dont_write_bytecode = True
        write_inputs()
        answers = {"collect": write_state(), "finished": write_stages() + write_releases()}
        if COMMIT != "6e7d112":
            write_later_features()
        answers["printed"] = json_answers()
        answers["vectors"] = vector_answers()
        answers["releases"] = release_answers()
        answers["run"] = pipeline.run("run.toml")
        Path("answers.json").write_text(json.dumps(answers))
        shutil.rmtree("cache")
        pack(home)


if __name__ == "__main__":
    write_archive()
