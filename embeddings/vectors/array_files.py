"""Parquet and safetensors files of word vectors."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from embeddings.errors import EmbeddingError
from embeddings.vectors.table import WordFilter, WordVectors

VERSION = {"format_version": "1"}


def write_parquet(vectors: WordVectors, path: Path) -> None:
    """Write a table with the columns `word` and `vector`, and `users` if they are known."""
    column = pa.FixedSizeListArray.from_arrays(vectors.matrix.ravel(), vectors.dim)
    table = pa.table({"word": vectors.words, "vector": column}, metadata=VERSION)
    if vectors.users is not None:
        table = table.append_column("users", pa.array(vectors.users))
    pq.write_table(table, path)


def read_parquet(path: Path, name: Path, keep: WordFilter) -> WordVectors:
    """Read the words that `keep` accepts from a table of `word` and `vector`."""
    try:
        table = pq.read_table(path)
        words = table["word"].to_pylist()
        numbers = table["vector"].combine_chunks().flatten().to_numpy()
        matrix = numbers.astype(np.float32).reshape(len(words), -1)
    except (pa.ArrowException, KeyError, ValueError, AttributeError):
        raise EmbeddingError(
            f"{name} is not a Parquet table with the columns 'word' and 'vector'"
        ) from None
    users = None
    # Another tool's table may have a column of this name that means something else.
    if "users" in table.column_names and pa.types.is_integer(table["users"].type):
        users = table["users"].fill_null(0).to_numpy()
    return WordVectors(words, matrix, users=users).select(keep)


def write_safetensors(vectors: WordVectors, path: Path) -> None:
    """Write the tensor `vectors`, with the words as JSON in the file's metadata."""
    words = json.dumps(list(vectors.words), ensure_ascii=False)
    save_file({"vectors": np.ascontiguousarray(vectors.matrix)}, path, VERSION | {"words": words})


def read_safetensors(path: Path, name: Path, keep: WordFilter) -> WordVectors:
    """Read the words that `keep` accepts from a file of `write_safetensors`."""
    try:
        with safe_open(path, "numpy") as file:
            vectors = WordVectors(json.loads(file.metadata()["words"]), file.get_tensor("vectors"))
    except (SafetensorError, KeyError, TypeError):
        raise EmbeddingError(f"{name} is not a safetensors file exported by tagvec") from None
    return vectors.select(keep)
