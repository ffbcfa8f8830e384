"""The class lists of Hascoet et al.'s ImageNet-500 protocol."""

import pickletools
from pathlib import Path

import numpy as np

from pipeline.classes import imagenet
from pipeline.classes.class_list import ClassEntry, named
from pipeline.errors import InputError

NAME = "imagenet-500"
SEEN, UNSEEN = "train", "goz_v1"
VALIDATION_CLASSES = 200
MAX_BYTES = 1 << 20
TEXTS = frozenset(["UNICODE", "BINUNICODE", "SHORT_BINUNICODE"])
LIST_MAKING = frozenset(
    "PROTO FRAME EMPTY_LIST LIST MARK APPEND APPENDS PUT BINPUT LONG_BINPUT MEMOIZE STOP".split()  # noqa: SIM905
)


def read_protocol(folder: Path) -> list[ClassEntry]:
    """The protocol does not name its validation classes, so they are one fixed draw."""
    seen, unseen = (sorted(set(_ids_in(folder / name))) for name in (SEEN, UNSEEN))
    if both := sorted(set(seen) & set(unseen)):
        raise InputError(f"{folder}: the class {both[0]} is both seen and unseen")
    drawn = np.random.RandomState(0).permutation(seen)  # a stream that numpy never changes
    splits = dict.fromkeys(seen, "seen") | dict.fromkeys(unseen, "unseen")
    splits |= dict.fromkeys(drawn[: len(seen) * VALIDATION_CLASSES // 1000].tolist(), "validation")
    return [named(each, imagenet.lemmas()[each], split) for each, split in splits.items()]


def _ids_in(path: Path) -> list[str]:
    """The file is a pickle. Its instructions are only listed, never carried out."""
    with path.open("rb") as file:
        content = file.read(MAX_BYTES)
    try:
        steps = [(code.name, value) for code, value, _ in pickletools.genops(content)]
    except ValueError:
        steps = []
    ids = [str(value) for name, value in steps if name in TEXTS]
    is_list = ids and {name for name, _ in steps} <= TEXTS | LIST_MAKING
    if not is_list or set(ids) - imagenet.lemmas().keys():
        raise InputError(f"{path} is not a plain list of ImageNet ids, as the protocol's files are")
    return ids
