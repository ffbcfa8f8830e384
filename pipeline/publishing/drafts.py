"""A release before it has a place in its series: its parent, its rotation, and its files."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from embeddings.errors import EmbeddingError
from pipeline.engine.runner import Runner
from pipeline.errors import InputError
from pipeline.prototypes.builder import PROTOTYPES
from pipeline.release import files
from pipeline.release.forgotten import records_of
from pipeline.release.index import Entry, Index, Origin
from pipeline.release.loading import StoredRelease, locate
from pipeline.release.provenance import ROTATION, corpora_of, relatives, space_id, starts_of
from pipeline.release.series import Series
from pipeline.stages.package import PackageStage
from pipeline.stages.prototypes import PrototypesStage
from pipeline.stages.rotation import RotationStage
from pipeline.store.artifact import Artifact
from pipeline.store.lineage import mark_current
from zsl.datasets.prototypes import load_prototypes


@dataclass(frozen=True)
class Placement:
    """The vectors that a release will hold, and how they relate to the releases before it."""

    vectors: Artifact
    parent: StoredRelease | None = None
    is_aligned: bool = False  # with the parent
    problem: str | None = None  # why what was fitted on the previous release will not work


def place(
    runner: Runner, series: Series, index: Index, vectors: Artifact, no_rotation: str | None
) -> Placement:
    """Put vectors in the space of `latest`, or else of the newest other release that allows it.

    `no_rotation` is the reason, if there is one, why the vectors must stay as they are.
    """
    if any(entry.state == "withdrawn" for entry in index.releases) and not index.possible_parents():
        problem = "it is not aligned with the releases before it: they were all withdrawn"
        return Placement(vectors, problem=problem)

    unaligned = Placement(vectors)
    tried_spaces: set[str | None] = set()
    for entry in index.possible_parents():
        if entry.space and entry.space in tried_spaces:
            continue
        tried_spaces.add(entry.space)
        location = f"{series}/v{entry.version}"
        try:
            # A rotation takes nothing from a forgotten release but the orientation of its space.
            parent = locate(location, even_if_forgotten=True)
            aligned = _aligned_with(runner, vectors, parent, no_rotation)
        except EmbeddingError as error:
            if not unaligned.parent:
                problem = f"it is not aligned with {parent.prefix}: {error}"
                unaligned = Placement(vectors, parent, problem=problem)
            continue
        except InputError as error:
            if not no_rotation and not unaligned.parent:
                # A passing fault of the target must not move the whole series to another space.
                raise InputError(
                    f"cannot align with the previous release: {error}; try again, "
                    "withdraw that release, or publish with `align=False`"
                ) from None
            if not unaligned.problem:
                problem = f"it is not aligned with {series.name}/v{entry.version}: {no_rotation}"
                unaligned = replace(unaligned, problem=problem)
            continue
        return Placement(aligned, parent, is_aligned=True, problem=unaligned.problem)
    return unaligned


def _aligned_with(
    runner: Runner, vectors: Artifact, parent: StoredRelease, no_rotation: str | None
) -> Artifact:
    """The vectors in the parent's space. Raises EmbeddingError if they cannot be put there."""
    store = runner.store
    facts = vectors.manifest.facts
    released = parent.about()["vectors"]
    if space_id(vectors.checksum, facts) == space_id(released["checksum"], released):
        return vectors
    if no_rotation:
        raise EmbeddingError(no_rotation)
    if facts["dimensions"] != released["dimensions"]:  # known without a download
        raise EmbeddingError(
            f"it has {facts['dimensions']} dimensions, and that release {released['dimensions']}"
        )

    same_starts = starts_of(vectors.manifest).items() <= released.items()
    if same_starts and released.get(ROTATION, {}).get("from") == vectors.checksum:
        aligned = store.input_artifact(parent.vectors_folder(), "vectors")
    else:
        reference = parent.reference_vectors()
        old_space = relatives(store, vectors.manifest)
        new_space = relatives(store, reference.manifest)
        stage = RotationStage(vectors, reference, old_space, new_space)
        aligned = runner.run(stage, f"rotated onto {parent.prefix}")
    mark_current(store, aligned.manifest)  # training without an owner may give the same vectors
    return aligned


@dataclass(frozen=True)
class Draft:
    """What is to be published, with the vectors as they were given."""

    runner: Runner
    series: Series
    contents: PackageStage
    prototypes: PrototypesStage  # the stage that made those of `contents`
    align: bool
    # Not in `contents`, so that a release which lacks them is still known as the same one.
    class_scores: Sequence[dict[str, Any]] = ()

    def published_as(self, index: Index) -> Entry | None:
        """The release that was made from these same contents, whatever it was rotated onto."""
        for entry in index.releases:
            if not entry.forgotten and self._is_source_of(entry):
                return entry
        return None

    def package(self, index: Index) -> tuple[Artifact, Origin]:
        """Write the files of the release that follows those in `index`."""
        no_rotation = None
        if self.contents.base:
            no_rotation = f"it takes its vectors from {self.contents.base['release']}"
        elif not self.align:
            no_rotation = "alignment was turned off"
        given = self.contents.vectors
        placement = place(self.runner, self.series, index, given, no_rotation)
        vectors = placement.vectors

        stage = self.contents
        is_rotated = vectors.checksum != given.checksum
        if is_rotated:
            # Rotation changes no cosine, so the validation and the scores are not repeated.
            rebuild = replace(self.prototypes, vectors=vectors)
            prototypes = self.runner.run(rebuild, "of the rotated vectors")
            stage = replace(stage, vectors=vectors, prototypes=prototypes, trained=given)
        history = self._history(placement, stage.prototypes)
        if placement.problem:
            self.runner.reporter.warn(files.alignment_warning("the new release", placement.problem))
        origin = Origin(
            parent=placement.parent.version if placement.parent else None,
            space=history["space"],
            cosine=(history["drift"] or {}).get("cosine_after"),
            vectors=vectors.checksum,
            vectors_from=stage.base["release"] if stage.base else None,
            source=self.contents.source_digest,
            rotated=stage.vectors_digest if is_rotated else None,
        )
        stage = replace(stage, history=history, class_scores=self.class_scores)
        return self.runner.run(stage, self.series.name), origin

    def package_again(self, index: Index, entry: Entry) -> tuple[Artifact, Origin]:
        """The files of a release that is unfinished or damaged, as far as they can be had again."""
        for package in self.runner.store.all(PackageStage.KIND):
            if package.manifest.files[files.SUMS].sha256 == entry.checksum:
                return package, entry
        return self.package(index.as_before(entry))

    def _is_source_of(self, entry: Entry) -> bool:
        contents = self.contents
        if entry.source is None:  # the index of an earlier tagvec, so only the store can tell
            records = records_of(self.runner.store, self.series, entry)
            wanted = (contents.settings(), contents.inputs())
            return any((record.settings, record.inputs) == wanted for record in records)
        if entry.rotated == contents.vectors_digest:
            return True
        return entry.source == contents.source_digest and (self.align or not entry.rotated)

    def _history(self, placement: Placement, prototypes: Artifact) -> dict[str, Any]:
        """The keys of `release.json` that say where a release came from."""
        vectors = placement.vectors.manifest
        parent = placement.parent
        history: dict[str, Any] = {
            "parent": None,
            "space": space_id(vectors.checksum, vectors.facts),
            "drift": None,
            "not_aligned": placement.problem,
            "corpora": corpora_of(self.runner.store, vectors),
        }
        if parent:
            history["parent"] = {
                "release": parent.prefix,
                "version": parent.version,
                "checksum": parent.checksum,
                "aligned": placement.is_aligned,
            }
        if parent and placement.is_aligned:
            history["drift"] = _drift(placement.vectors, prototypes, parent)
        return history


def _drift(vectors: Artifact, prototypes: Artifact, parent: StoredRelease) -> dict[str, Any]:
    """How far the prototypes moved from the parent's, and the words if they were rotated."""
    new = load_prototypes(prototypes.path / PROTOTYPES).normalised()
    old = load_prototypes(parent.file(files.PROTOTYPES).path).normalised()
    ids = sorted(set(new.ids) & set(old.ids))
    cosines = np.empty(0)
    if ids:
        new = new.of(ids)
        old = old.of(ids)
        cosines = (new.vectors * old.vectors).sum(axis=1)[new.known & old.known]
    drift: dict[str, Any] = {
        "classes": len(cosines),
        "mean_cosine": round(float(cosines.mean()), 4) if len(cosines) else None,
    }
    rotation = vectors.manifest.facts.get(ROTATION)
    if rotation and rotation["onto"] == parent.about()["vectors"]["checksum"]:
        drift["words"] = rotation["words"]
        drift["cosine_before"] = rotation["cosine before"]
        drift["cosine_after"] = rotation["cosine after"]
    return drift
