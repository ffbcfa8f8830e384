"""The levels of a grid, each cut into batches for any worker to take."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

from pydantic import BaseModel

from pipeline.engine.stage import Stage
from pipeline.service.jobs import MAX_BATCHES, Session, batched, log
from pipeline.workflows.corpora import import_stage
from pipeline.workflows.images import shard_stages
from zsl.features.listing import list_shards

Stages = Iterable[tuple[object, Stage]]


class Batch(BaseModel):
    level: str
    items: Sequence[tuple[str, str | None]]  # a stage's fingerprint, and one part or all of it


def import_stages(session: Session) -> Iterator[tuple[str, Stage]]:
    for name, files in session.job.files.items():
        table = session.config.corpora[name]
        yield name, import_stage(session.store, files, table, table.classes)


def _image_shards(session: Session) -> Stages:
    config = session.config
    for folder in {each for table in config.datasets.values() for each in table.images or []}:
        for stage in shard_stages(session.store, list_shards(folder, Counter()), config.features):
            yield folder.name, stage


LEVELS: dict[str, Callable[[Session], Stages]] = {
    "files": import_stages,
    "words": lambda session: session.grid.words_stages(),
    "pairs": lambda session: session.grid.pairs_stages(),
    "vectors": lambda session: session.grid.train_stages(),
    "prototypes": lambda session: session.grid.prototype_stages(learning=False),
    "features": _image_shards,
    "fitted_prototypes": lambda session: session.grid.prototype_stages(),
    "scores": lambda session: session.grid.score_stages(),
}


def plan(level: str, paths: Sequence[str]) -> list[str]:
    """Merge the level below, and return the batches of what this one lacks."""
    saved, taken = [], set()
    for session in map(Session.open, paths):
        items: list[tuple[str, str | None]] = []
        for _, stage in LEVELS[level](session):
            fingerprint = stage.fingerprint
            if fingerprint not in taken and not session.store.find(stage.KIND, fingerprint):
                parts = session.runner.parts_left(stage) if stage.DISTRIBUTED else [None]
                items += [(fingerprint, part) for part in parts]
            taken.add(fingerprint)
        groups = batched(items, max(1, MAX_BATCHES // len(paths)))
        saved += session.save_batches(level, [Batch(level=level, items=each) for each in groups])
    return saved


def work(path: str) -> None:
    session = Session.of_batch(path)
    batch = Batch.model_validate_json(session.read(path))
    stages = {stage.fingerprint: (label, stage) for label, stage in LEVELS[batch.level](session)}
    for fingerprint, part in batch.items:
        if fingerprint not in stages:
            log.warning("an input has changed, so the next task does %s anew", fingerprint)
            continue
        label, stage = stages[fingerprint]
        if part is None:
            session.runner.run(stage, str(label))
        elif not session.store.find(stage.KIND, fingerprint):
            log.info("%s %s, part %s", stage.KIND, label, part)
            session.runner.run_part(stage, part)
