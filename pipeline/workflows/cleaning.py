"""Finding what no release or config needs."""

import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pipeline.engine.runner import Runner
from pipeline.engine.stage import Resources, Stage
from pipeline.errors import InputError
from pipeline.release.records import is_withdrawn
from pipeline.store.artifact import Artifact
from pipeline.store.lineage import RELEASES, ancestors, manifests_in
from pipeline.store.local import JOBS, WORK, Store, home_of
from pipeline.store.manifest import MANIFEST, Manifest
from pipeline.workflows.config import Config
from pipeline.workflows.grid import Grid


class Unneeded(NamedTuple):
    name: str  # in the store
    size: int


@dataclass
class Finder(Runner):
    """Builds nothing, and notes what it is asked for."""

    found: list[Manifest] = field(default_factory=list)

    def run(self, stage: Stage, label: str) -> Artifact:
        if not (artifact := self.store.find(stage.KIND, stage.fingerprint)):
            raise InputError(f"the store lacks its {stage.KIND} {label}".strip())
        self.found.append(artifact.manifest)
        return artifact

    def run_together(self, stages: Iterable[Stage], count: int, label: str) -> list[Artifact]:
        return [self.run(stage, label) for stage in stages]


def unneeded(store: Store, configs: Mapping[Path, Config], days: float) -> Iterator[Unneeded]:
    """Anything changed in the last `days` may belong to a run in progress, and stays."""
    releases = [each for each in manifests_in(store, RELEASES) if not is_withdrawn(each)]
    needed = ancestors(store, releases)
    for path, config in configs.items():
        needed += _needed_by(path, config, store)
    kept = {home_of(each.kind, each.fingerprint) for each in needed}
    names = [f"{folder}/{name}" for folder in (WORK, JOBS) for name in store.names(folder)]
    for kind in store.names("artifacts"):
        for fingerprint in store.names(f"artifacts/{kind}"):
            home, artifact = home_of(kind, fingerprint), store.find(kind, fingerprint)
            if artifact and home in kept:
                losers = set(store.names(home)) - {MANIFEST, artifact.manifest.folder}
                names += [f"{home}/{name}" for name in sorted(losers)]
            else:
                names.append(home)
    for name in names:
        size, changed = store.usage(name)
        if not days or time.time() - changed > days * 86_400:
            yield Unneeded(name, size)


def _needed_by(path: Path, config: Config, store: Store) -> list[Manifest]:
    finder = Finder(store, Resources(1, config.memory))
    try:
        Grid(config.offline(), finder, tolerated=config.service.tolerated_failures).run()
    except InputError as error:
        # What lies past a gap is unknown, and must not be taken for unneeded.
        raise InputError(f"cannot tell what {path} needs: {error}; run it first") from None
    return finder.found
