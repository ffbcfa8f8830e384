"""Calls to Flickr, in batches of at most an hour. The DAGs run one batch at a time."""

import time
from collections.abc import Sequence
from typing import Self

from pydantic import BaseModel

from pipeline.classes.queries import read_queries
from pipeline.corpus.owners import owner_key
from pipeline.errors import InputError
from pipeline.service.jobs import MAX_BATCHES, Session, chunks, log
from pipeline.sources.flickr.cache import QueryCache
from pipeline.sources.flickr.plan import Plan
from pipeline.sources.flickr.visualness.table import ScoreCache
from pipeline.workflows.collecting import last_counts, plan_harvest
from pipeline.workflows.visualness import survey_words

EXPECTED_SHARE = 0.5  # of a batch's hour; splitting by date and retries take the rest


class Batch(BaseModel):
    """The queries to collect for a corpus, or the words to measure visualness for."""

    corpus: str = ""
    texts: Sequence[str]


class CollectionState(BaseModel):
    """What a job's batches have done so far, for one corpus."""

    spent: int = 0  # calls to Flickr
    failures: dict[str, str] = {}  # the cause, by query

    @classmethod
    def load(cls, session: Session, corpus: str) -> Self:
        """Read the state from the store. It is empty before the first batch."""
        content = session.store.read(_state_path(session, corpus))
        return cls.model_validate_json(content) if content else cls()

    def save(self, session: Session, corpus: str) -> None:
        session.store.write(_state_path(session, corpus), self.model_dump_json().encode())

    def calls_allowed(self, per_hour: int, budget: int | None) -> int:
        """Return how many calls the next batch may make: an hour's, within the job's budget."""
        if budget is None:
            return per_hour
        return max(0, min(per_hour, budget - self.spent))

    def record(self, batch: Batch, failures: dict[str, str], calls: int) -> None:
        """Add an attempt at a batch. Its failures replace those of an earlier attempt."""
        for query in batch.texts:
            self.failures.pop(query, None)
        self.failures.update(failures)
        self.spent += calls


def query_batches(plan: Plan, corpus: str) -> list[Batch]:
    """Split a plan's queries into batches that should each take under an hour."""
    options = plan.options
    size = max(1, int(options.calls_per_hour * EXPECTED_SHARE / plan.calls_per_query))
    queries = plan.queries[: options.max_calls]  # each takes at least one call
    return [Batch(corpus=corpus, texts=texts) for texts in chunks(queries, size)]


def plan_queries(path: str) -> list[str]:
    """Save batches of the queries that the job at `path` lacks, weakest class first."""
    session = Session.open(path)
    batches = []
    for name, table in session.config.corpora.items():
        if table.collect:
            pairs = last_counts(session.store, name, session.config.publish.name)
            plan = plan_harvest(session.runner, table.collect, table, pairs)
            log.info("%s: %s", name, plan)
            batches += query_batches(plan, name)
    if len(batches) > MAX_BATCHES:
        log.warning("%d batches are left for a later run", len(batches) - MAX_BATCHES)
    return session.save_batches("queries", batches[:MAX_BATCHES])


def collect_batch(path: str) -> None:
    """Run the queries of the batch at `path`, and cache their results in the store."""
    from pipeline.sources.flickr.harvest import Harvest

    session = Session.of_batch(path)
    batch = Batch.model_validate_json(session.read(path))
    table = session.config.corpora[batch.corpus]
    state = CollectionState.load(session, batch.corpus)
    calls = state.calls_allowed(table.calls_per_hour, table.max_calls)
    key = owner_key(session.store)
    cache = QueryCache.of(session.store, table.endpoint, key)
    plan = Plan.of(batch.texts, cache, table.model_copy(update={"max_calls": calls}))
    plan = plan.in_order_of(batch.texts)
    if not plan.queries or calls == 0:
        return

    harvest = Harvest(plan, cache, key, session.runner.reporter)
    time.sleep(harvest.quota.interval)  # another machine may have made the last call
    try:
        with session.runner.reporter.running("collect") as progress:
            harvest.run(progress)
    finally:
        state.record(batch, harvest.failures, harvest.quota.spent)
        state.save(session, batch.corpus)
    if harvest.outage_detected:
        last_cause = list(harvest.failures.values())[-1]
        raise InputError(f"Flickr seems to be down: {last_cause}")


def require_few_failures(session: Session, corpus: str) -> None:
    """Raise an error if more of a corpus's queries have failed than the config tolerates."""
    query_list = session.config.corpora[corpus].collect
    failures = CollectionState.load(session, corpus).failures
    total = len(read_queries(query_list, session.runner)) if query_list else 0
    if len(failures) > session.config.service.tolerated_failures * total:
        query, cause = min(failures.items())
        raise InputError(
            f"{len(failures):,} of {total:,} queries failed, such as {query!r} ({cause}); "
            "that is more than service.tolerated_failures, and the next run tries them again"
        )


def plan_visualness(paths: Sequence[str]) -> list[str]:
    """Save batches of the jobs' words that have no visualness yet, and return their paths."""
    batch_paths = []
    for path in paths:
        session = Session.open(path)
        options = session.config.visualness
        words_per_hour = max(1, options.pace // options.limit)
        groups = chunks(_unmeasured_words(session), words_per_hour)
        batch_paths += session.save_batches("words", [Batch(texts=words) for words in groups])
    return batch_paths[:MAX_BATCHES]


def measure_visualness(path: str) -> None:
    """Download images for the words of the batch at `path`, and cache the words' scores."""
    session = Session.of_batch(path)
    words = list(Batch.model_validate_json(session.read(path)).texts)
    options = session.config.visualness
    # Another machine may have made the last call.
    time.sleep(3600 / min(options.pace, options.calls_per_hour))
    for_an_hour = options.model_copy(update={"max_downloads": options.pace})
    scores, failures = survey_words(session.runner, words, for_an_hour, session.config.features)
    if failures and not scores and len(words) > 1:
        causes = "; ".join(sorted(set(failures.values())))
        raise InputError(f"no word could be scored: {causes}")


def _unmeasured_words(session: Session) -> list[str]:
    """List the words whose images must come from Flickr, as far as `max_downloads` allows."""
    options = session.config.visualness
    if options.file or options.is_given:
        return []
    words = session.grid.visual_words()
    if not words:
        return []
    features = session.config.features
    scored = ScoreCache(session.store, options, features.backbone, features.crops).scores(words)
    missing = [word for word in words if word not in scored]
    if options.max_downloads is None:
        return missing
    return missing[: options.max_downloads // options.limit]


def _state_path(session: Session, corpus: str) -> str:
    return f"{session.path}/ledger-{corpus}.json"
