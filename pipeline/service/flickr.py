"""Calls to Flickr, in batches of at most an hour. The DAGs run one batch at a time."""

import time
from collections.abc import Sequence

from pydantic import BaseModel

from pipeline.classes.queries import read_queries
from pipeline.corpus.owners import owner_key
from pipeline.errors import InputError
from pipeline.service.jobs import MAX_BATCHES, Session, log
from pipeline.sources.flickr.cache import QueryCache
from pipeline.sources.flickr.plan import Plan
from pipeline.sources.flickr.visualness.cache import ScoreCache
from pipeline.workflows.corpora import plan_harvest
from pipeline.workflows.visualness import survey_words

EXPECTED_SHARE = 0.5  # of a batch's hour; splitting by date and retries take the rest


class Batch(BaseModel):
    corpus: str = ""
    texts: Sequence[str]


class Ledger(BaseModel):
    """What a job's batches have done so far, for one corpus."""

    spent: int = 0
    failures: dict[str, str] = {}

    @classmethod
    def of(cls, session: Session, corpus: str) -> "Ledger":
        return cls.model_validate_json(session.store.read(_ledger(session, corpus)) or b"{}")

    def allowance(self, per_hour: int, budget: int | None) -> int:
        return per_hour if budget is None else max(0, min(per_hour, budget - self.spent))

    def save(self, session: Session, corpus: str) -> None:
        session.store.write(_ledger(session, corpus), self.model_dump_json().encode())


def query_batches(plan: Plan, corpus: str) -> list[Batch]:
    options = plan.options
    size = max(1, int(options.calls_per_hour * EXPECTED_SHARE / plan.calls_per_query))
    queries = plan.queries[: options.max_calls]  # each takes at least one call
    return [Batch(corpus=corpus, texts=texts) for texts in _cut(queries, size)]


def plan_queries(path: str) -> list[str]:
    session, batches = Session.open(path), []
    for name, table in session.config.corpora.items():
        if table.collect:
            plan = plan_harvest(session.store, table.collect, table)
            log.info("%s: %s", name, plan)
            batches += query_batches(plan, name)
    return session.save_batches("queries", _within_limit(batches))


def harvest(path: str) -> None:
    from pipeline.sources.flickr.harvest import Harvest

    session = Session.of_batch(path)
    batch = Batch.model_validate_json(session.read(path))
    table, ledger = session.config.corpora[batch.corpus], Ledger.of(session, batch.corpus)
    calls = ledger.allowance(table.calls_per_hour, table.max_calls)
    key = owner_key(session.store)
    cache = QueryCache.of(session.store, table.endpoint, key)
    plan = Plan.of(batch.texts, cache, table.model_copy(update={"max_calls": calls}))
    if not (plan.queries and calls):
        return
    work = Harvest(plan, cache, key, session.runner.reporter)
    time.sleep(work.quota.interval)  # another machine may have made the last call
    try:
        with session.runner.reporter.running("collect") as progress:
            work.run(progress)
    finally:
        earlier = {query: why for query, why in ledger.failures.items() if query not in batch.texts}
        ledger.failures, ledger.spent = earlier | work.failures, ledger.spent + work.quota.spent
        ledger.save(session, batch.corpus)
    if work.met_an_outage:
        raise InputError(f"Flickr seems to be down: {list(work.failures.values())[-1]}")


def require_few_failures(session: Session, corpus: str) -> None:
    classes, failures = session.config.corpora[corpus].collect, Ledger.of(session, corpus).failures
    total = len(read_queries(classes, session.store)) if classes else 0
    if len(failures) > session.config.service.tolerated_failures * total:
        query, cause = min(failures.items())
        raise InputError(
            f"{len(failures):,} of {total:,} queries failed, such as {query!r} ({cause}); "
            "that is more than service.tolerated_failures, and the next run tries them again"
        )


def plan_words(paths: Sequence[str]) -> list[str]:
    saved = []
    for session in map(Session.open, paths):
        options = session.config.visualness
        if not (options.file or options.images) and (words := session.grid.visual_words()):
            features = session.config.features
            cache = ScoreCache(session.store, options, features.backbone, features.crops)
            scored = cache.scores(words)
            missing = [word for word in words if word not in scored]
            if options.max_downloads is not None:
                missing = missing[: options.max_downloads // options.limit]
            batches = _cut(missing, max(1, options.pace // options.limit))
            saved += session.save_batches("words", [Batch(texts=texts) for texts in batches])
    return saved[:MAX_BATCHES]


def survey(path: str) -> None:
    session = Session.of_batch(path)
    words, options = Batch.model_validate_json(session.read(path)).texts, session.config.visualness
    time.sleep(3600 / min(options.pace, options.calls_per_hour))
    for_an_hour = options.model_copy(update={"max_downloads": options.pace})
    scores, failures = survey_words(
        session.runner, list(words), for_an_hour, session.config.features
    )
    if failures and not scores and len(words) > 1:
        raise InputError(f"no word could be scored: {'; '.join(sorted(set(failures.values())))}")


def _cut(texts: Sequence[str], size: int) -> list[Sequence[str]]:
    return [texts[start : start + size] for start in range(0, len(texts), size)]


def _within_limit(batches: list[Batch]) -> list[Batch]:
    if len(batches) > MAX_BATCHES:
        log.warning("%d batches are left for a later run", len(batches) - MAX_BATCHES)
    return batches[:MAX_BATCHES]


def _ledger(session: Session, corpus: str) -> str:
    return f"{session.path}/ledger-{corpus}.json"
