"""The image side of an image-text model, such as SigLIP or CLIP, as a backbone."""

import logging
from typing import Any

import torch
from PIL.Image import Image, Resampling
from PIL.ImageOps import fit
from torch import Tensor, nn
from transformers import AutoImageProcessor, AutoModel
from transformers.utils.logging import disable_progress_bar

from zsl.errors import DatasetError, WeightsError


class ImageTower(nn.Module):
    """Gives features in the space of the model's texts."""

    def __init__(self, model: str) -> None:
        super().__init__()
        disable_progress_bar()
        for library in ("huggingface_hub", "transformers"):
            logging.getLogger(library).setLevel(logging.ERROR)
        try:
            self.network: Any = AutoModel.from_pretrained(
                model, use_safetensors=True, dtype=torch.float32
            )
            self.processor: Any = AutoImageProcessor.from_pretrained(model)
        except Exception as error:  # the hub's client raises its HTTP library's own errors
            raise WeightsError(f"could not load the image-text model {model}: {error}") from None
        vision = getattr(self.network.config, "vision_config", None)
        if not hasattr(self.network, "text_model") or not hasattr(vision, "image_size"):
            raise DatasetError(f"{model} is not like SigLIP or CLIP, with images of one size")
        del self.network.text_model
        self.side: int = self.network.config.vision_config.image_size
        self.config = {  # as timm describes its models
            "mean": self.processor.image_mean,
            "std": self.processor.image_std,
            "input_size": [self.side],
            "crop_pct": 1,
        }
        self.eval()

    def crop(self, image: Image) -> list[Image]:
        """CLIP takes the central square of an image, and SigLIP squeezes the whole."""
        size = self.side, self.side
        method = Resampling(self.processor.resample)
        if getattr(self.processor, "do_center_crop", False):
            return [fit(image, size, method)]
        return [image.resize(size, method)]

    def forward(self, batch: Tensor) -> Tensor:
        """A row of features for each normalised image."""
        features: Tensor = self.network.get_image_features(pixel_values=batch).pooler_output
        return features
