"""A command imports only what it needs, since imports take much of a short command's time."""

import subprocess
import sys

from pipeline.cli import COMMANDS

LIST_MODULES = """
import atexit, sys
from pipeline.cli import main
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
main()
"""
NOT_FOR_TRAINING = {
    "duckdb",
    "embeddings.recipes",
    "fsspec",
    "jinja2",
    "numba",
    "pandas",
    "pipeline.classes",
    "pipeline.report.text",
    "pipeline.sources",
    "pipeline.workflows.config",
    "pipeline.zeroshot",
    "pyarrow.compute",
    "pyarrow.dataset",
    "regex",
    "scipy",
    "torch",
    "zsl.models",
}


def run(*arguments):
    command = [sys.executable, "-c", LIST_MODULES, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_train_imports_neither_other_commands_nor_their_libraries():
    result = run("train", "--help")
    assert "--model" in result.stdout
    loaded = set(result.stderr.split())
    assert "pipeline.cli.training" in loaded
    assert not loaded & NOT_FOR_TRAINING


def test_the_help_lists_every_command():
    lines = run("--help").stdout.partition("Commands:\n")[2].splitlines()
    assert [line.split()[0] for line in lines] == list(COMMANDS)


def test_a_typo_gets_a_suggestion():
    assert "Did you mean 'train'" in run("trian").stderr
