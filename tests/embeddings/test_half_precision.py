"""A large fastText model keeps its input rows as float16."""

import numpy as np
import pytest
from llvmlite.binding import get_host_cpu_features

from embeddings.trainers import make_trainer
from embeddings.trainers.checkpoint import Checkpoint
from embeddings.vectors.formats import WRITERS, read_vectors
from embeddings.vectors.table import load_folder, save_folder
from tests.pictures import cosines
from tests.support import zipf_pairs

pytestmark = pytest.mark.skipif(
    not get_host_cpu_features().get("f16c"), reason="this processor has no F16C"
)


def fit(**arguments):
    trainer = make_trainer("fasttext", "native", False, dim=24, epochs=3)
    return trainer.fit(zipf_pairs()[0], **arguments).vectors_


@pytest.fixture
def full(monkeypatch):
    """The vectors in float32. Later models count as large."""
    vectors = fit()
    monkeypatch.setattr("embeddings.trainers.fasttext.HALF_PRECISION_FROM", 0)
    return vectors


def test_it_learns_the_same_and_can_be_exported_and_trained_on(full, tmp_path):
    save_folder(fit(), tmp_path)
    half = load_folder(tmp_path)
    assert (half.subwords.matrix.dtype, half.matrix.dtype) == (np.float16, np.float32)
    assert cosines(half.matrix, full.matrix).min() > 0.99
    unknown = half.words[0] + "s"
    WRITERS["fasttext-bin"](half, tmp_path / "model.bin")
    np.testing.assert_array_equal(read_vectors(tmp_path / "model.bin")[unknown], half[unknown])
    assert cosines(fit(start=half).matrix, half.matrix).min() > 0.99


def test_it_resumes_to_the_same_vectors(full, tmp_path):
    def killed():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(checkpoint=Checkpoint(tmp_path / "checkpoint", killed))
    resumed = fit(checkpoint=Checkpoint(tmp_path / "checkpoint"))
    np.testing.assert_array_equal(resumed.matrix, fit().matrix)
