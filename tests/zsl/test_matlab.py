from pathlib import Path

import h5py
import hdf5storage
import numpy as np
import pytest
from scipy.io import savemat

from zsl.datasets.xlsa17 import load_attributes, load_dataset, read_mat
from zsl.errors import DatasetError

NAMES = ["001.Otter", "killer+whale", "Rüppell's fox"]
FEATURES = np.arange(24.0).reshape(4, 6)  # a column for each image
ATTRIBUTES = np.arange(9.0).reshape(3, 3)  # square, so only its values show a missed transpose


def save_73(path, content):
    hdf5storage.savemat(str(path), content, format="7.3", store_python_metadata=False)


def write_benchmark(folder, save):
    folder.mkdir()
    labels = np.array([[1, 1, 2, 2, 3, 3]], np.uint8).T
    save(folder / "res101.mat", {"features": FEATURES, "labels": labels})
    splits = {
        "att": ATTRIBUTES,
        "allclasses_names": np.array([NAMES], object).T,
        "trainval_loc": np.array([[1.0, 3, 4]]).T,
        "test_seen_loc": np.array([[2.0]]),
        "test_unseen_loc": np.array([[5.0, 6]]).T,
        "val_loc": np.empty((0, 1)),
    }
    save(folder / "att_splits.mat", splits)


@pytest.mark.parametrize("save", [savemat, save_73])
def test_both_versions_give_the_same_benchmark(save):
    write_benchmark(Path("set"), save)
    assert load_attributes(Path("set")).vectors.tolist() == ATTRIBUTES.T.tolist()
    dataset = load_dataset(Path("set"))
    assert list(dataset.ids) == NAMES
    assert dataset.samples.features.tolist() == FEATURES.T.tolist()
    assert dataset.samples.labels.tolist() == [0, 1, 1, 2, 2]
    assert (dataset.seen.tolist(), dataset.unseen.tolist()) == ([0, 1], [2])
    assert dataset.seen_test.labels.tolist() == [0]
    assert read_mat(Path("set/att_splits.mat"), "val_loc")["val_loc"].size == 0


def test_unusable_files_name_the_cause():
    path = Path("x.mat")
    save_73(path, {"struct": {"a": np.ones(2)}, "names": np.ones((1, 6), np.uint32)})
    with h5py.File(path, "a") as file:
        file["names"].attrs["MATLAB_object_decode"] = 3  # as on a string array
    for name in ("struct", "names"):
        with pytest.raises(DatasetError, match=f"'{name}' should be a full matrix"):
            read_mat(path, name)
    with pytest.raises(DatasetError, match="has no 'att'"):
        read_mat(path, "att")
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(DatasetError, match="cut short"):
        read_mat(path, "att")
