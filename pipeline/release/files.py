"""The files of one release, their checksums, and how much of its class list it covers."""

import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pipeline.errors import InputError
from pipeline.store.manifest import list_files
from zsl.datasets.npz import read_npz
from zsl.errors import quote_first_few

FORMAT_VERSION = 1
SUMS = "SHA256SUMS"
ABOUT = "release.json"
CARD = "README.md"
VECTORS = "vectors"
PROTOTYPES = "prototypes.npz"
PROTOTYPES_TABLE = "prototypes.parquet"
CLASSES = "classes.csv"
SCORES = "scores.json"
KEYWORDS = "keywords.npz"
LEARNED = "learned.json"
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
    own = (SUMS, ABOUT, CARD, PROTOTYPES, PROTOTYPES_TABLE, LEARNED, CLASSES, SCORES, KEYWORDS)
    return name in (*own, *EXPORTS.values()) or name.startswith(f"{VECTORS}/")


def alignment_warning(release: str, problem: str) -> str:
    """Say what follows for a user from the `not_aligned` of a release's `release.json`."""
    return f"{release} is in another space, since {problem}; fit classifiers on it again"


def write_prototypes_table(prototypes: Path, path: Path) -> None:
    """Write a prototypes file as Parquet, for readers outside Python."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    arrays = read_npz(prototypes, "ids", "names", "vectors", "coverage")
    columns = {
        "id": arrays["ids"].tolist(),
        "name": arrays["names"].tolist(),
        "vector": pa.array(list(arrays["vectors"]), pa.list_(pa.float32())),
        "coverage": arrays["coverage"].tolist(),
    }
    pq.write_table(pa.table(columns, metadata={"format_version": str(FORMAT_VERSION)}), path)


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


def measure_coverage(prototypes: Path, word_weights: Path | None = None) -> dict[str, Any]:
    """The `share` of classes that are covered, and the ids of those `missing` or only `guessed`.

    Subwords give a vector for any gibberish, so a guessed name counts only beside a definition.
    """
    from embeddings.recipes.lexicon import Coverage

    arrays = read_npz(prototypes, "ids", "vectors", "coverage")
    definitions = {}
    if word_weights and word_weights.is_file():
        definitions = json.loads(word_weights.read_bytes())
    missing = []
    guessed = []
    ids = arrays["ids"].tolist()
    for class_id, vector, name in zip(ids, arrays["vectors"], arrays["coverage"], strict=True):
        if not vector.any():
            missing.append(class_id)
        elif name == Coverage.GUESSED and not definitions.get(class_id):
            guessed.append(class_id)
    share = (len(ids) - len(missing) - len(guessed)) / len(ids)
    return {"share": share, "classes": len(ids), "missing": missing, "guessed": guessed}


def describe_coverage(coverage: Mapping[str, Any]) -> str:
    """Say how many classes are covered, and name the first few of the others."""
    missing, guessed = coverage["missing"], coverage["guessed"]
    covered = coverage["classes"] - len(missing) - len(guessed)
    text = f"covers {covered:,} of its {coverage['classes']:,} classes ({coverage['share']:.0%})"
    if missing:
        text += f"; no prototype, only a row of zeros, for {quote_first_few(missing)}"
    if guessed:
        text += f"; only a guess from subwords for {quote_first_few(guessed)}"
    return text
