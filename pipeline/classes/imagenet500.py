"""Hascoet et al.'s ImageNet-500 protocol: its class lists, and which scores follow it."""

import hashlib
import pickletools
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.classes import imagenet
from pipeline.classes.class_list import ClassEntry, class_from_name
from pipeline.errors import InputError
from zsl.datasets.dataset import GOZ_BACKBONE

NAME = "imagenet-500"
SEEN = "train"  # the file that lists the seen classes
UNSEEN = "goz_v1"
VALIDATION_CLASSES = 200  # per 1,000 seen classes
TEST_IMAGES = 50_000  # a fixed 100 of each unseen class
# Of the ids of the unseen classes, sorted and joined by spaces.
UNSEEN_SHA256 = "a0937c2d09d3d5a94b5280b1ec0fb8d083e3b65ac0c7493d67956f68f60f7b0e"
UNCHECKED = (
    "Off-protocol unless its test images are those of ImageNet-500's goz_v1_urls.txt. "
    "Their number is right, but tagvec has not checked which they are."
)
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


def has_protocols_classes(scores: dict[str, Any]) -> bool:
    """Whether the unseen classes of these scores are the protocol's, whatever the list is named."""
    ids = sorted([*scores["per_class_top1"], *scores["unseen_without_images"]])
    return hashlib.sha256(" ".join(ids).encode()).hexdigest() == UNSEEN_SHA256


def with_protocol_mark(scores: dict[str, Any]) -> dict[str, Any]:
    """Add `off_protocol`, a sentence, to scores on the protocol's classes but not its images."""
    if not has_protocols_classes(scores):
        return scores
    if scores["test_images"] != TEST_IMAGES or scores["unseen_without_images"]:
        mark = (
            f"Off-protocol: scored on {scores['test_images']:,} images of "
            f"{len(scores['per_class_top1']):,} classes, where ImageNet-500 fixes 100 for each of "
            "500. Do not compare it with published scores."
        )
    elif scores.get("backbone") != GOZ_BACKBONE:
        mark = UNCHECKED
    else:
        return scores
    return scores | {"off_protocol": f"{mark} {scores.get('off_protocol', '')}".strip()}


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
