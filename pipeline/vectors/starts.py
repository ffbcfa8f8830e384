"""Finding the vectors that a training starts from, and storing those of a file."""

import re
from dataclasses import replace
from pathlib import Path

from embeddings.vectors.archives import split_member
from pipeline.engine.runner import Runner
from pipeline.errors import InputError
from pipeline.release.files import ABOUT, SUMS
from pipeline.release.loading import is_release, locate, refuse_forgotten_file
from pipeline.release.provenance import training_of
from pipeline.stages.start import UNKNOWN_LICENSE, Start
from pipeline.stages.vectors import ConvertStage
from pipeline.store.artifact import Artifact, Input, InputFile
from pipeline.store.lineage import STALE, is_stale, manifests_in, mark_current, mark_stale
from pipeline.store.local import Store
from pipeline.store.manifest import Manifest, digest

FINGERPRINT = re.compile(r"[0-9a-f]{24}")
EXPORTS = "state/exports"  # by an exported file's checksum, the manifest of its vectors


def open_start(runner: Runner, location: str, license: str | None) -> Start:
    """Open a release, a vectors folder, a vector file, or stored vectors by their fingerprint."""
    store = runner.store
    path = Path(location)
    if is_release(location):
        release = locate(location)
        vectors = store.input_artifact(release.vectors_folder(), "vectors")
        license = license or release.with_vectors().about()["license"]
        return _start_of(vectors, release.prefix, license)
    refuse_forgotten_file(path)
    if path.is_dir():
        return _start_of(store.input_artifact(path, "vectors"), path.resolve().name, license)
    if FINGERPRINT.fullmatch(location) and not path.exists():
        stored = store.find("vectors", location)
        if not stored:
            raise InputError(f"the store has no vectors with the fingerprint {location}")
        return _start_of(stored, location, license)

    file = vector_file_input(runner, path)
    vectors = convert_file(runner, file, path.name)
    if (path.parent / SUMS).is_file() and (path.parent / ABOUT).is_file():
        release = locate(str(path.parent))
        if release.sums.get(path.name) == file.checksum:  # one of the release's exports
            whole = open_start(runner, str(path.parent), license)
            return replace(whole, vectors=vectors, checksum=file.checksum)
    origin = exported_from(store, file) or vectors.manifest
    return Start(vectors, path.name, file.checksum, license or UNKNOWN_LICENSE, origin)


def convert_file(runner: Runner, file: Input, label: str) -> Artifact:
    """Store a file's vectors, with how they were trained if this store exported them."""
    store = runner.store
    origin = exported_from(store, file)
    if not origin or not training_of(origin):
        return runner.run(ConvertStage(file), label)
    vectors = runner.run(ConvertStage(file, origin), label)
    if is_stale(store, origin):
        mark_stale(store, vectors.manifest)
    else:
        mark_current(store, vectors.manifest)  # training without an owner may give the same file
    return vectors


def remember_export(store: Store, checksum: str, vectors: Manifest) -> None:
    """Note which vectors an exported file holds, so that `forget` reaches a start from it."""
    if store.names("artifacts"):  # an export alone does not create a store
        store.write(f"{EXPORTS}/{checksum}.json", vectors.to_bytes())


def rests_on_forgotten(store: Store, start: Start) -> bool:
    """Whether the start is stale, or is a file of a stale release."""
    if is_stale(store, start.origin):
        return True
    for manifest in manifests_in(store, STALE):
        if any(file.sha256 == start.checksum for file in manifest.files.values()):
            return True
    return False


def exported_from(store: Store, file: Input) -> Manifest | None:
    """The manifest of the vectors that a file was exported from, if this store knows them."""
    record = f"{EXPORTS}/{file.checksum}.json"
    content = store.read(record)
    return Manifest.from_bytes(content, record) if content else None


def _start_of(vectors: Artifact, name: str, license: str | None) -> Start:
    return Start(vectors, name, vectors.checksum, license or UNKNOWN_LICENSE, vectors.manifest)


def vector_file_input(runner: Runner, path: Path) -> Input:
    """A member of an archive is known by the archive's content and its own name."""
    file, member = split_member(path)
    on_disk = runner.store.input_file(file)
    if member is None:
        return on_disk
    return InputFile(path, digest([on_disk.checksum, member]))
