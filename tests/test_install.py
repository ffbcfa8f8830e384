"""A wheel and a git URL each install outside the checkout, and the wheel runs the demo there."""

import json
import shlex
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support import ROOT, run_in_shell, tutorial_steps, unavailable

pytestmark = pytest.mark.slow

# pip builds with this environment's setuptools, and so needs no registry.
OFFLINE = ("--no-deps", "--no-index", "--no-build-isolation", "--disable-pip-version-check")


@pytest.fixture(autouse=True)
def without_the_checkout(monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)


def run(*command):
    finished = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


def install(source, tmp_path):
    if not (ROOT / ".git").exists():
        unavailable("this is not a git checkout")
    target = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "pip", "wheel", *OFFLINE, "--wheel-dir", "dist", target)
        [target] = Path("dist").glob("tagvec-*.whl")

    # torch takes 5 GB, so the new environment borrows its dependencies from this one.
    venv.create("env")
    python = tmp_path / "env/bin/python"
    packages = run(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))").strip()
    Path(packages, "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    run(python, "-m", "pip", "install", *OFFLINE, "--ignore-installed", target)
    homes = run(python, "-c", "import pipeline as p, zsl as z, embeddings as e; print(p, z, e)")
    assert homes.count(packages) == 3


def test_a_git_url_gives_the_command(tmp_path):
    install("git", tmp_path)
    assert "prototypes" in run(tmp_path / "env/bin/tagvec", "--help")
    [about] = Path("env").glob("lib/*/site-packages/tagvec-*.dist-info")
    assert "License-Expression: MIT" in (about / "METADATA").read_text()
    assert (about / "licenses/LICENSE").read_text().startswith("MIT License")


@pytest.mark.downloads_model
@pytest.mark.takes_minutes
def test_the_demo_and_the_rest_of_the_tutorial_run_from_a_wheel(tmp_path):
    install("wheel", tmp_path)
    programs = tmp_path / "env/bin"
    assert (programs / "tagvec").is_file()
    _, _, (demo, *later_steps) = tutorial_steps()
    printed = run_in_shell(demo, programs)
    assert "stand-in for Flickr and ImageNet-500" in printed
    assert "ridge-s2v" in Path("tagvec-demo/report.html").read_text()
    summary = json.loads(Path("tagvec-demo/results.json").read_text())["summary"]
    top1 = {(row["embedding"], row["model"]): row["top1"] for row in summary}
    assert len(top1) == 6
    assert top1["word2vec", "ridge-s2v"] > 15  # chance is 0.5
    assert top1["glove", "ridge-s2v"] > 12  # 3.5 without noise pairs

    suggested = [
        shlex.split(line) for line in printed.splitlines() if "tagvec-demo/vectors" in line
    ]
    assert len(suggested) == 2
    for _, *arguments in suggested:
        run(programs / "tagvec", *arguments)
    for step in later_steps:
        run_in_shell(step, programs)
