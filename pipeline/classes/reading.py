"""Wherever a class list is asked for, a benchmark's folder or name will also do."""

from pathlib import Path

from pipeline.classes import imagenet500
from pipeline.classes.class_list import ClassEntry, class_from_name, read_class_list
from pipeline.errors import InputError
from pipeline.store.local import Store
from zsl.datasets import xlsa17


def read_classes(path: Path, store: Store) -> list[ClassEntry]:
    """Read a class list, a benchmark's folder, or `imagenet-500`, downloaded if need be."""
    if path.name == imagenet500.NAME and not path.exists():
        from pipeline.files.downloads.catalogue import CATALOGUE
        from pipeline.files.downloads.fetching import fetch_missing

        path = store.local_state(imagenet500.NAME)
        fetch_missing(CATALOGUE[imagenet500.NAME], path)
    if not path.is_dir():
        return read_class_list(store.input_file(path).path)
    if (path / imagenet500.UNSEEN).is_file():
        return imagenet500.read_protocol(path)
    if (path / xlsa17.SPLITS).is_file():
        return [class_from_name(name, name) for name in xlsa17.load_attributes(path).ids]
    raise InputError(
        f"{path} is a folder, and holds neither ImageNet-500's {imagenet500.UNSEEN} nor "
        f"xlsa17's {xlsa17.SPLITS}; name a class list"
    )
