"""The tasks that start and end each DAG."""

from collections.abc import Sequence

from pipeline.files.locations import source_files
from pipeline.publishing.publisher import Published
from pipeline.service.class_lists import accept
from pipeline.service.flickr import require_few_failures
from pipeline.service.jobs import Session, log
from pipeline.service.levels import import_stages
from pipeline.workflows.collecting import collect_corpus
from pipeline.workflows.grid import Grid
from pipeline.workflows.publishing import publish_grid, report_release
from pipeline.workflows.release_configs import for_quick_release


def start(name: str | None, class_list: str | None, classes: Sequence[str] | None) -> str:
    """Create a job for a class list, list the files to import, and return the job's path."""
    session = accept(name, class_list, classes)
    files = {
        corpus: source_files(table.files, session.store)
        for corpus, table in session.config.corpora.items()
        if table.files
    }
    session.save_job(session.job.model_copy(update={"files": files}))
    return session.path


def gather(path: str) -> bool:
    """Finish the job's corpora and record their fingerprints in it.

    Return False instead if the call budget has left too many queries for a later run.
    """
    session = Session.open(path)
    runner = session.runner
    config = session.config.offline()
    corpora = {name: [runner.run(stage, name)] for name, stage in import_stages(session)}
    for name, table in config.corpora.items():
        if table.collect:
            require_few_failures(session, name)
            collected = collect_corpus(runner, table.collect, table, name)
            if not collected.corpus or collected.missing_share > config.service.tolerated_failures:
                log.warning("%s: %s", name, collected.shortfall)
                return False
            corpora.setdefault(name, []).append(collected.corpus)
    fingerprints = {}
    for name, artifacts in corpora.items():
        fingerprints[name] = [artifact.manifest.fingerprint for artifact in artifacts]
    session.save_job(session.job.model_copy(update={"corpora": fingerprints, "files": {}}))
    return True


def report(path: str) -> str:
    """Write the report of the job's scores to the store, and return where it is."""
    session = Session.open(path)
    name = session.config.publish.name or "results"
    return session.grid.run().store_report(session.store, name)


def release(path: str) -> str | None:
    """Publish the job's release, if the config names a target, and return where it is."""
    session = Session.open(path)
    if not session.config.publish.to:
        log.warning("nothing is published, since the config has no [publish] with 'to'")
        return None
    published = publish_grid(session.grid)
    _log_verdict(published)
    report_release(session.grid, published.series, published.entry.version)
    return published.location


def quick_release(name: str | None, class_list: str | None, classes: Sequence[str] | None) -> str:
    """Publish a class list with the current release's vectors, and return where it is."""
    session = accept(name, class_list, classes)
    config, base = for_quick_release(session.base, session.classes, session.job.name)
    # Words that have no visualness yet get the neutral one, which takes no time.
    grid = Grid(config.offline(), session.runner, tolerated=1)
    published = publish_grid(grid, base)
    _log_verdict(published)
    return published.location


def _log_verdict(published: Published) -> None:
    log.info("%s: %s", published.location, published.verdict)
