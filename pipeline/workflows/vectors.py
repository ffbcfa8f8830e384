"""Training word vectors, opening them, exporting them and looking into them."""

from collections.abc import Sequence
from pathlib import Path

from embeddings.trainers import TRAINERS
from embeddings.vectors.formats import WRITERS, read_vectors
from embeddings.vectors.table import WordVectors
from pipeline.engine.runner import Runner
from pipeline.errors import InputError, one_of
from pipeline.stages.vectors import TrainOptions, TrainStage
from pipeline.store.artifact import Artifact, open_artifact
from pipeline.store.lineage import is_stale, mark_current
from pipeline.store.output_file import OutputFile
from pipeline.store.output_folder import (
    check_destination,
    write_artifact,
)
from pipeline.workflows.inputs import vectors_path, warn_if_stale
from pipeline.zeroshot.lookup import nearest_words


def train_vectors(
    runner: Runner, pairs: Path, options: TrainOptions, thesis: bool, out: Path
) -> Artifact:
    """Train on a pairs folder."""
    if not options.model:
        raise InputError(f"name a --model; choose from {', '.join(TRAINERS)}")
    check_destination(out, "vectors")
    counts = runner.store.input_artifact(pairs, "pairs")
    vectors = run_training(runner, TrainStage(counts, options, thesis), options.model)
    write_artifact(vectors, out)
    return vectors


def run_training(runner: Runner, stage: TrainStage, label: str) -> Artifact:
    """Run a training stage, unless its counts include a forgotten owner."""
    if is_stale(runner.store, stage.pairs.manifest):
        raise InputError(
            f"{stage.pairs.home} is stale: it counts a forgotten owner; run `tagvec pairs` again"
        )
    vectors = runner.run(stage, label)
    mark_current(runner.store, vectors.manifest)  # the counts may be the same without that owner
    return vectors


def load_vectors(path: Path) -> WordVectors:
    """Open a vectors folder, or a file in another tool's format."""
    if path.is_dir():
        path = open_artifact(path, "vectors").path
    return read_vectors(path)


def export_vectors(runner: Runner, location: str, format: str, out: Path) -> None:
    """Write vectors in one of the formats of `WRITERS`."""
    format = one_of(format, WRITERS, "format")
    output = OutputFile(out, runner.store, location)
    vectors = _open_vectors(runner, location)
    with output.draft() as draft:
        WRITERS[format](vectors, draft)
    runner.reporter.info(f"wrote {len(vectors):,} words of {vectors.dim} dimensions to {out}")
    if vectors.subwords and format != "fasttext-bin":
        runner.reporter.warn(
            "only fasttext-bin keeps the subwords that give vectors for unknown words"
        )


def find_neighbours(
    runner: Runner, location: str, queries: Sequence[str], top: int
) -> dict[str, list[tuple[str, float]]]:
    """For each word or phrase, the nearest words with their cosines."""
    vectors = _open_vectors(runner, location)
    neighbours = {}
    for query in dict.fromkeys(queries):
        neighbours[query], missing = nearest_words(vectors, query, top)
        if missing:
            handling = "guessed from subwords" if vectors.subwords else "left out"
            runner.reporter.warn(
                f"{query}: not in the vocabulary, so {handling}: {', '.join(missing)}"
            )
    return neighbours


def _open_vectors(runner: Runner, location: str) -> WordVectors:
    path = vectors_path(location, runner.reporter)
    if path.is_dir():
        warn_if_stale(runner, open_artifact(path, "vectors"))
    return load_vectors(path)
