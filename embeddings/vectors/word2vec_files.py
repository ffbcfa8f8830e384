"""The word2vec text and binary formats. GloVe files are the text format without its first line."""

import io
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from embeddings.arrays import Floats
from embeddings.errors import EmbeddingError
from embeddings.vectors.table import WordFilter, WordVectors

MAX_DIM = 16_384
MAX_LINE_BYTES = 1 << 20
MAX_WORD_BYTES = 4096
BOM = b"\xef\xbb\xbf"
HEADER = re.compile(rb"\s*(\d+)\s+(\d+)\s*")
CONTROL_OR_NON_ASCII = re.compile(rb"[^\t\r\n -~]")

# Every entry's word, with its vector if the caller wants it.
Entries = Iterator[tuple[str, Floats | None]]


def write_text(vectors: WordVectors, path: Path) -> None:
    numbers = " ".join(["%.9g"] * vectors.dim)  # nine digits give a float32 back exactly
    with path.open("w", encoding="utf-8", newline="\n") as out:
        out.write(f"{len(vectors)} {vectors.dim}\n")
        for word, row in zip(vectors.words, vectors.matrix, strict=True):
            out.write(f"{_spaceless(word)} {numbers % tuple(row.tolist())}\n")


def write_binary(vectors: WordVectors, path: Path) -> None:
    with path.open("wb") as out:
        out.write(f"{len(vectors)} {vectors.dim}\n".encode())
        for word, row in zip(vectors.words, vectors.matrix, strict=True):
            out.write(f"{_spaceless(word)} ".encode() + row.astype("<f4").tobytes() + b"\n")


def read(path: Path, keep: WordFilter) -> WordVectors:
    """Read either format, compressed or not. Only the kept words' numbers are parsed."""
    with io.BufferedReader(pa.input_stream(path), MAX_LINE_BYTES) as stream:
        lines = _numbered_lines(stream)
        number, line = next(lines, (0, b""))
        if header := HEADER.fullmatch(line):
            announced, dim = int(header[1]), int(header[2])
        else:
            announced, dim = None, _trailing_numbers(line)
            lines = chain([(number, line)], lines)
        if not 0 < dim <= MAX_DIM:
            raise EmbeddingError(
                f"{path} is not a word2vec, GloVe or fastText file: it should start with "
                f"'WORDS DIMENSIONS', or with a word and 1 to {MAX_DIM:,} numbers"
            )
        if header and _is_binary(stream.peek(), dim):
            entries = _binary_entries(path, stream, dim, keep)
        else:
            entries = _text_entries(path, lines, dim, keep)
        total, words, rows = 0, [], []
        for word, vector in entries:
            total += 1
            if vector is not None:
                words.append(word)
                rows.append(vector)
    if announced is not None and announced != total:
        raise EmbeddingError(f"{path} announces {announced:,} words but holds {total:,}")
    if not total:
        raise EmbeddingError(f"{path} holds no vectors")
    return WordVectors(words, np.array(rows, np.float32).reshape(len(rows), dim))


def _spaceless(word: str) -> str:
    return word.replace(" ", "_")


def _decode(word: bytes) -> str:
    # The C word2vec tool cuts long words in the middle of a character.
    return word.decode(errors="replace")


def _numbered_lines(stream: io.BufferedReader) -> Iterator[tuple[int, bytes]]:
    for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE_BYTES), b""), start=1):
        if line.strip():
            yield number, line.removeprefix(BOM) if number == 1 else line


def _trailing_numbers(line: bytes) -> int:
    count = 0
    for field in reversed(line.split()[1:]):
        try:
            float(field)
        except ValueError:
            break
        count += 1
    return count


def _is_binary(start: bytes, dim: int) -> bool:
    first_line = start.lstrip().partition(b"\n")[0]
    if _trailing_numbers(first_line) >= dim:
        return False
    return bool(CONTROL_OR_NON_ASCII.search(start.partition(b" ")[2][: 4 * dim]))


def _text_entries(
    path: Path, lines: Iterator[tuple[int, bytes]], dim: int, keep: WordFilter
) -> Entries:
    for number, line in lines:
        # Split bytes, from the right: some GloVe words hold spaces, ASCII or not.
        name, *fields = line.rsplit(None, dim)
        try:
            if len(fields) != dim or _trailing_numbers(name):
                raise ValueError
            word = _decode(name.strip())
            vector = np.array(fields, np.float32) if keep(word) else None
        except ValueError:
            raise EmbeddingError(
                f"{path}, line {number}: expected a word and {dim} numbers"
            ) from None
        yield word, vector


def _binary_entries(path: Path, stream: io.BufferedReader, dim: int, keep: WordFilter) -> Entries:
    while True:
        name = bytearray()
        while (byte := stream.read(1)) not in (b" ", b"") and len(name) < MAX_WORD_BYTES:
            name += byte
        if not byte and not name.strip():
            return
        word = _decode(bytes(name.lstrip(b"\n")))
        numbers = stream.read(4 * dim)
        if byte != b" " or len(numbers) < 4 * dim:
            raise EmbeddingError(f"{path} is cut short or damaged at the word {word[:40]!r}")
        yield word, np.frombuffer(numbers, "<f4") if keep(word) else None
