"""Small generated images, and a backbone that is quick to run."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

BACKBONE = "resnet18.a1_in1k"


def picture(seed, size=(90, 70)):
    """Soft blotches, which differ by seed and by orientation."""
    colours = np.random.default_rng(seed).integers(0, 256, (4, 5, 3), np.uint8)
    return Image.fromarray(colours).resize(size, Image.Resampling.BICUBIC)


def encoded(image, format="JPEG", **settings):
    content = io.BytesIO()
    image.save(content, format, **settings)
    return content.getvalue()


def write_files(files, root="images"):
    for name, content in files.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def cosines(first, second):
    lengths = np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1)
    return (first * second).sum(axis=-1) / lengths
