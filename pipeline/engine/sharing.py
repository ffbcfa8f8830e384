"""One stage on several machines.

work/FINGERPRINT/plan.json          the parts; the first plan wins
work/FINGERPRINT/PLAN/PART.json     a finished part; the first one wins
work/FINGERPRINT/STEP/...           the files of a plan or a part

Every step can be killed and repeated, and only its JSON file, written last, makes it count.
"""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import BaseModel

from pipeline.engine.runner import Runner
from pipeline.engine.stage import Outcome, Progress, Stage, Workspace
from pipeline.store.artifact import Artifact
from pipeline.store.local import WORK
from pipeline.store.manifest import InnerPath

PLAN = "plan.json"


class StepRecord(BaseModel):
    """What the store holds about a finished plan or part."""

    folder: InnerPath
    files: list[InnerPath]
    parts: list[str]
    outcome: dict[str, Any]
    seconds: float

    def add_to(self, outcome: Outcome) -> None:
        """Add this step's counts, facts and notices to those of the whole stage."""
        outcome.add(Outcome(**self.outcome))


@dataclass
class SharingRunner(Runner):
    """A runner that merges the parts that other machines have done, and does the rest itself."""

    def run(self, stage: Stage, label: str) -> Artifact:
        artifact = super().run(stage, label)
        if stage.DISTRIBUTED:
            self.store.delete(_work_folder(stage))
        return artifact

    def parts_left(self, stage: Stage) -> list[str]:
        """The parts that no machine has finished. The stage is planned first if need be."""
        plan = self._plan(stage)
        done = set(self.store.names(f"{_work_folder(stage)}/{plan.folder}-parts"))
        return [part for part in plan.parts if f"{part}.json" not in done]

    def run_part(self, stage: Stage, part: str) -> StepRecord | None:
        """Run a part unless it is done. Returns None if the plan lacks it, as after new inputs."""
        plan = self._plan(stage)
        if part not in plan.parts:
            return None

        def work_on(work: Workspace, outcome: Outcome) -> list[str]:
            stage.run_part(part, work, outcome)
            return []

        needed = [name for name in plan.files if stage.reads(part, name)]
        given = plan.model_copy(update={"files": needed})
        return self._run_once(stage, f"{plan.folder}-parts/{part}.json", work_on, given)

    def _plan(self, stage: Stage) -> StepRecord:
        return self._run_once(stage, PLAN, stage.plan)

    def _plan_and_run(
        self, stage: Stage, work: Workspace, outcome: Outcome, progress: Progress
    ) -> float:
        if not stage.DISTRIBUTED:
            return super()._plan_and_run(stage, work, outcome, progress)
        plan = self._plan(stage)
        kept = [name for name in plan.files if not name.startswith(f"{work.scratch.name}/")]
        steps = [plan.model_copy(update={"files": kept})]
        for part in plan.parts:
            record = self.run_part(stage, part)
            if record:
                steps.append(record)
        for step in steps:
            self._download(stage, step, work.out)
            step.add_to(outcome)
        return sum(step.seconds for step in steps)

    def _run_once(
        self,
        stage: Stage,
        record_name: str,
        step: Callable[[Workspace, Outcome], list[str]],
        given: StepRecord | None = None,
    ) -> StepRecord:
        """Run `step` on the files of `given` and upload what it wrote, unless it has a record."""
        record_path = f"{_work_folder(stage)}/{record_name}"
        content = self.store.read(record_path)
        if content:
            return StepRecord.model_validate_json(content)

        started = time.monotonic()
        outcome = Outcome()
        folder = secrets.token_hex(6)
        with TemporaryDirectory(dir=self.store.local_work()) as temporary:
            work = self._new_workspace(Path(temporary))
            if given:
                self._download(stage, given, work.out)
            before = _file_names(work.out)
            parts = step(work, outcome)
            files = sorted(_file_names(work.out) - before)
            for name in files:
                self.store.upload(work.out / name, f"{_work_folder(stage)}/{folder}/{name}")

        record = StepRecord(
            folder=folder,
            files=files,
            parts=parts,
            outcome={
                "counted": dict(outcome.counted),
                "facts": outcome.facts,
                "dropped": dict(outcome.dropped),
                "names": outcome.names,
            },
            seconds=time.monotonic() - started,
        )
        self.store.create(record_path, record.model_dump_json().encode())
        # Another machine may have written its record first, and then that one counts.
        return StepRecord.model_validate_json(self.store.read(record_path) or b"")

    def _download(self, stage: Stage, step: StepRecord, out: Path) -> None:
        for name in step.files:
            self.store.download(f"{_work_folder(stage)}/{step.folder}/{name}", out / name)


def _work_folder(stage: Stage) -> str:
    return f"{WORK}/{stage.fingerprint}"


def _file_names(folder: Path) -> set[str]:
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}
