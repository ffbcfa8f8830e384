"""Running stages on this machine."""

import shutil
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from pipeline.engine.stage import (
    CheckpointFile,
    Outcome,
    Progress,
    Reporter,
    Resources,
    Stage,
    Workspace,
)
from pipeline.engine.threads import map_in_order
from pipeline.store.artifact import Artifact
from pipeline.store.local import WORK, Store
from pipeline.store.manifest import Manifest, list_files


@dataclass(frozen=True)
class Step:
    """A stage that a run has finished, and whether its artifact was already in the store."""

    label: str
    artifact: Artifact
    reused: bool


@dataclass
class Runner:
    """Builds each stage's artifact unless the store has it, and records the steps taken."""

    store: Store
    resources: Resources
    reporter: Reporter = field(default_factory=Reporter)
    steps: dict[str, Step] = field(default_factory=dict)  # by fingerprint
    class_format: str = "auto"  # how this run's class lists are read
    class_key: str | None = None

    def run(self, stage: Stage, label: str) -> Artifact:
        """The stage's artifact: from the store if it is there, and otherwise built now."""
        fingerprint = stage.fingerprint
        if fingerprint not in self.steps:
            step = self._find_or_build(stage, f"{stage.KIND} {label}".strip())
            self.steps[fingerprint] = step
            self.reporter.finished(step.label, step.artifact, step.reused)
        return self.steps[fingerprint].artifact

    def run_together(self, stages: Iterable[Stage], count: int, label: str) -> list[Artifact]:
        """Run `count` pieces of one job, under one progress bar."""
        artifacts: list[Artifact] = []
        started = time.monotonic()
        with self.reporter.running(label) as progress:

            def piece_progress(share: float, remaining: str = "") -> None:
                progress((len(artifacts) + share) / count)

            for stage in stages:
                artifact = self.store.find(stage.KIND, stage.fingerprint)
                if artifact is None:
                    artifact = self._attempt(stage, label, piece_progress).artifact
                artifacts.append(artifact)
        seconds = time.monotonic() - started
        if seconds > 1:
            self.reporter.info(f"{seconds:6.1f} s  {label}")
        return artifacts

    def _find_or_build(self, stage: Stage, label: str) -> Step:
        artifact = self.store.find(stage.KIND, stage.fingerprint)
        if artifact:
            return Step(label, artifact, reused=True)
        with self.reporter.running(label) as progress:
            return self._attempt(stage, label, progress)

    def _attempt(self, stage: Stage, label: str, progress: Progress) -> Step:
        """Build and commit the artifact while holding its lock."""
        fingerprint = stage.fingerprint
        with self.store.attempt(stage.KIND, fingerprint) as folder:
            artifact = self.store.find(stage.KIND, fingerprint)
            if artifact:  # built while this process waited for the lock
                return Step(label, artifact, reused=True)
            artifact = self.store.commit(self._build(stage, folder, progress))
            if stage.RESUMABLE:
                self.store.delete(f"{WORK}/{stage.fingerprint}")
            return Step(label, artifact, reused=False)

    def _build(self, stage: Stage, folder: Path, progress: Progress) -> Manifest:
        """Run every step of the stage in `folder`, and describe the result."""
        started = time.monotonic()
        outcome = Outcome()
        work = self._new_workspace(folder)
        if stage.RESUMABLE:
            name = f"{WORK}/{stage.fingerprint}/checkpoint"
            checkpoint = CheckpointFile(
                self.store.working_copy(name), lambda: self.store.share(name)
            )
            work = replace(work, checkpoint=checkpoint)
        seconds_elsewhere = self._plan_and_run(stage, work, outcome, progress)
        stage.merge(work, outcome)
        shutil.rmtree(work.scratch)
        return Manifest(
            kind=stage.KIND,
            fingerprint=stage.fingerprint,
            revision=stage.REVISION,
            settings=stage.settings(),
            inputs=dict(stage.inputs()),
            folder=folder.name,
            files=list_files(folder),
            facts=outcome.facts | outcome.counted,
            dropped={reason: count for reason, count in outcome.dropped.items() if count > 0},
            notices=outcome.notices,
            seconds=round(time.monotonic() - started + seconds_elsewhere, 2),
        )

    def _new_workspace(self, folder: Path) -> Workspace:
        scratch = folder / "scratch"
        scratch.mkdir()
        return Workspace(folder, scratch, self.resources, progress=lambda share: None)

    def _plan_and_run(
        self, stage: Stage, work: Workspace, outcome: Outcome, progress: Progress
    ) -> float:
        """Leave every part's files in `work`. Returns the seconds that other machines spent."""
        parts = stage.plan(work, outcome)
        for done, result in enumerate(self._run_parts(stage, parts, work, progress), start=1):
            outcome.add(result)
            progress(done / len(parts))
        return 0

    def _run_parts(
        self, stage: Stage, parts: list[str], work: Workspace, progress: Progress
    ) -> Iterator[Outcome]:
        """Yield each part's outcome in order, using processes or threads if the stage allows."""
        if stage.parallel and min(len(parts), self.resources.threads) > 1:
            from pipeline.engine.processes import run_in_processes

            yield from run_in_processes(stage, parts, work)
            return

        def run_part(index: int) -> Outcome:
            def part_progress(share: float) -> None:
                progress((index + share) / len(parts))

            outcome = Outcome()
            stage.run_part(parts[index], replace(work, progress=part_progress), outcome)
            return outcome

        if stage.THREADED:
            yield from map_in_order(run_part, range(len(parts)), work.resources.threads_that_fit)
        else:
            yield from map(run_part, range(len(parts)))
