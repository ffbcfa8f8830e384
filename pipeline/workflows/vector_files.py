"""A user's vector file, which may lie in an archive, as a stage's input."""

from pathlib import Path

from embeddings.vectors.archives import split_member
from pipeline.engine.runner import Runner
from pipeline.store.artifact import InputFile
from pipeline.store.manifest import digest


def vector_file_input(runner: Runner, path: Path) -> InputFile:
    """A member of an archive is known by the archive's content and its own name."""
    file, member = split_member(path)
    on_disk = runner.store.input_file(file)
    if member is None:
        return on_disk
    return InputFile(path, digest([on_disk.checksum, member]))
