"""Opening vectors wherever a command or a config names them, and exporting them."""

import os
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from embeddings.recipes.encoder import hub_revision
from embeddings.recipes.image_text import is_image_text
from embeddings.vectors.formats import WRITERS, read_vectors
from pipeline.engine.runner import Runner
from pipeline.engine.stage import Reporter
from pipeline.errors import InputError, one_of, require_module
from pipeline.files.delimited import csv_text
from pipeline.prototypes.lookup import Combined, Encoder, LoadedVectors, VectorSource, nearest_words
from pipeline.release.loading import is_release, locate, refuse_forgotten_file
from pipeline.results import Vectors
from pipeline.store.artifact import Artifact, Input, open_artifact
from pipeline.store.checksums import group_checksum
from pipeline.store.lineage import is_stale
from pipeline.store.manifest import Manifest, digest, file_checksum
from pipeline.store.output import OutputFile
from pipeline.vectors.starts import EXPORTS, exported_from, remember_export, vector_file_input

ENCODER_PREFIX = "hf:"
MAX_COMBINED = 16

VectorLocation = str | LoadedVectors


def vectors_path(location: str, reporter: Reporter | None = None) -> Path:
    """Where vectors are on this machine. Those of a release are fetched if need be."""
    if not is_release(location):
        refuse_forgotten_file(Path(location))
        return Path(location)
    release = locate(location)
    warning = release.alignment_warning()
    if warning and reporter:
        reporter.warn(warning)
    return release.vectors_folder()


def vectors_input(runner: Runner, location: VectorLocation | Path) -> Input:
    """A vectors folder, a release, a vector file or an encoder, as a stage's input."""
    if isinstance(location, LoadedVectors):
        return location
    if str(location).startswith(ENCODER_PREFIX) and "://" not in str(location):
        return encoder_input(runner, str(location).removeprefix(ENCODER_PREFIX))
    path = vectors_path(str(location), runner.reporter)
    if not path.is_dir():
        return vector_file_input(runner, path)
    vectors = runner.store.input_artifact(path, "vectors")
    warn_if_stale(runner, vectors)
    return vectors


def combined_input(runner: Runner, locations: Sequence[VectorLocation]) -> VectorSource:
    """One set of vectors, or several side by side."""
    if len(locations) > MAX_COMBINED:
        raise InputError(f"at most {MAX_COMBINED} sets of vectors can be combined")
    parts = tuple(vectors_input(runner, location) for location in locations)
    return Combined(parts) if len(parts) > 1 else parts[0]


def warn_if_stale(runner: Runner, vectors: Artifact) -> None:
    """Warn of vectors that were trained before an owner was forgotten."""
    if is_stale(runner.store, vectors.manifest):
        runner.reporter.warn(
            f"{vectors.home} is stale: it was trained on a forgotten owner's records"
        )


def encoder_input(runner: Runner, model: str) -> Encoder:
    """A folder is known by its files, and a model on the hub by its name and its commit."""
    require_module("torch")
    folder = Path(model)
    if not model or not folder.is_dir():
        revision = hub_revision(model)
        checksum = digest(["encoder", model, revision])
        return Encoder(model, checksum, revision, is_image_text(model, revision))
    files = sorted(path for path in folder.rglob("[!.]*") if path.is_file())
    names = [path.relative_to(folder).as_posix() for path in files]
    checksum = group_checksum(folder, names, runner.store.local_state(""))
    return Encoder(model, checksum, None, is_image_text(model, None))


def local_paths(locations: Sequence[VectorLocation]) -> list[str]:
    """The files and folders that these locations may name, which no output may replace."""
    return [str(location).removeprefix(ENCODER_PREFIX) for location in locations]


def load_vectors(path: str | PathLike[str]) -> Vectors:
    """Open a vectors folder (memory-mapped), a release, or a word2vec, GloVe or fastText file."""
    path = vectors_path(os.fspath(path))
    folder = open_artifact(path, "vectors").path if path.is_dir() else None
    return Vectors.at(path, read_vectors(folder or path))


def export_vectors(
    runner: Runner, location: str, format: str, out: Path, users: Path | None = None
) -> None:
    """Write vectors in one of the formats of `WRITERS`, and perhaps a table of their users."""
    format = one_of(format, WRITERS, "format")
    output = OutputFile(out, runner.store, location)
    if users and users.resolve() == out.resolve():
        raise InputError("`users` and `out` name the same file")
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


def open_vectors(runner: Runner, location: str) -> Vectors:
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


def absolute_location(location: str) -> str:
    """Name vectors so that they are found from any working directory."""
    prefix = ENCODER_PREFIX if location.startswith(ENCODER_PREFIX) else ""
    path = Path(location.removeprefix(prefix))
    is_local = path.exists() or ("://" not in location and is_release(location))
    return f"{prefix}{path.resolve()}" if is_local else location
