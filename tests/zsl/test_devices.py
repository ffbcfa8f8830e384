"""A card that torch counts but cannot use. torch's answers are mocked; no real card takes part."""

import warnings

import numpy as np
import pytest
import torch

from embeddings.errors import EmbeddingError
from embeddings.recipes.encoder import encoder_device
from embeddings.trainers.gpu.epochs import to_device
from zsl import devices
from zsl.devices import pick_device
from zsl.errors import DatasetError

OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 11040)."
NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture
def cards(monkeypatch):
    """A list to fill with each card's error, or None for a card that works."""
    errors = []

    def ones(size, device):
        error = errors[torch.device(device).index or 0]
        if error:
            warnings.warn("a long warning", stacklevel=1)
            raise RuntimeError(f"{error}\nFor debugging consider passing CUDA_LAUNCH_BLOCKING=1")
        return torch.zeros(size)

    monkeypatch.setattr(torch, "ones", ones)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(errors))
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    devices._best_device.cache_clear()
    encoder_device.cache_clear()
    yield errors
    devices._best_device.cache_clear()
    encoder_device.cache_clear()


@pytest.mark.parametrize("error", [OLD_DRIVER, NO_KERNEL])
def test_auto_falls_back_and_says_why_once(cards, error, caplog, recwarn):
    cards.append(error)
    assert pick_device().type == pick_device().type == "cpu"
    assert caplog.messages == [f"running on the CPU, since torch cannot use cuda:0: {error}"]
    assert not recwarn


def test_auto_takes_the_first_card_that_works(cards, caplog):
    cards.extend([NO_KERNEL, None])
    assert str(pick_device()) == "cuda:1"
    assert not caplog.messages


def test_without_a_card_nothing_is_said(cards, caplog):
    assert pick_device().type == "cpu"
    assert encoder_device() is None
    assert not caplog.messages


def test_a_named_card_fails_with_the_reason(cards):
    cards.append(NO_KERNEL)
    with pytest.raises(DatasetError, match=f"cannot use the device 'cuda': {NO_KERNEL}$"):
        pick_device("cuda")
    with pytest.raises(EmbeddingError, match=f"cannot use the device 'cuda': {NO_KERNEL}$"):
        to_device([np.zeros(1, np.float32)], "cuda")
    assert pick_device("cpu").type == "cpu"


def test_the_encoder_falls_back_and_says_why_once(cards, caplog):
    cards.append(NO_KERNEL)
    assert encoder_device() == encoder_device() == "cpu"
    [message] = caplog.messages
    assert message.endswith(NO_KERNEL)
