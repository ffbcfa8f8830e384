import json
import tarfile
from pathlib import Path

import pytest


@pytest.fixture(params=["6e7d112", "3e71372"])
def commit(request):
    return request.param


@pytest.fixture
def released(commit, tmp_path):
    """Unpack what a released commit wrote into the test's folder, and return its answers."""
    with tarfile.open(Path(__file__).with_name(f"{commit}.tar.gz")) as archive:
        for member in archive:
            path = tmp_path / member.name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(archive.extractfile(member).read().replace(b"<home>", bytes(tmp_path)))
    return json.loads((tmp_path / "answers.json").read_text())
