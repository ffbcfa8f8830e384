"""`train`, `export` and `neighbours`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from embeddings.trainers import TRAINERS
from embeddings.vectors.formats import WRITERS
from embeddings.vectors.table import WordVectors
from pipeline import load_vectors
from pipeline.cli.console import printable, say
from pipeline.cli.flags import (
    JsonFlag,
    PresetFlag,
    StoreFlag,
    ThreadsFlag,
    VectorsArgument,
    is_thesis,
    make_runner,
)
from pipeline.errors import one_of
from pipeline.report.text import aligned
from pipeline.stages.scores import JSON_VERSION
from pipeline.stages.vectors import TrainOptions, TrainStage
from pipeline.store.artifact import open_artifact
from pipeline.store.copies import check_destination, copy_artifact, protect_inputs, replacing
from pipeline.workflows.grid import train_vectors
from pipeline.workflows.inputs import vectors_path, warn_if_stale
from pipeline.zeroshot.lookup import nearest_words


def train(
    pairs: Annotated[Path, Argument(help="A folder from `tagvec pairs`.")],
    model: Annotated[str, Option(help=f"{', '.join(TRAINERS)}.")],
    out: Annotated[Path, Option(help="The vectors folder to write.")],
    engine: Annotated[str, Option(help="native, or reference for the stock trainer.")] = "native",
    dim: Annotated[int | None, Option(help="Dimensions [default: 300].")] = None,
    epochs: Annotated[int | None, Option(help="[default: by corpus size]")] = None,
    learning_rate: Annotated[float | None, Option(help="[default: by model]")] = None,
    seed: int = 0,
    negatives: Annotated[
        int | None, Option(help="word2vec, fastText: noise words per pair.")
    ] = None,
    sample: Annotated[
        float | None, Option(help="word2vec, fastText: subsampling threshold.")
    ] = None,
    min_n: Annotated[int | None, Option(help="fastText: shortest n-gram.")] = None,
    max_n: Annotated[int | None, Option(help="fastText: longest n-gram.")] = None,
    buckets: Annotated[int | None, Option(help="fastText: n-gram buckets.")] = None,
    x_max: Annotated[float | None, Option(help="GloVe: the count that has full weight.")] = None,
    alpha: Annotated[float | None, Option(help="GloVe, svd: the exponent of counts.")] = None,
    glove_python: Annotated[
        str | None, Option(help="Reference GloVe: a Python 3.8 [default: $TAGVEC_GLOVE_PYTHON].")
    ] = None,
    preset: PresetFlag = "default",
    device: Annotated[str, Option(help="cpu, cuda or cuda:N.")] = "cpu",
    memory: Annotated[str, Option(help="Memory to plan for, beside the model.")] = "2GB",
    threads: ThreadsFlag = None,
    store: StoreFlag = None,
) -> None:
    """Train word vectors on pair counts."""
    options = TrainOptions.among(locals())
    check_destination(out, "vectors")
    runner = make_runner(store, threads, memory)
    counts = runner.store.input_artifact(pairs, "pairs")
    copy_artifact(train_vectors(runner, TrainStage(counts, options, is_thesis(preset)), model), out)


def export(
    vectors: VectorsArgument,
    format: Annotated[str, Option(help=f"{', '.join(WRITERS)}.")],
    out: Annotated[Path, Option(help="The file to write.")],
    store: StoreFlag = None,
) -> None:
    """Write vectors in a format that other tools open."""
    format = one_of(format, WRITERS, "format")
    protect_inputs(out, vectors)
    table = _opened(vectors, store)
    with replacing(out) as draft:
        WRITERS[format](table, draft)
    say(f"wrote {len(table):,} words of {table.dim} dimensions to {out}")
    if table.subwords and format != "fasttext-bin":
        say("only fasttext-bin keeps the subwords that give vectors for unknown words", "yellow")


def neighbours(
    vectors: VectorsArgument,
    words: Annotated[list[str], Argument(help="Words, or phrases in quotes.")],
    top: Annotated[int, Option("--top", "-k", min=1, help="Neighbours per word.")] = 10,
    as_json: JsonFlag = False,
    store: StoreFlag = None,
) -> None:
    """Show the words nearest to a word, by cosine."""
    table = _opened(vectors, store)
    found = {word: nearest_words(table, word, top) for word in words}
    for word, (_, missing) in found.items():
        if missing:
            handling = "guessed from subwords" if table.subwords else "left out"
            say(f"{word}: not in the vocabulary, so {handling}: {', '.join(missing)}", "yellow")
    if as_json:
        lists = {
            query: [{"word": word, "cosine": cosine} for word, cosine in nearest]
            for query, (nearest, _) in found.items()
        }
        echo(json.dumps({"format_version": JSON_VERSION, "neighbours": lists}, indent=1))
        return
    rows = [
        [printable(query), printable(word), f"{cosine:.3f}"]
        for query, (nearest, _) in found.items()
        for word, cosine in nearest
    ]
    echo(aligned(rows))


def _opened(location: str, store: str | None) -> WordVectors:
    path = vectors_path(location)
    if path.is_dir():
        warn_if_stale(make_runner(store), open_artifact(path, "vectors"))
    return load_vectors(path)
