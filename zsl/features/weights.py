"""Reading a timm model's weights from their file, which needs no torch."""

import logging
from dataclasses import dataclass

from zsl.arrays import Floats
from zsl.errors import WeightsError


@dataclass(frozen=True)
class ClassifierRows:
    """Class `ids[i]` has the logit `weights[i] @ features + biases[i]`."""

    backbone: str
    ids: list[str]  # WordNet ids
    weights: Floats
    biases: Floats


def read_weights(name: str, *tensors: str) -> list[Floats]:
    """Some tensors of a model, which is downloaded if it is not in the cache."""
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)  # its advice to log in
    try:
        path = hf_hub_download(f"timm/{name}", "model.safetensors")
    except Exception as error:  # the hub's client raises its HTTP library's own errors
        raise WeightsError(f"could not load the weights of {name}: {error}") from None
    with safe_open(path, "numpy") as file:
        return [file.get_tensor(tensor) for tensor in tensors]
