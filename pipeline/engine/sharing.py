"""One stage on several machines.

work/FINGERPRINT/plan.json          the parts; the first plan wins
work/FINGERPRINT/PLAN/PART.json     a finished part; the first one wins
work/FINGERPRINT/STEP/...           the files of a plan or a part

Every step can be killed and repeated, and only its JSON file, written last, makes it count.
"""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import BaseModel

from pipeline.engine.reporter import Progress
from pipeline.engine.runner import Runner
from pipeline.engine.stage import Outcome, Stage, Workspace
from pipeline.store.artifact import Artifact
from pipeline.store.local import WORK
from pipeline.store.manifest import InnerPath

PLAN = "plan.json"


class Done(BaseModel):
    """A finished plan or part."""

    folder: InnerPath
    files: list[InnerPath]
    parts: list[str]
    outcome: dict[str, Any]
    seconds: float

    def add_to(self, outcome: Outcome) -> None:
        outcome.add(Outcome(**self.outcome))


@dataclass
class SharingRunner(Runner):
    """`run` merges the parts that other machines have done, and does the rest itself."""

    def run(self, stage: Stage, label: str) -> Artifact:
        artifact = super().run(stage, label)
        if stage.DISTRIBUTED:
            self.store.delete(_home(stage))
        return artifact

    def parts_left(self, stage: Stage) -> list[str]:
        plan = self._plan(stage)
        done = set(self.store.names(f"{_home(stage)}/{plan.folder}-parts"))
        return [part for part in plan.parts if f"{part}.json" not in done]

    def run_part(self, stage: Stage, part: str) -> Done | None:
        """None if the plan has no such part, as after its inputs have changed."""
        plan = self._plan(stage)
        if part not in plan.parts:
            return None

        def work_on(work: Workspace, outcome: Outcome) -> list[str]:
            stage.run_part(part, work, outcome)
            return []

        given = plan.model_copy(update={"files": [f for f in plan.files if stage.reads(part, f)]})
        return self._once(stage, f"{plan.folder}-parts/{part}.json", work_on, given)

    def _plan(self, stage: Stage) -> Done:
        return self._once(stage, PLAN, stage.plan)

    def _plan_and_run(
        self, stage: Stage, work: Workspace, outcome: Outcome, progress: Progress
    ) -> float:
        if not stage.DISTRIBUTED:
            return super()._plan_and_run(stage, work, outcome, progress)
        plan = self._plan(stage)
        kept = [name for name in plan.files if not name.startswith(f"{work.scratch.name}/")]
        steps = [plan.model_copy(update={"files": kept})]
        steps += filter(None, (self.run_part(stage, part) for part in plan.parts))
        for step in steps:
            self._download(stage, step, work.out)
            step.add_to(outcome)
        return sum(step.seconds for step in steps)

    def _once(
        self,
        stage: Stage,
        record: str,
        step: Callable[[Workspace, Outcome], list[str]],
        given: Done | None = None,
    ) -> Done:
        home = _home(stage)
        if content := self.store.read(f"{home}/{record}"):
            return Done.model_validate_json(content)
        started, outcome, folder = time.monotonic(), Outcome(), secrets.token_hex(6)
        with self._workspace() as work:
            if given:
                self._download(stage, given, work.out)
            before = _files(work.out)
            parts = step(work, outcome)
            files = sorted(_files(work.out) - before)
            for name in files:
                self.store.upload(work.out / name, f"{home}/{folder}/{name}")
        facts = {key: dict(value) for key, value in vars(outcome).items()}
        seconds = time.monotonic() - started
        done = Done(folder=folder, files=files, parts=parts, outcome=facts, seconds=seconds)
        self.store.create(f"{home}/{record}", done.model_dump_json().encode())
        return Done.model_validate_json(self.store.read(f"{home}/{record}") or b"")

    def _download(self, stage: Stage, step: Done, out: Path) -> None:
        for name in step.files:
            self.store.download(f"{_home(stage)}/{step.folder}/{name}", out / name)

    @contextmanager
    def _workspace(self) -> Iterator[Workspace]:
        with TemporaryDirectory(dir=self.store.local_work()) as folder:
            (scratch := Path(folder, "scratch")).mkdir()
            yield Workspace(Path(folder), scratch, self.resources, lambda share: None)


def _home(stage: Stage) -> str:
    return f"{WORK}/{stage.fingerprint}"


def _files(folder: Path) -> set[str]:
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}
