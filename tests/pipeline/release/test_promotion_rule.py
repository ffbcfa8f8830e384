"""Random sequences of commands, after each of which the rule for `latest` must hold."""

import contextlib
import json
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import pipeline
from tests.support import ANIMALS, COLOURS, write_jsonl, write_world

MARGIN = 1
MIN_COVERAGE = 0.65
CONFIG = """
threads = 1
[corpora.photos]
files = "photos*.jsonl"
min_users = {min_users}
[embeddings.svd]
dim = 12
start_from = "latest"
[datasets.animals]
classes = "classes.tsv"
features = "features.npz"
[publish]
to = "out"
formats = ["word2vec-text"]
"""
versions = st.integers(0, 99)


class Operator(RuleBasedStateMachine):
    """Keeps its own record of what it did, and judges the target's files by that."""

    def __init__(self, tagvec):
        super().__init__()
        self.tagvec = tagvec
        self.cleanup = contextlib.ExitStack()
        folder = self.cleanup.enter_context(tempfile.TemporaryDirectory(dir="."))
        self.cleanup.enter_context(contextlib.chdir(folder))
        write_world(Path())
        self.owners = []  # each has one private word
        self.owners_in = {}  # by version
        self.forgotten_versions = set()
        self.withdrawn = set()
        self.rollback = False
        self.latest = None
        self.count = 0
        self.additions = 0

    def teardown(self):
        self.cleanup.close()

    def index(self):
        return json.loads(Path("out/animals/index.json").read_text())

    def about(self, version):
        return json.loads(Path(f"out/animals/v{version}/release.json").read_text())

    def top1(self, version):
        return self.index()["releases"][version - 1]["validation"]["top1"]

    def publish(self, command, owners):
        finished = self.tagvec.run([command])
        if finished.code:
            assert "was withdrawn" in finished.err or "forgotten owner" in finished.err
            return None
        version = int(finished.out.rpartition("/v")[2])
        self.count = max(self.count, version)
        self.owners_in.setdefault(version, set(owners))

        before, after = self.latest, self.index()["latest"]
        about = self.about(version)
        may_move = not self.rollback and about["coverage"]["share"] >= MIN_COVERAGE
        if after != before:
            assert after == version
            assert may_move
            if before:
                assert about["space"] == self.about(before)["space"]
                assert self.top1(version) >= self.top1(before) - MARGIN
        else:
            assert before or not may_move  # a fit release never leaves the series without one
        self.latest = after
        return version

    @rule(min_users=st.sampled_from([1, 3]))
    def publish_the_corpus(self, min_users):
        self.additions += 1
        owner = f"person{self.additions}"
        self.owners.append(owner)
        photo = {"owner": owner, "tags": ["tiger", "tigera", f"secret{owner}x"]}
        write_jsonl(Path(f"photos-{owner}.jsonl"), [photo])
        Path("run.toml").write_text(CONFIG.format(min_users=min_users))
        version = self.publish("publish run.toml", self.owners)
        if version and min_users > 1:
            assert "secret" not in Path(f"out/animals/v{version}/vectors.txt").read_text()

    @rule(seed=st.integers(0, 2), kind=st.sampled_from(["good", "bad", "narrow", "few words"]))
    def publish_other_vectors(self, seed, kind):
        words = ["red", "tiger"] if kind == "few words" else COLOURS + ANIMALS
        rows = np.random.default_rng(seed).normal(size=(len(words), 6 if kind == "narrow" else 12))
        if kind == "bad":
            rows[5:] = rows[5]
        lines = (f"{w} {' '.join(map(str, row))}\n" for w, row in zip(words, rows, strict=True))
        Path("v.txt").write_text("".join(lines))
        flags = "--classes classes.tsv --features features.npz --name animals --to out"
        self.publish(f"publish v.txt {flags}", owners=[])

    @precondition(lambda self: self.count)
    @rule(command=st.sampled_from(["promote", "rollback"]), number=versions)
    def choose_by_hand(self, command, number):
        version = number % self.count + 1
        finished = self.tagvec.run([command, f"out/animals/v{version}"])
        assert bool(finished.code) == (version in self.forgotten_versions | self.withdrawn)
        if not finished.code:
            self.latest = version
            self.rollback = command == "rollback"

    @precondition(lambda self: self.count)
    @rule(number=versions)
    def withdraw(self, number):
        version = number % self.count + 1
        self.tagvec("withdraw", f"out/animals/v{version}", "--reason test")
        self.withdrawn.add(version)
        self.follow_fallback()

    @precondition(lambda self: self.owners)
    @rule(number=versions)
    def forget(self, number):
        owner = self.owners.pop(number % len(self.owners))
        self.tagvec("forget", owner)
        for version, owners in self.owners_in.items():
            if owner in owners:
                self.forgotten_versions.add(version)
        self.follow_fallback()

    def follow_fallback(self):
        """If `latest` is gone, only an earlier `latest` of the same space may take its place."""
        if self.latest in self.forgotten_versions | self.withdrawn:
            index = self.index()
            old, new = self.latest, index["latest"]
            if new:
                assert new < old
                assert index["releases"][new - 1]["promoted"]
                assert index["releases"][new - 1]["space"] == index["releases"][old - 1]["space"]
            self.latest = new

    @precondition(lambda self: self.count)
    @invariant()
    def latest_is_usable_and_forgotten_releases_are_not(self):
        assert self.index()["latest"] == self.latest
        assert self.latest not in self.forgotten_versions | self.withdrawn
        if self.latest:
            self.tagvec("verify out/animals")
        for version in self.forgotten_versions - self.withdrawn:
            self.tagvec("verify", f"out/animals/v{version}")
            with pytest.raises(ValueError, match="forgotten owner"):
                pipeline.load_release(f"out/animals/v{version}")


@pytest.mark.slow
def test_the_rule_holds_after_every_step(tagvec):
    # Shrinking would take minutes, and a failing sequence is short as it is.
    limits = settings(max_examples=20, stateful_step_count=15, phases=[Phase.generate])
    run_state_machine_as_test(lambda: Operator(tagvec), settings=limits)
