"""From records to word vectors."""

from collections.abc import Sequence
from typing import Unpack

from pipeline.engine.options import PresetOptions
from pipeline.stages.corpus import ImportOptions
from pipeline.stages.pairs import PairOptions
from pipeline.stages.vectors import TrainOptions
from pipeline.workflows import corpora as corpus_workflows
from pipeline.workflows import vectors as vector_workflows
from pipeline.workflows.inputs import vectors_path
from pipeline.workflows.training import train_vectors
from tagvec.call import Call
from tagvec.inputs.files import as_location, as_path, optional_path
from tagvec.options import (
    ClassesLike,
    ImportKeywords,
    Location,
    PairKeywords,
    RecordsLike,
    StoreKeywords,
    Table,
    TrainKeywords,
)
from tagvec.results import Corpus, Pairs, Vectors


def import_corpus(
    files: RecordsLike | Sequence[Location | Table],
    *,
    classes: ClassesLike | None = None,
    out: Location | None = None,
    **options: Unpack[ImportKeywords],
) -> Corpus:
    """Turn files, a table or a list of dicts into a corpus, as `tagvec import` does.

    With `classes`, only records that mention one of them are kept.
    """
    with Call(options, ImportKeywords) as call:
        reading = call.options(ImportOptions).with_preset(call.options(PresetOptions).is_thesis)
        corpus = corpus_workflows.import_corpus(
            call.runner,
            call.files.records(files),
            reading,
            call.files.optional_classes(classes),
            out=optional_path(out, "out"),
        )
        return call.finish(Corpus(corpus))


def count_pairs(
    corpora: Location | Sequence[Location],
    *,
    out: Location | None = None,
    **options: Unpack[PairKeywords],
) -> Pairs:
    """Count each word pair of one or more corpora once per user, as `tagvec pairs` does."""
    with Call(options, PairKeywords) as call:
        given = corpora if isinstance(corpora, list | tuple) and corpora else [corpora]
        folders = [as_path(each, "corpora") for each in given]
        pairs = corpus_workflows.count_pairs(
            call.runner, folders, call.options(PairOptions), optional_path(out, "out")
        )
        return call.finish(Pairs(pairs))


def train(
    pairs: Location, *, out: Location | None = None, **options: Unpack[TrainKeywords]
) -> Vectors:
    """Train word vectors on pair counts, as `tagvec train` does.

    Name a `model`, such as "word2vec", or vectors to `start_from`.
    """
    with Call(options, TrainKeywords) as call:
        if options.get("start_from") is not None:
            call.keywords["start_from"] = call.files.vectors(options["start_from"], "start_from")
        trained = train_vectors(
            call.runner,
            as_path(pairs, "pairs"),
            call.options(TrainOptions),
            call.options(PresetOptions).is_thesis,
            optional_path(out, "out"),
        )
        folder = trained.fetched_folder
        return call.finish(Vectors(vector_workflows.load_vectors(folder), folder))


def load_vectors(path: Location, **options: Unpack[StoreKeywords]) -> Vectors:
    """Open a vectors folder, a release's vectors, or a word2vec, GloVe or fastText file.

    It warns if the store knows that they were trained on a forgotten owner's records.
    """
    with Call(options, StoreKeywords) as call:
        location = as_location(path, "path")
        table = vector_workflows.open_vectors(call.runner, location)
        return call.finish(Vectors(table, vectors_path(location)))
