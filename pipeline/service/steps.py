"""The tasks that start and end each DAG."""

from collections.abc import Sequence
from functools import partial

from pipeline.classes.class_list import parse_class_list
from pipeline.errors import InputError
from pipeline.files.locations import source_files
from pipeline.plugins.recipes import is_built_in
from pipeline.publishing.publisher import Published
from pipeline.release.files import CLASSES
from pipeline.release.loading import stored_release
from pipeline.release.series import Series, all_series
from pipeline.service import alerts, progress
from pipeline.service.class_lists import accept, accepted_lists, receive
from pipeline.service.flickr import require_few_failures
from pipeline.service.jobs import Job, Session, log
from pipeline.service.levels import import_stages
from pipeline.store.artifact import Given, InMemory
from pipeline.workflows.collecting import collect_corpus
from pipeline.workflows.grid import Grid
from pipeline.workflows.publishing import publish_grid, report_release
from pipeline.workflows.release_configs import for_quick_release

Request = tuple[str | None, str | None, Sequence[str] | None]  # name, class_list and classes


def start(request: Request = (None, None, None), run: str | None = None) -> str:
    """Keep any requested list, create a job for all lists, and return the job's path."""
    session = Session.open()
    progress.note(session.store, session.path, run, name=request[0] or "", step="collect")
    if requested := receive(session, *request):
        accept(session, *requested)
    files = {
        corpus: source_files(table.files, session.store)
        for corpus, table in session.base.corpora.items()
        if table.files
    }
    job = Job(files=files, lists=_stored_lists(session))
    session.save_job(job).grid.read_splits()  # so that a mistake shows before any call to Flickr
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
                progress.note(session.store, path, state="done", result=str(collected.shortfall))
                return False
            corpora.setdefault(name, []).append(collected.corpus)
    fingerprints = {}
    records = {}
    for name, artifacts in corpora.items():
        fingerprints[name] = [artifact.manifest.fingerprint for artifact in artifacts]
        records[name] = sum(artifact.manifest.facts["records"] for artifact in artifacts)
    alerts.check_sizes(session.store, records)
    session.save_job(session.job.model_copy(update={"corpora": fingerprints, "files": {}}))
    return True


def report(path: str) -> str:
    """Write the report of the job's scores to the store, and return where it is."""
    session = Session.open(path)
    name = session.config.publish.name or "results"
    return session.grid.run().store_report(session.store, name)


def release(path: str) -> str | None:
    """Publish the config's release and then every other list from it. Return where it is."""
    session = Session.open(path)
    progress.note(session.store, path, step="publish")
    if not session.config.publish.to:
        log.warning("nothing is published, since the config has no [publish] with 'to'")
        progress.note(session.store, path, state="done", result="scored")
        alerts.note_success(session.store)
        return None
    published = publish_grid(session.grid)
    results = [alerts.announce_release(published)]
    report_release(session.grid, published.series, published.entry.version)
    failures = []
    lists = _further_lists(session, published.series) if published.series.index().latest else {}
    for name, (classes, recipe) in lists.items():
        try:
            results.append(alerts.announce_release(_quick(session, name, classes, recipe)))
        except InputError as error:  # the other lists are still published
            failures.append(f"{name}: {error}")
    if failures:
        raise InputError("; ".join(failures))
    progress.note(session.store, path, state="done", result="; ".join(results))
    if published.promoted:
        alerts.note_success(session.store)
    return published.location


def quick_release(request: Request, run: str | None = None) -> str:
    """Publish a class list with the current release's vectors, and return where it is."""
    session = Session.open()
    progress.note(session.store, session.path, run, name=request[0] or "", step="publish")
    name, classes = receive(session, *request) or (request[0], None)
    session = session.save_job(Job(lists=_stored_lists(session)))
    if name in session.job.lists and classes:  # or the next run would bring the older list back
        accept(session, name, classes)
    published = _quick(session, name, classes, None)
    progress.note(
        session.store, session.path, state="done", result=alerts.announce_release(published)
    )
    return published.location


def _stored_lists(session: Session) -> dict[str, str]:
    return {name: each.stored for name, each in accepted_lists(session.store).items()}


def _further_lists(session: Session, own: Series) -> dict[str, tuple[Given, str | None]]:
    """Each quick release of the config's series and each kept list, with any recipe of its own."""
    lists: dict[str, tuple[Given, str | None]] = {}
    for series, index in all_series(own.target):
        # After a `forget` there may be no `latest`, and the list is still wanted.
        for entry in index.possible_parents()[:1]:
            if (entry.vectors_from or "").partition("/")[0] == own.name:
                stored = stored_release(series, entry)
                table = stored.file(CLASSES)
                # In memory, since the config's `class_format` is not meant for this table.
                classes = InMemory(
                    parse_class_list(table.path), series.name, partial(str, table.checksum)
                )
                recipe = stored.about()["prototypes"]["recipe"]
                lists[series.name] = classes, recipe if is_built_in(recipe) else None
    for name, path in _stored_lists(session).items():
        lists[name] = session.local_copy(path), None
    lists.pop(own.name, None)
    return lists


def _quick(
    session: Session, name: str | None, classes: Given | None, recipe: str | None
) -> Published:
    config = session.config
    if recipe:
        publish = config.publish.model_copy(update={"recipe": recipe})
        config = config.model_copy(update={"publish": publish})
    config, base = for_quick_release(config, classes, name)
    # Words that have no visualness yet get the neutral one, which takes no time.
    return publish_grid(Grid(config.offline(), session.runner, tolerated=1), base)
