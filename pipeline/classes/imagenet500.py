"""The class lists of Hascoet et al.'s ImageNet-500 protocol."""

import pickletools
from pathlib import Path

import numpy as np

from pipeline.classes import imagenet
from pipeline.classes.class_list import ClassEntry, class_from_name
from pipeline.errors import InputError

NAME = "imagenet-500"
SEEN = "train"  # the file that lists the seen classes
UNSEEN = "goz_v1"
VALIDATION_CLASSES = 200  # per 1,000 seen classes
MAX_BYTES = 1 << 20
STRING_OPCODES = frozenset(["UNICODE", "BINUNICODE", "SHORT_BINUNICODE"])
LIST_OPCODES = frozenset(
    "PROTO FRAME EMPTY_LIST LIST MARK APPEND APPENDS PUT BINPUT LONG_BINPUT MEMOIZE STOP".split()  # noqa: SIM905
)


def read_protocol(folder: Path) -> list[ClassEntry]:
    """Read the classes. The protocol names no validation classes, so they are one fixed draw."""
    seen = sorted(set(_ids_in(folder / SEEN)))
    unseen = sorted(set(_ids_in(folder / UNSEEN)))
    both = set(seen) & set(unseen)
    if both:
        raise InputError(f"{folder}: the class {min(both)} is both seen and unseen")
    shuffled = np.random.RandomState(0).permutation(seen)  # a stream that numpy never changes
    validation = shuffled[: len(seen) * VALIDATION_CLASSES // 1000].tolist()
    splits = dict.fromkeys(seen, "seen") | dict.fromkeys(unseen, "unseen")
    splits |= dict.fromkeys(validation, "validation")
    return [
        class_from_name(synset, imagenet.lemmas()[synset], split)
        for synset, split in splits.items()
    ]


def _ids_in(path: Path) -> list[str]:
    """The file is a pickle. Its instructions are only listed, never carried out."""
    with path.open("rb") as file:
        content = file.read(MAX_BYTES)
    try:
        opcodes = [(code.name, value) for code, value, _ in pickletools.genops(content)]
    except ValueError:
        opcodes = []
    ids = [str(value) for name, value in opcodes if name in STRING_OPCODES]
    is_list = ids and {name for name, _ in opcodes} <= STRING_OPCODES | LIST_OPCODES
    if not is_list or set(ids) - imagenet.lemmas().keys():
        raise InputError(f"{path} is not a plain list of ImageNet ids, as the protocol's files are")
    return ids
