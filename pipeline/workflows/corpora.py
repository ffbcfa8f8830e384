"""From files to a corpus, and from corpora to pair counts."""

from collections.abc import Sequence
from pathlib import Path

from pipeline.classes.queries import read_queries
from pipeline.corpus.cleaning import count_records_of, remove_owners
from pipeline.corpus.owners import forgotten_owners, owner_key
from pipeline.corpus.sample import preview_corpus
from pipeline.engine.runner import Runner
from pipeline.files.locations import SourceFile, source_files
from pipeline.privacy.forgetting import copy_corpus
from pipeline.stages.collected import QUERIES, WikiQueriesStage
from pipeline.stages.corpus import ImportOptions, ImportStage
from pipeline.stages.pairs import PairOptions, PairsStage, WordsStage
from pipeline.store.artifact import Artifact, Given
from pipeline.store.lineage import is_stale
from pipeline.store.output import OutputFile, check_destination, write_artifact


def import_corpus(
    runner: Runner,
    patterns: Sequence[str],
    options: ImportOptions,
    classes: Given | None = None,
    label: str = "",
    out: Path | None = None,
) -> Artifact:
    """Turn files into a corpus. With `classes`, only records that mention one are kept."""
    if out:
        check_destination(out, "corpus")
    files = source_files(patterns, runner.store)
    stage = import_stage(runner, files, options, classes)
    is_new = not runner.store.find(stage.KIND, stage.fingerprint)
    corpus = runner.run(stage, label)
    if out or is_new:
        _show(runner, corpus)
    if out:
        copy_corpus(runner.store, corpus, out)
    return corpus


def import_stage(
    runner: Runner, files: Sequence[SourceFile], options: ImportOptions, classes: Given | None
) -> ImportStage:
    """The stage that imports files under this store's owner key."""
    store = runner.store
    names = read_queries(classes, runner) if classes else []
    return ImportStage(files, options, owner_key(store), forgotten_owners(store), names, store)


def list_wiki_queries(runner: Runner, dumps: Sequence[str], top: int, out: Path) -> None:
    """Write the most linked titles of a Wikipedia dump as a query list."""
    output = OutputFile(out, runner.store, *dumps)
    queries = runner.run(WikiQueriesStage(source_files(dumps, runner.store), top), "")
    output.copy_from(queries.path / QUERIES)


def count_pairs(
    runner: Runner, folders: Sequence[Path], options: PairOptions, out: Path | None
) -> Artifact:
    """Count the word pairs of corpus folders, leaving out forgotten owners."""
    if out:
        check_destination(out, "pairs")
    forgotten = forgotten_owners(runner.store)
    corpora = []
    for folder in folders:
        corpus = runner.store.input_artifact(folder, "corpus")
        if count_records_of(corpus, forgotten):
            runner.reporter.warn(f"{corpus.home} holds forgotten owners, who are not counted")
            corpus = remove_owners(runner.store, corpus, forgotten)
        _show(runner, corpus)
        corpora.append(corpus)
    words = runner.run(WordsStage(corpora, options.shards, options.share, runner.store), "")
    pairs = runner.run(PairsStage(words, options), "")
    if out:
        write_artifact(pairs, out)
    return pairs


def _show(runner: Runner, corpus: Artifact) -> None:
    for line in preview_corpus(corpus):
        runner.reporter.info(line)


def open_counts(runner: Runner, folder: Path) -> Artifact:
    """Open a user's pairs folder, with a warning if it counts a forgotten owner."""
    pairs = runner.store.input_artifact(folder, "pairs")
    if is_stale(runner.store, pairs.manifest):
        runner.reporter.warn(f"{folder} is stale: it counts a forgotten owner")
    return pairs
