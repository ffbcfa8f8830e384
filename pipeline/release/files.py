"""The files of one release, and the list of their checksums, which `sha256sum -c` also reads."""

import hashlib
import re
from pathlib import Path

from pipeline.errors import InputError
from pipeline.store.manifest import list_files

FORMAT_VERSION = 1
SUMS, ABOUT, CARD = "SHA256SUMS", "release.json", "README.md"
VECTORS, PROTOTYPES, CLASSES, SCORES = "vectors", "prototypes.npz", "classes.csv", "scores.json"
EXPORTS = {
    "word2vec-text": "vectors.txt",
    "word2vec-binary": "vectors.bin",
    "fasttext-bin": "fasttext.bin",
    "parquet": "vectors.parquet",
    "safetensors": "vectors.safetensors",
}
SUM_LINE = re.compile(rb"([0-9a-f]{64})  ((?:\w[\w.-]*/)?\w[\w.-]*)\n")


def write_sums(folder: Path) -> None:
    lines = (f"{entry.sha256}  {name}\n" for name, entry in list_files(folder).items())
    (folder / SUMS).write_bytes("".join(lines).encode())


def read_sums(text: bytes, source: str) -> dict[str, str]:
    lines = [SUM_LINE.fullmatch(line) for line in text.splitlines(keepends=True)]
    sums = {line[2].decode(): line[1].decode() for line in lines if line}
    if len(sums) != len(lines) or not sums.keys() >= {ABOUT, PROTOTYPES}:
        raise InputError(f"{source}: {SUMS} is damaged")
    return sums


def checksum_of(sums: bytes) -> str:
    return hashlib.sha256(sums).hexdigest()
