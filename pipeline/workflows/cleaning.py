"""Removing from a store what no release or config needs."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pipeline.corpus.cleaning import remember_owners
from pipeline.engine.runner import Runner
from pipeline.engine.stage import Resources, Stage
from pipeline.errors import InputError
from pipeline.plugins import runs
from pipeline.release.forgotten import is_withdrawn
from pipeline.store import open_store
from pipeline.store.artifact import Artifact
from pipeline.store.lineage import RELEASES, ancestors, manifests_in, remember_removed
from pipeline.store.local import JOBS, WORK, Store, artifact_folder
from pipeline.store.manifest import MANIFEST, Manifest
from pipeline.workflows.config import Config, load_config
from pipeline.workflows.grid import Grid
from zsl.errors import ModelError


class Unneeded(NamedTuple):
    """A folder that can be removed."""

    name: str  # in the store
    size: int
    artifact: Artifact | None = None  # if the folder holds a finished one


@dataclass
class LookupRunner(Runner):
    """Builds nothing, and notes what it is asked for."""

    found: list[Manifest] = field(default_factory=list)

    def run(self, stage: Stage, label: str) -> Artifact:
        if runs.SETTING in stage.settings():
            raise ModelError("a plug-in's results are never reused")  # so the grid goes on without
        artifact = self.store.find(stage.KIND, stage.fingerprint)
        if not artifact:
            raise InputError(f"the store lacks its {stage.KIND} {label}".strip())
        self.found.append(artifact.manifest)
        return artifact

    def run_together(self, stages: Iterable[Stage], count: int, label: str) -> list[Artifact]:
        return [self.run(stage, label) for stage in stages]


def clean_store(
    configs: Sequence[Path], location: str | None, days: float, dry_run: bool
) -> list[Unneeded]:
    """Remove what neither a release nor one of the configs needs. Returns what that was."""
    loaded = {path: load_config(path) for path in configs}
    if not location and loaded:
        locations = {config.store for config in loaded.values()}
        if len(locations) > 1:
            raise InputError("the configs name different stores; choose one with `store`")
        location = locations.pop()
    store = open_store(location)
    folders = list(unneeded(store, loaded, days))
    if not dry_run:
        for folder in folders:
            if folder.artifact:
                remember_removed(store, folder.artifact.manifest)
                if folder.artifact.manifest.kind == "corpus":
                    remember_owners(store, folder.artifact)
            store.delete(folder.name)
    return folders


def unneeded(store: Store, configs: Mapping[Path, Config], days: float) -> Iterator[Unneeded]:
    """Anything changed in the last `days` may belong to a run in progress, and stays."""
    releases = [each for each in manifests_in(store, RELEASES) if not is_withdrawn(store, each)]
    needed = ancestors(store, releases)
    for path, config in configs.items():
        needed += _needed_by(path, config, store)
    kept = {artifact_folder(each.kind, each.fingerprint) for each in needed}
    names = [
        f"{folder}/{name}" for folder in (WORK, JOBS) for name in store.generated_names(folder)
    ]
    artifacts: dict[str, Artifact | None] = {}
    for kind in store.names("artifacts"):
        for fingerprint in store.generated_names(f"artifacts/{kind}"):
            home = artifact_folder(kind, fingerprint)
            artifact = store.find(kind, fingerprint)
            if artifact and home in kept:
                abandoned = set(store.names(home)) - {MANIFEST, artifact.manifest.folder}
                names += [f"{home}/{name}" for name in sorted(abandoned)]
            else:
                names.append(home)
                artifacts[home] = artifact
    for name in names:
        size, changed = store.usage(name)
        if not days or time.time() - changed > days * 86_400:
            yield Unneeded(name, size, artifacts.get(name))


def _needed_by(path: Path, config: Config, store: Store) -> list[Manifest]:
    runner = LookupRunner(
        store,
        Resources(1, config.memory),
        class_format=config.class_format,
        class_key=config.class_key,
    )
    try:
        Grid(config.offline(), runner, tolerated=config.service.tolerated_failures).run()
    except InputError as error:
        # What lies past a gap is unknown, and must not be taken for unneeded.
        raise InputError(f"cannot tell what {path} needs: {error}; run it first") from None
    return runner.found
