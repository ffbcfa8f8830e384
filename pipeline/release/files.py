"""The files of one release, and the list of their checksums, which `sha256sum -c` also reads."""

import hashlib
import re
from pathlib import Path

from pipeline.errors import InputError
from pipeline.store.manifest import list_files

FORMAT_VERSION = 1
SUMS = "SHA256SUMS"
ABOUT = "release.json"
CARD = "README.md"
VECTORS = "vectors"
PROTOTYPES = "prototypes.npz"
CLASSES = "classes.csv"
SCORES = "scores.json"
EXPORTS = {
    "word2vec-text": "vectors.txt",
    "word2vec-binary": "vectors.bin",
    "fasttext-bin": "fasttext.bin",
    "parquet": "vectors.parquet",
    "safetensors": "vectors.safetensors",
}
SUM_LINE = re.compile(rb"([0-9a-f]{64})  ((?:\w[\w.-]*/)?\w[\w.-]*)\n")


def is_release_file(name: str) -> bool:
    """Whether a release may have a file of this name."""
    own = (SUMS, ABOUT, CARD, PROTOTYPES, CLASSES, SCORES, *EXPORTS.values())
    return name in own or name.startswith(f"{VECTORS}/")


def alignment_warning(release: str, problem: str) -> str:
    """Say what follows for a user from the `not_aligned` of a release's `release.json`."""
    return f"{release} is in another space, since {problem}; fit classifiers on it again"


def write_sums(folder: Path) -> None:
    """Write SHA256SUMS, with the checksum of every file in the folder."""
    lines = (f"{entry.sha256}  {name}\n" for name, entry in list_files(folder).items())
    (folder / SUMS).write_bytes("".join(lines).encode())


def read_sums(text: bytes, source: str) -> dict[str, str]:
    """Parse SHA256SUMS into checksums by file name. `source` names the release in errors."""
    lines = text.splitlines(keepends=True)
    sums = {}
    for line in lines:
        match = SUM_LINE.fullmatch(line)
        if match:
            checksum, name = match.groups()
            sums[name.decode()] = checksum.decode()
    if len(sums) != len(lines) or ABOUT not in sums or PROTOTYPES not in sums:
        raise InputError(f"{source}: {SUMS} is damaged")
    return sums


def checksum_of(sums: bytes) -> str:
    """Return the checksum of a whole release, which is that of its SHA256SUMS."""
    return hashlib.sha256(sums).hexdigest()
