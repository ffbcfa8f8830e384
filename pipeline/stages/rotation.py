"""Rotating vectors into the space of an earlier release, and back out of it."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from embeddings.vectors.alignment import align, rotated
from embeddings.vectors.table import load_folder, save_folder
from pipeline.engine.stage import Outcome, Stage, Workspace
from pipeline.release.provenance import ROTATION, TRAINED_ON, TRAINED_WITH, space_id, starts_of
from pipeline.store.artifact import Artifact, Input

ROTATION_FILE = "rotation.npy"


@dataclass(frozen=True)
class RotationStage(Stage):
    """Rotates vectors onto a reference. The result keeps their facts, and holds the rotation."""

    KIND = "vectors"
    REVISION = 1

    vectors: Artifact
    reference: Artifact  # of a remote release, only the words' own rows need be at hand
    old_space: Collection[str]  # the `relatives` of the vectors
    new_space: Collection[str]  # those of the reference

    def settings(self) -> dict[str, Any]:
        return self._spaces | starts_of(self.vectors.manifest)

    def inputs(self) -> dict[str, str]:
        # The reference is no input. A rotation holds nothing of any person, so the result does
        # not become stale with the reference, and `clean` need not keep the reference for it.
        return {"vectors": self.vectors.checksum}

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        table = load_folder(self.vectors.path)
        alignment = align(table, load_folder(self.reference.folder))
        save_folder(alignment.apply(table), work.out)
        np.save(work.out / ROTATION_FILE, alignment.rotation)

        trained = self.vectors.manifest
        # Vectors that were rotated before already say how they were trained.
        outcome.facts |= {TRAINED_WITH: trained.settings, TRAINED_ON: trained.inputs}
        outcome.facts |= trained.facts
        outcome.facts[ROTATION] = self._spaces | {
            "from": trained.checksum,
            "words": alignment.words,
            "cosine before": round(alignment.cosine_before, 4),
            "cosine after": round(alignment.cosine_after, 4),
        }

    @property
    def _spaces(self) -> dict[str, Any]:
        return {
            "onto": self.reference.checksum,
            "space": space_id(self.reference.checksum, self.reference.manifest.facts),
            "same space": sorted(self.new_space),
            "space before": sorted(self.old_space),
        }


@dataclass(frozen=True)
class ReverseRotationStage(Stage):
    """Takes a release's vectors into the space that some vectors had before they were published."""

    KIND = "vectors"
    REVISION = 1

    vectors: Artifact
    rotation: Input  # the file that `RotationStage` wrote

    def settings(self) -> dict[str, Any]:
        return {"reverse of": self.rotation.checksum}

    def inputs(self) -> dict[str, str]:
        return {"vectors": self.vectors.checksum}

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        table = rotated(load_folder(self.vectors.path), np.load(self.rotation.path).T)
        save_folder(table, work.out)
        outcome.facts |= {"words": len(table), "dimensions": table.dim}
