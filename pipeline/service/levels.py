"""The levels of a grid, each cut into batches for any worker to take.

A level is all the stages of one step, such as every training that the config asks for. Each level
needs only the levels before it.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from pydantic import BaseModel

from pipeline.engine.stage import Stage
from pipeline.service import progress
from pipeline.service.jobs import MAX_BATCHES, Session, batched, log
from pipeline.workflows.corpora import import_stage
from pipeline.workflows.scoring import shard_stages
from zsl.errors import ModelError
from zsl.features.listing import list_shards

LabelledStages = Iterable[tuple[object, Stage]]


class Batch(BaseModel):
    """The work of one mapped task."""

    level: str
    items: Sequence[tuple[str, str | None]]  # a stage's fingerprint, and one part or all of it


def import_stages(session: Session) -> Iterator[tuple[str, Stage]]:
    """Yield the name and import stage of each corpus that has files."""
    for name, files in session.job.files.items():
        table = session.config.corpora[name]
        yield (
            name,
            import_stage(
                session.runner, files, table.with_preset(session.config.is_thesis), table.classes
            ),
        )


def _image_shards(session: Session) -> LabelledStages:
    config = session.config
    folders: set[Path] = set()
    for table in config.datasets.values():
        folders.update(table.images or [])
    for folder in folders:
        for stage in shard_stages(session.store, list_shards(folder, Counter()), config.features):
            yield folder.name, stage


LEVELS: dict[str, Callable[[Session], LabelledStages]] = {
    "files": import_stages,
    "words": lambda session: session.grid.words_stages(),
    "pairs": lambda session: session.grid.pairs_stages(),
    "keywords": lambda session: session.grid.keywords_stages(),
    "vectors": lambda session: session.grid.train_stages(),
    "prototypes": lambda session: session.grid.prototype_stages(learning=False),
    "features": _image_shards,
    "fitted_prototypes": lambda session: session.grid.prototype_stages(),
    "scores": lambda session: session.grid.score_stages(),
}


def plan(level: str, paths: Sequence[str]) -> list[str]:
    """Save batches of what the jobs at `paths` lack at this level, and return their paths.

    Listing a level's stages finishes the level before it, which merges that level's parts.
    """
    batch_paths = []
    planned = set()  # jobs may share a stage, which only the first one gets
    for path in paths:
        session = Session.open(path)
        progress.note(session.store, path, step=level)
        items: list[tuple[str, str | None]] = []
        for _, stage in LEVELS[level](session):
            fingerprint = stage.fingerprint
            if fingerprint in planned:
                continue
            planned.add(fingerprint)
            if session.store.find(stage.KIND, fingerprint):
                continue
            if stage.DISTRIBUTED:
                items += [(fingerprint, part) for part in session.runner.parts_left(stage)]
            else:
                items.append((fingerprint, None))
        groups = batched(items, max(1, MAX_BATCHES // len(paths)))
        batches = [Batch(level=level, items=group) for group in groups]
        batch_paths += session.save_batches(level, batches)
    return batch_paths


def run_batch(path: str) -> None:
    """Run the stages and parts of the batch at `path`."""
    session = Session.of_batch(path)
    batch = Batch.model_validate_json(session.read(path))
    stages = {stage.fingerprint: (label, stage) for label, stage in LEVELS[batch.level](session)}
    for fingerprint, part in batch.items:
        if fingerprint not in stages:
            log.warning("an input has changed, so the next task does %s anew", fingerprint)
            continue
        label, stage = stages[fingerprint]
        if part is None:
            try:
                session.runner.run(stage, str(label))
            except ModelError as error:  # publishing fails on it, after the others have finished
                log.error("%s", error)
        elif not session.store.find(stage.KIND, fingerprint):
            log.info("%s %s, part %s", stage.KIND, label, part)
            session.runner.run_part(stage, part)
