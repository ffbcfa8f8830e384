"""The tasks that start and end each DAG."""

from collections.abc import Sequence

from pipeline.files.locations import source_files
from pipeline.service.class_lists import accept
from pipeline.service.flickr import require_few_failures
from pipeline.service.jobs import Session, log
from pipeline.service.levels import import_stages
from pipeline.workflows.corpora import collect_corpus
from pipeline.workflows.grid import Grid
from pipeline.workflows.publishing import Published, for_quick_release, publish


def start(name: str | None, class_list: str | None, classes: Sequence[str] | None) -> str:
    session = accept(name, class_list, classes)
    files = {
        corpus: source_files(table.files, session.store)
        for corpus, table in session.config.corpora.items()
        if table.files
    }
    return session.saved(session.job.model_copy(update={"files": files})).path


def gather(path: str) -> bool:
    """Pin the job's corpora, unless its call budget has left too many queries for later."""
    session = Session.open(path)
    runner, config = session.runner, session.config.offline()
    corpora = {name: [runner.run(stage, name)] for name, stage in import_stages(session)}
    for name, table in config.corpora.items():
        if table.collect:
            require_few_failures(session, name)
            collected = collect_corpus(runner, table.collect, table, name)
            if not collected.corpus or collected.missing_share > config.service.tolerated_failures:
                log.warning("%s: %s", name, collected.shortfall)
                return False
            corpora.setdefault(name, []).append(collected.corpus)
    pinned = {name: [each.manifest.fingerprint for each in own] for name, own in corpora.items()}
    session.saved(session.job.model_copy(update={"corpora": pinned, "files": {}}))
    return True


def report(path: str) -> str:
    session = Session.open(path)
    return session.grid.run().keep_report(session.store, session.config.publish.name or "results")


def release(path: str) -> str | None:
    session = Session.open(path)
    if not session.config.publish.to:
        log.warning("nothing is published, since the config has no [publish] with 'to'")
        return None
    return _told(publish(session.grid))


def quick_release(name: str | None, class_list: str | None, classes: Sequence[str] | None) -> str:
    session = accept(name, class_list, classes)
    config, base = for_quick_release(session.base, session.classes, session.job.name)
    # Words that have no visualness yet get the neutral one, which takes no time.
    return _told(publish(Grid(config.offline(), session.runner, tolerated=1), base))


def _told(published: Published) -> str:
    log.info("%s: %s", published.location, published.verdict)
    return published.location
