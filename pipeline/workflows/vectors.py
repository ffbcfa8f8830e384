"""Opening word vectors, exporting them and looking into them."""

from collections.abc import Sequence
from pathlib import Path

from embeddings.vectors.formats import WRITERS, read_vectors
from embeddings.vectors.table import WordVectors
from pipeline.engine.runner import Runner
from pipeline.errors import InputError, one_of
from pipeline.files.spreadsheet import csv_text
from pipeline.release.loading import refuse_forgotten_file
from pipeline.store.artifact import open_artifact
from pipeline.store.manifest import Manifest, file_checksum
from pipeline.store.output_file import OutputFile
from pipeline.workflows.inputs import vectors_path, warn_if_stale
from pipeline.workflows.starts import EXPORTS, exported_from, remember_export
from pipeline.workflows.vector_files import vector_file_input
from pipeline.zeroshot.lookup import nearest_words


def load_vectors(path: Path) -> WordVectors:
    """Open a vectors folder, or a file in another tool's format."""
    refuse_forgotten_file(path)
    if path.is_dir():
        path = open_artifact(path, "vectors").path
    return read_vectors(path)


def export_vectors(
    runner: Runner, location: str, format: str, out: Path, users: Path | None = None
) -> None:
    """Write vectors in one of the formats of `WRITERS`, and perhaps a table of their users."""
    format = one_of(format, WRITERS, "format")
    output = OutputFile(out, runner.store, location)
    if users and users.resolve() == out.resolve():
        raise InputError("--users and --out name the same file")
    users_output = OutputFile(users, runner.store, location) if users else None
    vectors = open_vectors(runner, location)
    if users_output:
        if vectors.users is None:
            raise InputError(
                f"{location} does not hold its words' numbers of users, since another tool or an "
                "earlier tagvec made it; for those, train it again"
            )
        rows = zip(vectors.words, map(str, vectors.users.tolist()), strict=True)
        users_output.write_text(csv_text([("word", "users"), *rows]))
    with output.draft() as draft:
        WRITERS[format](vectors, draft)
    origin = _origin_of(runner, vectors_path(location))
    if origin:
        remember_export(runner.store, file_checksum(out), origin)
    runner.reporter.info(f"wrote {len(vectors):,} words of {vectors.dim} dimensions to {out}")
    if vectors.subwords and format != "fasttext-bin":
        runner.reporter.warn(
            "only fasttext-bin keeps the subwords that give vectors for unknown words"
        )


def find_neighbours(
    runner: Runner, location: str, queries: Sequence[str], top: int
) -> dict[str, list[tuple[str, float]]]:
    """For each word or phrase, the nearest words with their cosines."""
    vectors = open_vectors(runner, location)
    neighbours = {}
    for query in dict.fromkeys(queries):
        neighbours[query], missing = nearest_words(vectors, query, top)
        if missing:
            handling = "guessed from subwords" if vectors.subwords else "left out"
            runner.reporter.warn(
                f"{query}: not in the vocabulary, so {handling}: {', '.join(missing)}"
            )
    return neighbours


def open_vectors(runner: Runner, location: str) -> WordVectors:
    """Open a folder, a file or a release, with a warning if it is stale or not aligned."""
    path = vectors_path(location, runner.reporter)
    if path.is_dir():
        warn_if_stale(runner, open_artifact(path, "vectors"))
    return load_vectors(path)


def _origin_of(runner: Runner, path: Path) -> Manifest | None:
    """The manifest of a vectors folder, or of the vectors that a file was exported from."""
    if path.is_dir():
        return open_artifact(path, "vectors").manifest
    if not runner.store.names(EXPORTS):
        return None
    return exported_from(runner.store, vector_file_input(runner, path))
