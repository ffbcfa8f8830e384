"""The word2vec text and binary formats. GloVe files are the text format without its first line."""

import io
import re
from collections.abc import Iterator
from itertools import chain, count
from pathlib import Path

import numpy as np

from embeddings.arrays import Floats
from embeddings.errors import EmbeddingError
from embeddings.vectors.table import WordFilter, WordVectors

MAX_DIM = 16_384
MAX_LINE_BYTES = 1 << 20
MAX_WORD_BYTES = 4096
ROWS_PER_WRITE = 1000
BOM = b"\xef\xbb\xbf"
HEADER = re.compile(rb"\s*(\d+)\s+(\d+)\s*")
CONTROL_OR_NON_ASCII = re.compile(rb"[^\t\r\n -~]")
NEXT_WORD = re.compile(rb"[^\0- ]{1,40} ")
DECIMAL = re.compile(r"[-+]?\d*\.\d+(?:[eE][-+]?\d+)?")
USUAL_SIZES = (1e-12, 1e4)  # of the values in a vector; text read as floats lies far outside

# Every entry's word, with its vector if the caller wants it.
Entries = Iterator[tuple[str, Floats | None]]


def write_text(vectors: WordVectors, path: Path) -> None:
    """Write word2vec's text format. A space in a word becomes an underscore."""
    with path.open("w", encoding="utf-8", newline="\n") as out:
        out.write(f"{len(vectors)} {vectors.dim}\n")
        for start in range(0, len(vectors), ROWS_PER_WRITE):
            chunk = slice(start, start + ROWS_PER_WRITE)
            lines = _as_text(vectors.matrix[chunk])
            for word, numbers in zip(vectors.words[chunk], lines, strict=True):
                out.write(f"{_without_spaces(word)} {numbers}\n")


def write_binary(vectors: WordVectors, path: Path) -> None:
    """Write word2vec's binary format. A space in a word becomes an underscore."""
    with path.open("wb") as out:
        out.write(f"{len(vectors)} {vectors.dim}\n".encode())
        rows = np.asarray(vectors.matrix)  # a memmap is slow to give single rows
        for word, row in zip(vectors.words, rows, strict=True):
            out.write(f"{_without_spaces(word)} ".encode() + row.astype("<f4").tobytes() + b"\n")


def starts_like_vectors(start: bytes) -> bool:
    """Whether the first line is a header, or a word with numbers."""
    line = start.removeprefix(BOM).lstrip().partition(b"\n")[0]
    return _count_trailing_numbers(line) > 0


def read(stream: io.BufferedReader, path: Path, keep: WordFilter) -> WordVectors:
    """Read either format from the stream of `path`. Only the kept words' numbers are parsed."""
    lines = _numbered_lines(stream)
    number, line = next(lines, (0, b""))
    header = HEADER.fullmatch(line)
    if header:
        announced = int(header[1])
        dim = int(header[2])
    else:
        announced = None
        dim = _count_trailing_numbers(line)
        if not _numbers_its_columns(line, dim):
            lines = chain([(number, line)], lines)  # the first line is already an entry
    if not 0 < dim <= MAX_DIM:
        raise EmbeddingError(
            f"{path} is not a word2vec, GloVe or fastText file: it should start with "
            f"'WORDS DIMENSIONS', or with a word and 1 to {MAX_DIM:,} numbers"
        )
    if header and _is_binary(stream.peek(), dim):
        entries = _binary_entries(path, stream, dim, keep)
    else:
        entries = _text_entries(path, lines, dim, keep)
    total = 0
    decimals = 0  # words that are a row's first number
    words, rows = [], []
    for word, vector in entries:
        total += 1
        decimals += bool(DECIMAL.fullmatch(word))
        if vector is not None:
            words.append(word)
            rows.append(vector)
    if announced is not None and announced != total:
        raise EmbeddingError(f"{path} announces {announced:,} words but holds {total:,}")
    if not total:
        raise EmbeddingError(f"{path} holds no vectors")
    if 2 * decimals > total:
        raise EmbeddingError(
            f"{path} holds only numbers, and no words; put each word before its numbers, "
            "as `paste metadata.tsv tensor.tsv > vectors.txt` does"
        )
    return WordVectors(words, np.array(rows, np.float32).reshape(len(rows), dim))


def _as_text(matrix: Floats) -> list[str]:
    """Each row's numbers, with the fewest digits that give each float32 back exactly."""
    import pyarrow as pa
    import pyarrow.compute as pc

    numbers = pa.array(matrix.astype(np.float32).ravel()).cast(pa.string())
    row_starts = np.arange(0, matrix.size + 1, matrix.shape[1], dtype=np.int32)
    return list(pc.binary_join(pa.ListArray.from_arrays(row_starts, numbers), " ").to_pylist())


def _without_spaces(word: str) -> str:
    return word.replace(" ", "_")


def _decode(word: bytes) -> str:
    # The C word2vec tool cuts long words in the middle of a character.
    return word.decode(errors="replace")


def _numbered_lines(stream: io.BufferedReader) -> Iterator[tuple[int, bytes]]:
    """Yield the lines that are not blank, with their line numbers."""
    for number in count(1):
        line = stream.readline(MAX_LINE_BYTES)
        if not line:
            return
        if not line.strip():
            continue
        if number == 1:
            line = line.removeprefix(BOM)
        yield number, line


def _count_trailing_numbers(line: bytes) -> int:
    numbers = 0
    for field in reversed(line.split()[1:]):
        try:
            float(field)
        except ValueError:
            break
        numbers += 1
    return numbers


def _numbers_its_columns(line: bytes, dim: int) -> bool:
    """Whether a line is a table's header such as `word 0 1 2 ...`, and too long to be chance."""
    counting = [str(number).encode() for number in range(dim + 1)]
    return dim >= 10 and line.split()[-dim:] in (counting[:-1], counting[1:])


def _is_binary(start: bytes, dim: int) -> bool:
    """Whether the bytes that follow the header hold raw floats, and not decimal numbers."""
    first_line = start.lstrip().partition(b"\n")[0]
    if _count_trailing_numbers(first_line) >= dim:
        return False
    after_first_word = start.partition(b" ")[2]
    return bool(CONTROL_OR_NON_ASCII.search(after_first_word[: 4 * dim]))


def _text_entries(
    path: Path, lines: Iterator[tuple[int, bytes]], dim: int, keep: WordFilter
) -> Entries:
    for number, line in lines:
        # Split bytes, from the right: some GloVe words hold spaces, ASCII or not.
        name, *fields = line.rsplit(None, dim)
        try:
            if len(fields) != dim or _count_trailing_numbers(name):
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
        byte = stream.read(1)
        while byte not in (b" ", b"") and len(name) < MAX_WORD_BYTES:
            name += byte
            byte = stream.read(1)
        if not byte and not name.strip():
            return
        numbers = stream.read(4 * dim)
        # gensim writes keys such as `sea lion` as they are, so a space need not end the word.
        while (more := NEXT_WORD.match(numbers)) and _are_nonsense(numbers):
            name += b" " + more[0].rstrip()
            numbers = numbers[more.end() :] + stream.read(more.end())
        word = _decode(bytes(name.lstrip(b"\n")))
        if byte != b" " or len(numbers) < 4 * dim:
            raise EmbeddingError(f"{path} is cut short or damaged at the word {word[:40]!r}")
        vector = np.frombuffer(numbers, "<f4") if keep(word) else None
        yield word, vector


def _are_nonsense(numbers: bytes) -> bool:
    sizes = np.abs(np.frombuffer(numbers, "<f4", len(numbers) // 4))
    smallest, largest = USUAL_SIZES
    return not np.all((sizes == 0) | ((smallest < sizes) & (sizes < largest)))
