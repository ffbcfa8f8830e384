"""Telling whether a saved classifier's plug-ins are still those that it was fitted with.

A classifier holds no code. It holds the checksums of the plug-ins' own files, and a few of their
answers, which change with whatever else they read.
"""

import sys
from pathlib import Path

import numpy as np

from pipeline.errors import InputError
from pipeline.plugins.loading import loaded_plugin
from pipeline.store.manifest import file_checksum
from pipeline.zeroshot.classifier import Classifier
from pipeline.zeroshot.fitting import EmbeddedClasses
from zsl.arrays import Floats, normalise_rows
from zsl.datasets.prototypes import Prototypes

PLUGIN_CHECK = "plugin-check.npz"
CLASSES_ASKED = 8
IMAGES_ASKED = 8
TOLERANCE = 1e-3  # of the largest value, since another machine may round differently


def save_plugin_check(folder: Path, classifier: Classifier, seen: EmbeddedClasses) -> None:
    """Record what the classifier's plug-ins are and answer, if it has any."""
    if not classifier.plugins:
        return
    prototypes = seen.prototypes(classifier.recipe)
    asked = normalise_rows(prototypes.vectors[prototypes.known][:CLASSES_ASKED])
    rng = np.random.default_rng(0)
    features = normalise_rows(rng.random((IMAGES_ASKED, classifier.dimensions), np.float32))
    arrays = {"features": features, "asked": asked, "prototypes": prototypes.vectors}
    if "model" in classifier.plugins:
        arrays["scores"] = _scores(classifier, features, asked)
    for kind, name in classifier.plugins.items():
        arrays[f"{kind} file"] = np.array(_file_checksum(kind, name))
    np.savez(folder / PLUGIN_CHECK, allow_pickle=False, **arrays)


def require_same_plugins(
    folder: Path, classifier: Classifier, seen: EmbeddedClasses | None
) -> None:
    """Refuse plug-ins that differ. `seen` is given if its vectors are those of the fitting."""
    with np.load(folder / PLUGIN_CHECK) as saved:
        for kind, name in classifier.plugins.items():
            is_same = saved[f"{kind} file"] == _file_checksum(kind, name)
            if is_same and kind == "model":
                scores = _scores(classifier, saved["features"], saved["asked"])
                is_same = _agree(scores, saved["scores"])
            elif is_same and seen:
                is_same = _agree(seen.prototypes(classifier.recipe).vectors, saved["prototypes"])
            if not is_same:
                raise InputError(
                    f"the {kind} {name} has changed since the classifier was fitted; "
                    "fit it again, or restore the code and data that it had then"
                )


def _scores(classifier: Classifier, features: Floats, prototypes: Floats) -> Floats:
    ids = [str(number) for number in range(len(prototypes))]
    return classifier.model.scorer(Prototypes(ids, prototypes))(features)


def _agree(now: Floats, then: Floats) -> bool:
    return now.shape == then.shape and np.allclose(now, then, 0, TOLERANCE * np.abs(then).max())


def _file_checksum(kind: str, name: str) -> str:
    module = loaded_plugin(kind, name).cls.__module__
    file = getattr(sys.modules.get(module), "__file__", None)
    # A script also holds the calls to tagvec, which may change.
    if module == "__main__" or not file or not Path(file).is_file():
        return ""
    return file_checksum(Path(file))
