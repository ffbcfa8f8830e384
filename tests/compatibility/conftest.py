import json
import tarfile
from pathlib import Path

import pytest


@pytest.fixture
def released(tmp_path):
    """Unpack what commit 6e7d112 wrote into the test's folder, and return that commit's answers."""
    with tarfile.open(Path(__file__).with_name("released.tar.gz")) as archive:
        for member in archive:
            path = tmp_path / member.name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(archive.extractfile(member).read().replace(b"<home>", bytes(tmp_path)))
    return json.loads((tmp_path / "answers.json").read_text())
