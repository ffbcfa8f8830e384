"""The vectors that a saved classifier may use: those it was fitted on, or others of their space."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pipeline.engine.runner import Runner
from pipeline.errors import InputError
from pipeline.labelling.saved import FittedModel
from pipeline.prototypes.lookup import Combined, Encoder, VectorSource
from pipeline.release.files import VECTORS
from pipeline.release.loading import is_release, locate
from pipeline.release.provenance import ROTATION, relatives
from pipeline.release.series import Series
from pipeline.stages.rotation import ROTATION_FILE, ReverseRotationStage
from pipeline.store.artifact import Artifact, Input
from pipeline.store.local import Store
from pipeline.store.manifest import digest
from pipeline.store.ownership import VECTORS_PATH
from pipeline.vectors.opening import ENCODER_PREFIX, VectorLocation, combined_input


def relatives_by_part(store: Store, vectors: VectorSource) -> list[list[str]]:
    """For each set of vectors, the checksums of earlier ones in its space."""
    found = []
    for part in _parts(vectors):
        checksums = relatives(store, part.manifest) if isinstance(part, Artifact) else set()
        found.append(sorted(checksums - {part.checksum}))
    return found


def fitted_vectors(
    runner: Runner, model: Artifact, classifier: FittedModel, given: Sequence[VectorLocation]
) -> VectorSource:
    """The given vectors, or those that the classifier noted, in the space that it was fitted in."""
    locations = given or _noted_locations(model.home)
    vectors = combined_input(runner, locations)
    if vectors.checksum == classifier.vectors:
        return vectors

    spaces = _fitted_spaces(model, classifier)
    if len(spaces) != len(locations):
        raise InputError(
            f"{model.home} was fitted with {len(spaces)} set(s) of vectors, and {len(locations)} "
            f"make another space; name the right ones with `vectors`, in the order of "
            f"{model.home / VECTORS_PATH}"
        )
    parts = []
    for location, part, space in zip(locations, _parts(vectors), spaces, strict=True):
        usable = _in_space(runner, str(location), part, space)
        if usable is None:
            raise InputError(
                f"{location} is not what {model.home} was fitted with, and lies in another space: "
                f"{_why_apart(str(location))}; name the right vectors with `vectors`, "
                f"in the order of {model.home / VECTORS_PATH}, or fit again"
            )
        parts.append(usable)
    named = " with ".join(map(str, locations))
    runner.reporter.info(f"{named} lies in the space of {model.home}")
    return Combined(tuple(parts)) if len(parts) > 1 else parts[0]


def _parts(vectors: VectorSource) -> Sequence[Input]:
    return vectors.parts if isinstance(vectors, Combined) else [vectors]


def _noted_locations(model: Path) -> list[str]:
    noted = model / VECTORS_PATH
    locations = noted.read_text("utf-8").splitlines() if noted.is_file() else []
    if not locations or any(_has_moved(location) for location in locations):
        raise InputError(f"the vectors of {model} have moved; name them with `vectors`")
    return locations


def _has_moved(location: str) -> bool:
    if location.startswith(ENCODER_PREFIX) or is_release(location):
        return False
    return not Path(location).exists()


def _fitted_spaces(model: Artifact, classifier: FittedModel) -> list[set[str]]:
    """For each set of vectors that the classifier was fitted with, its checksum and relatives."""
    inputs = model.manifest.inputs
    spaces: list[set[str]] = []
    while f"vectors {len(spaces) + 1}" in inputs:
        spaces.append({inputs[f"vectors {len(spaces) + 1}"]})
    if not spaces:
        spaces = [{classifier.vectors}]
    for space, earlier in zip(spaces, classifier.relatives, strict=False):
        space.update(earlier)
    return spaces


def _in_space(runner: Runner, location: str, vectors: Input, fitted: set[str]) -> Input | None:
    """The vectors in the space of the `fitted` checksums, or None if no way there is known."""
    if vectors.checksum in fitted:
        return vectors
    if isinstance(vectors, Encoder) and digest(["encoder", vectors.model]) in fitted:
        return vectors  # a classifier of tagvec 0.1 knows its encoder only by name
    if not isinstance(vectors, Artifact):
        return None
    space = relatives(runner.store, vectors.manifest)
    if space & fitted:
        return vectors

    # The fitted vectors may have been rotated when they were published, which can be undone.
    for published in [vectors, *runner.store.all("vectors")]:
        rotation = published.manifest.facts.get(ROTATION)
        if rotation and _joins(rotation, published.checksum, fitted, space):
            return _rotated_back(runner, vectors, published.file(ROTATION_FILE))
    for release_location in _series_of(location):
        release = locate(release_location, even_if_forgotten=True).with_vectors()
        released = release.about()["vectors"]
        rotation = released.get(ROTATION)
        if rotation and _joins(rotation, released["checksum"], fitted, space):
            return _rotated_back(runner, vectors, release.file(f"{VECTORS}/{ROTATION_FILE}"))
    return None


def _joins(rotation: Mapping[str, Any], result: str, fitted: set[str], space: set[str]) -> bool:
    """Whether a rotation led from the `fitted` space into `space`."""
    leaves_fitted = not fitted.isdisjoint(rotation["space before"])
    return leaves_fitted and not space.isdisjoint([result, *rotation["same space"]])


def _rotated_back(runner: Runner, vectors: Artifact, rotation: Input) -> Artifact:
    return runner.run(ReverseRotationStage(vectors, rotation), "rotated into the model's space")


def _series_of(location: str) -> Iterator[str]:
    """The published releases of the series that a location belongs to, if it is a release."""
    if not is_release(location) or locate(location).version is None:
        return
    series, _ = Series.at(location)
    for entry in series.index().possible_parents():
        yield f"{series}/v{entry.version}"


def _why_apart(location: str) -> str:
    if location.startswith(ENCODER_PREFIX) and "://" not in location:
        return "it is another encoder, or has changed since, and encoders are never aligned"
    if not is_release(location):
        return (
            "it was neither rotated onto those vectors nor trained on from them at their dimension"
        )
    about = locate(location).about()
    if "space" not in about:
        return "it was published by a tagvec that did not align releases"
    return about["not_aligned"] or "no chain of aligned releases leads from those vectors to it"
