"""Every command, flag, config key and public Python name of commit 6e7d112 is still offered."""

import json
import tomllib
from pathlib import Path

import pytest

from tests.compatibility import interface

RELEASED = json.loads(interface.RECORD.read_text())
EVERY_KEY = Path(__file__).with_name("every_key.toml").read_text()


@pytest.fixture(scope="module")
def commands():
    return interface.commands()


@pytest.mark.parametrize("name", RELEASED["commands"])
def test_a_command_takes_its_arguments_and_flags(commands, name):
    then, now = RELEASED["commands"][name], commands[name]
    assert len(now["arguments"]) >= len(then["arguments"])
    for old, new in zip(then["arguments"], now["arguments"], strict=False):
        assert new["values"] == old["values"]
        assert old["required"] or not new["required"]
    assert not any(added["required"] for added in now["arguments"][len(then["arguments"]) :])

    assert then["flags"].keys() <= now["flags"].keys()
    for spelling, new in now["flags"].items():
        old = then["flags"].get(spelling, {})
        assert old.get("required") or not new.get("required"), spelling
        for aspect in ("values", "repeatable", "negates", "default"):
            # Such a default shows only in the result, so test_released_files.py checks it.
            if new.get(aspect) == interface.LEFT_TO_STAGE:
                continue
            if old.get(aspect) is not None:
                assert new.get(aspect) == old[aspect], f"{spelling}: {aspect}"


def test_short_help_and_version_flags_work(tagvec):
    assert "Usage: tagvec pairs" in tagvec("pairs -h").out
    assert tagvec("--version").out.startswith("tagvec ")


@pytest.fixture
def loads(tagvec, world):
    """Whether a config loads. `clean` reads its configs in turn, and stops at the first bad one."""

    def loads(config):
        Path("given.toml").write_text(config)
        error = tagvec.error("clean given.toml absent.toml --dry-run")
        print(error)
        return "absent.toml" in error

    return loads


def test_every_config_key_is_accepted(loads):
    config = tomllib.loads(EVERY_KEY)
    for table, keys in RELEASED["config"].items():
        used = config[table] if table else config
        if table in ("corpora", "embeddings", "datasets"):
            used = {key for named in used.values() for key in named}
        assert set(keys) <= set(used)
    assert loads(EVERY_KEY)
    assert not loads(EVERY_KEY + "no_such_key = 1\n")


def test_every_choice_in_a_config_is_accepted(loads):
    choices = RELEASED["choices"]
    lines = [f"models = {choices['models']}", f"recipes = {choices['recipes']}"]
    lines += ["[publish]", f"formats = {choices['exports']}"]
    lines += ["[datasets.birds]", "xlsa17 = '.'", "attributes = true"]
    for name in choices["formats"]:
        lines += [f"[corpora.{name}]", "files = 'photos.jsonl'", f"format = '{name}'"]
        lines += [f"columns.{column} = 'my {column}'" for column in choices["columns"]]
    for model, engines in choices["trainers"].items():
        for engine in engines:
            lines += [
                f"[embeddings.{engine}-{model}]",
                f"model = '{model}'",
                f"engine = '{engine}'",
            ]
    assert loads("\n".join(lines))


def assert_takes_the_same_calls(old, new):
    assert new[: len(old)] == old
    assert all(added["default"] != "required" for added in new[len(old) :])


@pytest.mark.parametrize("name", RELEASED["functions"])
def test_a_public_function_keeps_its_signature(name):
    assert_takes_the_same_calls(RELEASED["functions"][name], interface.functions()[name])
