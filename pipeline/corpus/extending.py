"""Starting a corpus from an earlier one that holds some of its files or queries."""

import shutil
from collections import Counter
from collections.abc import Mapping, Sequence

from pipeline.corpus.cleaning import count_records_of
from pipeline.corpus.owners import forgotten_owners
from pipeline.corpus.parts import DISTINCT, write_unmerged
from pipeline.corpus.schema import read_tables, record_counts
from pipeline.engine.stage import Outcome, Stage, Workspace
from pipeline.store.artifact import Artifact
from pipeline.store.local import Store
from pipeline.store.manifest import Manifest

# A fact of the corpora that can be extended: a key for each file or query, in order.
READ = "read"
EARLIER_DISTINCT = "earlier-distinct"


def find_earlier_corpus(store: Store, stage: Stage, keys: Sequence[str]) -> Artifact | None:
    """The largest stored corpus that was made in the same way from some of these `keys`."""
    wanted = Counter(keys)
    settings = stage.settings()
    candidates = []
    for corpus in store.all(stage.KIND):
        manifest = corpus.manifest
        same_way = manifest.revision == stage.REVISION and manifest.settings == settings
        if same_way and manifest.facts.get(READ) and Counter(manifest.facts[READ]) <= wanted:
            candidates.append(corpus)
    candidates.sort(key=lambda corpus: corpus.manifest.facts["records"], reverse=True)
    for corpus in candidates:
        # A `forget` that was interrupted may have left records behind.
        if corpus.is_whole() and not count_records_of(corpus, forgotten_owners(store)):
            return corpus
    return None


def copy_records(corpus: Artifact, work: Workspace, new_names: Mapping[str, str]) -> None:
    """Copy a corpus's files. Those that new records may repeat wait for `merge_earlier`."""
    for name in corpus.manifest.files:
        copy = EARLIER_DISTINCT if name == DISTINCT else new_names[name]
        shutil.copyfile(corpus.path / name, work.out / copy)


def copy_outcome(manifest: Manifest, outcome: Outcome, not_copied: Sequence[str]) -> None:
    """Take over a corpus's counts and notices, except the facts and messages in `not_copied`."""
    for fact, value in manifest.facts.items():
        if type(value) is int and fact not in not_copied:
            outcome.counted[fact] += value
    outcome.dropped.update(manifest.dropped)
    for notice in manifest.notices:
        if notice.message not in not_copied:
            outcome.notice(notice.message, list(notice.names))


def merge_earlier(work: Workspace, outcome: Outcome) -> None:
    """Put the earlier corpus's distinct records among those that `merge_distinct` takes."""
    path = work.out / EARLIER_DISTINCT
    if not path.exists():
        return
    for table in read_tables(path):
        outcome.counted.subtract(record_counts(table))  # merging counts them again
    write_unmerged(read_tables(path), "earlier", work, outcome)
    path.unlink()
