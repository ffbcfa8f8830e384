"""From an image's bytes to upright RGB, whatever its name says."""

import io
import warnings
from contextlib import suppress

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError
from pillow_heif import register_heif_opener

# Not EPS, which runs code.
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF", "PPM")
MAX_PIXELS = 150_000_000
MAX_ASPECT = 20  # a thinner strip would be enormous once its short side is enlarged
WHITE_LEVELS = (1, 255, 4095, 65535)

warnings.filterwarnings("ignore", module=r"PIL\.")  # about metadata and sizes that do no harm
# It turns a photo upright itself and resets the EXIF orientation, so none is turned twice.
register_heif_opener()


class BrokenImageError(Exception):
    """An image cannot be used. The message is the reason under which it is counted."""


def decode(content: bytes, side: int | None = None, max_pixels: int = MAX_PIXELS) -> Image.Image:
    """The image as upright RGB. Raises `BrokenImageError` if it is unreadable or too large.

    If it is only needed with a shorter `side` of so many pixels, a JPEG is decoded smaller.
    """
    try:
        with Image.open(io.BytesIO(content), formats=FORMATS) as image:
            if image.width * image.height > max_pixels:
                raise Image.DecompressionBombError
            if side:
                image.draft(None, (side, side))
            image.load()
            with suppress(Exception):  # damaged metadata does not spoil the picture
                ImageOps.exif_transpose(image, in_place=True)
            return _as_rgb(_trimmed(image))
    except Image.DecompressionBombError:
        raise BrokenImageError(f"images of over {max_pixels // 10**6} megapixels") from None
    except UnidentifiedImageError:
        raise BrokenImageError("files that are not images") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError):
        raise BrokenImageError("damaged images") from None


def _trimmed(image: Image.Image) -> Image.Image:
    """The image, cut equally at both ends if its aspect ratio exceeds `MAX_ASPECT`."""
    longest = MAX_ASPECT * min(image.size)
    left = max(image.width - longest, 0) // 2
    top = max(image.height - longest, 0) // 2
    if left == 0 and top == 0:
        return image
    return image.crop((left, top, image.width - left, image.height - top))


def _white_level(brightest: float) -> float:
    """The value that stands for white: the top of the smallest usual range that fits."""
    for level in WHITE_LEVELS:
        if brightest <= level:
            return level
    return brightest


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow would clip these to black and white
        values = np.nan_to_num(np.asarray(image, np.float32)).clip(0)
        white = _white_level(values.max())
        image = Image.fromarray((values * (255 / white)).round().astype(np.uint8))
    if image.has_transparency_data:  # what lies under transparent pixels is often black
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
