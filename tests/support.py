"""Small data with a planted answer, and brute-force oracles."""

import json
import os
import subprocess
from collections import Counter, defaultdict
from itertools import combinations
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from markdown_it import MarkdownIt

from embeddings.trainers.counts import CorpusSize, PairBlock

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared" / "data"
COLOURS = ["red", "green", "blue", "yellow", "violet"]
ANIMALS = ["tiger", "horse", "eagle", "whale", "snake"]


def tutorial_steps():
    """The tutorial's shell blocks: the setup, those that label photos, and those of the demo."""
    tokens = MarkdownIt().parse((ROOT / "docs/tutorial.md").read_text("utf-8"))
    setup, *steps = [token.content for token in tokens if token.info == "sh"]
    demo = steps.index("tagvec demo\n")
    return setup, steps[:demo], steps[demo:]


def run_in_shell(script, programs):
    """Run a script with the folder `programs` first on the path, and return its output."""
    environment = os.environ | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    command = ["bash", "-e", "-c", script]
    finished = subprocess.run(command, env=environment, capture_output=True, text=True)
    print(script, finished.stderr, finished.stdout, sep="\n")
    assert finished.returncode == 0
    return finished.stdout


def unavailable(reason):
    """Skip, except in CI, where everything must be there."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def write_jsonl(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), "utf-8")
    return path


def read_corpus(folder="corpus"):
    files = sorted(Path(folder).glob("*.parquet"))
    return [record for file in files for record in pq.read_table(file).to_pylist()]


def read_manifest(folder="corpus"):
    return json.loads(Path(folder, "manifest.json").read_text())


def read_counts(folder):
    """A pairs folder as {(word, word): count} and {word: users}, checking its layout on the way."""
    vocabulary = pq.read_table(folder / "vocab.parquet").to_pydict()
    assert vocabulary["id"] == list(range(len(vocabulary["id"])))
    words = vocabulary["word"]
    rows = list(zip(*pq.read_table(folder / "pairs").to_pydict().values(), strict=True))
    assert all(a < b for a, b, _ in rows)
    counts = {tuple(sorted((words[a], words[b]))): count for a, b, count in rows}
    assert len(counts) == len(rows)
    return counts, dict(zip(words, vocabulary["users"], strict=True))


def brute_force(photos, min_users=1, user_filter=True):
    """The same, from (user, set of words) for each distinct photo."""
    users = defaultdict(set)
    for user, words in photos:
        for word in words:
            users[word].add(user)
    kept = {word: len(who) for word, who in users.items() if len(who) >= min_users}
    votes = {
        (user if user_filter else number, pair)
        for number, (user, words) in enumerate(photos)
        for pair in combinations(sorted(words & kept.keys()), 2)
    }
    return dict(Counter(pair for _, pair in votes)), kept


class MemoryPairs:
    window = 0

    def __init__(self, words, counts, blocks=1):
        self.words = words
        self.rows = np.array([(a, b, count) for (a, b), count in counts.items()]).reshape(-1, 3)
        self.size = CorpusSize(len(words), int(self.rows[:, 2].sum()))
        self.block_count = blocks

    @property
    def users(self):
        """The fewest users that could give these counts."""
        users = np.ones(len(self.words), np.int64)
        np.maximum.at(users, self.rows[:, 0], self.rows[:, 2])
        np.maximum.at(users, self.rows[:, 1], self.rows[:, 2])
        return users

    def blocks(self):
        for block in np.array_split(self.rows, self.block_count):
            a, b, counts = block.T
            yield PairBlock(a.astype(np.int32), b.astype(np.int32), counts.copy())


def topic_pairs(topics=4, size=12, blocks=1):
    """Words pair often within their topic and rarely outside it. Spelling gives nothing away."""
    rng = np.random.default_rng(0)
    words = [
        "".join(rng.choice(list("abcdefghijklmnopqrstuvwxyzé猫"), 7)) for _ in range(topics * size)
    ]
    counts = {
        (a, b): rng.integers(100, 300) if a // size == b // size else rng.integers(1, 4)
        for a, b in combinations(range(len(words)), 2)
    }
    return MemoryPairs(words, counts, blocks), {word: n // size for n, word in enumerate(words)}


def write_world(folder):
    """Photos, features and a class list of coloured animals. Unseen classes are new mixtures."""
    rng = np.random.default_rng(0)
    photos = [
        {
            "id": f"{word}{number}",
            "owner": f"user{rng.integers(40)}",
            "tags": [word, *(f"{word}{end}" for end in rng.choice(list("abcdef"), 3))],
        }
        for word in COLOURS + ANIMALS
        for number in range(60)
    ]
    write_jsonl(folder / "photos.jsonl", photos)
    looks = {word: rng.normal(size=24) for word in COLOURS + ANIMALS}
    lines, features, labels = ["id\tname\tsplit"], [], []
    for row, colour in enumerate(COLOURS):
        for column, animal in enumerate(ANIMALS):
            split = "unseen" if row == column else "seen"
            lines.append(f"{colour}_{animal}\t{colour} {animal}\t{split}")
            features += list(looks[colour] + looks[animal] + rng.normal(0, 0.3, (8, 24)))
            labels += [f"{colour}_{animal}"] * 8
    (folder / "classes.tsv").write_text("\n".join(lines) + "\n")
    np.savez(folder / "features.npz", features=features, labels=labels)
    (folder / "run.toml").write_text(CONFIG)


CONFIG = """\
threads = 1
models = ["ridge-s2v", "eszsl"]

[corpora.photos]
files = "photos.jsonl"
min_users = 2

[embeddings.word2vec]
dim = 16

[embeddings.glove]
dim = 16

[datasets.animals]
features = "features.npz"
classes = "classes.tsv"
"""


def zipf_pairs(words=640, topics=16, draws=60_000):
    """Frequencies fall as 1 / rank, and four pairs in five keep to one topic."""
    rng = np.random.default_rng(0)
    frequencies = 1 / np.arange(1, words + 1)
    a, b = rng.choice(words, (2, draws), p=frequencies / frequencies.sum())
    b = np.where(rng.random(draws) < 0.8, b - b % topics + a % topics, b)
    counts = Counter(
        (min(pair), max(pair)) for pair in zip(a, b, strict=True) if pair[0] != pair[1]
    )
    names = ["".join(rng.choice(list("abcdefghijklmnopqrstuvwxyz"), 7)) for _ in range(words)]
    return MemoryPairs(names, counts), {name: n % topics for n, name in enumerate(names)}
