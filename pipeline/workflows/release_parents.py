"""Choosing the release that a new one follows, and rotating the new vectors onto it."""

from dataclasses import dataclass, replace

from embeddings.errors import EmbeddingError
from pipeline.engine.runner import Runner
from pipeline.errors import InputError
from pipeline.release.index import Index
from pipeline.release.loading import StoredRelease, locate
from pipeline.release.provenance import starts_of
from pipeline.release.series import Series
from pipeline.release.spaces import ROTATION, relatives, space_id
from pipeline.stages.rotation import RotationStage
from pipeline.store.artifact import Artifact
from pipeline.store.lineage import mark_current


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
                    "withdraw that release, or publish with --no-align"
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
