"""A network that turns images into features, and running it over many."""

import ctypes
import logging
import platform
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice, pairwise
from typing import Any, TypeVar

import timm
import torch
from PIL.Image import Image
from timm.data import create_transform, resolve_model_data_config
from torch import Tensor, nn
from torchvision.transforms import CenterCrop, Compose, TenCrop
from torchvision.transforms.functional import pil_to_tensor

from zsl.arrays import Floats
from zsl.datasets.dataset import IMAGE_TEXT_PREFIX
from zsl.devices import pick_device
from zsl.errors import DatasetError, WeightsError
from zsl.features.decoding import BrokenImageError, decode
from zsl.features.int8 import use_int8

# The numbers of two settings of glibc's `mallopt`.
M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3
LARGEST_REUSED_BLOCK = 64 << 20
MOST_KEPT_FREE = 512 << 20
CROPS_AT_ONCE = {"cpu": 8, "mps": 64, "cuda": 256}  # on a CPU, a small batch stays in the cache
MIN_SIDE = 256
BATCHES_AHEAD = 3

Item = TypeVar("Item")


def reuse_freed_memory() -> None:
    """Ask glibc to keep large blocks that are freed, for the rest of the process.

    It would return each layer's output to the system, and the next layer would then wait for
    fresh pages. On a CPU, that can take as long as the network itself.
    """
    if platform.libc_ver()[0] != "glibc":
        return
    mallopt = ctypes.CDLL(None).mallopt
    if mallopt(M_MMAP_THRESHOLD, LARGEST_REUSED_BLOCK):  # an older glibc refuses so large a value
        mallopt(M_TRIM_THRESHOLD, MOST_KEPT_FREE)


class Backbone:
    """A pretrained network that turns images into features, from 1 or 10 crops of each.

    With `quick`, it uses 8-bit integers on a CPU, and `extract` decodes large JPEGs at a
    reduced size. The features then differ a little from those of the published pipelines.
    """

    def __init__(
        self, name: str, crops: int = 1, device: str = "auto", quick: bool = False
    ) -> None:
        self.device = pick_device(device)
        self.quick = quick
        if self.device.type == "cpu":
            reuse_freed_memory()
        self.crops = crops
        self.batch_size = max(CROPS_AT_ONCE[self.device.type] // crops, 1)
        self._crops_at_once = self.batch_size * crops  # halved whenever the GPU's memory runs out
        if name.startswith(IMAGE_TEXT_PREFIX):
            from zsl.features.image_tower import ImageTower

            if crops != 1:
                raise DatasetError(f"{name} is an image-text model, which takes one crop")
            model: Any = ImageTower(name.removeprefix(IMAGE_TEXT_PREFIX))
            self.name = name
            config = model.config
            self._crop: Callable[[Image], list[Image]] = model.crop
        else:
            model = load_model(name, num_classes=0)
            self.name = full_name(model, name)
            config = resolve_model_data_config(model)
            self._crop = _cropper(config, crops, name)
        self.side = round(max(config["input_size"]) / config["crop_pct"])  # before it is cropped
        # These are given for pixels from 0 to 1, and `prepare` gives pixels from 0 to 255.
        self._mean = 255 * torch.tensor(config["mean"], device=self.device)[:, None, None]
        self._std = 255 * torch.tensor(config["std"], device=self.device)[:, None, None]
        _fold_batch_norms(model)
        self._model = model.to(self.device, memory_format=torch.channels_last)
        if quick and self.device.type == "cpu":
            use_int8(model)

    def prepare(self, image: Image) -> Tensor:
        """An image's crops as bytes, which are a quarter of the floats to move. Thread-safe."""
        return torch.stack([pil_to_tensor(crop) for crop in self._crop(image)])

    @torch.inference_mode()
    def features(self, images: list[Tensor]) -> Floats:
        """One row per prepared image: the mean over its crops."""
        crops = [crop for image in images for crop in image]
        rows: list[Tensor] = []
        while len(rows) < len(crops):
            batch = crops[len(rows) : len(rows) + self._crops_at_once]
            try:
                rows.extend(self._forward(batch))
            except RuntimeError as error:  # Apple's GPUs raise no `torch.OutOfMemoryError`
                if "out of memory" not in str(error):
                    raise
                if len(batch) == 1:
                    raise MemoryError(f"{self.name} does not fit; try `device` cpu") from None
                self._crops_at_once = len(batch) // 2
        return torch.stack(rows).reshape(len(images), self.crops, -1).mean(dim=1).numpy()

    def _forward(self, crops: list[Tensor]) -> Tensor:
        on_cuda = self.device.type == "cuda"
        shape = len(crops), *crops[0].shape
        batch = torch.empty(shape, dtype=torch.uint8, pin_memory=on_cuda)
        torch.stack(crops, out=batch)
        batch = batch.to(self.device, non_blocking=on_cuda, memory_format=torch.channels_last)
        batch = (batch - self._mean) / self._std
        with torch.autocast("cuda", torch.float16, enabled=on_cuda):
            rows = self._model(batch)
        if on_cuda and not rows.isfinite().all():  # past the range of half precision
            rows = self._model(batch)
        return rows.float().cpu()


def load_model(name: str, **settings: Any) -> Any:
    """A pretrained timm model in evaluation mode, downloaded if it is not in the cache."""
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)  # its advice to log in
    if ":" not in name and not timm.is_model(name):
        raise DatasetError(f"timm has no backbone {name!r}; one that it has is resnet50.a1_in1k")
    try:
        return timm.create_model(name, pretrained=True, **settings).eval()
    except Exception as error:  # the hub's client raises its HTTP library's own errors
        raise WeightsError(f"could not load the weights of {name}: {error}") from None


def full_name(model: Any, name: str) -> str:
    """A model's name with the tag of its weights, which the name asked for may leave out."""
    tag = model.pretrained_cfg.get("tag")
    return f"{model.pretrained_cfg['architecture']}.{tag}" if tag else name


def _cropper(config: dict[str, Any], crops: int, name: str) -> Callable[[Image], list[Image]]:
    """timm's own resizing and cropping, without its last step, which makes a tensor."""
    steps = create_transform(**config, normalize=False).transforms[:-1]
    if crops == 1:
        centre = Compose(steps)
        return lambda image: [centre(image)]
    if not isinstance(steps[-1], CenterCrop):
        raise DatasetError(f"{name} pads images instead of cropping them, so it has no 10-crop")
    return Compose([*steps[:-1], TenCrop(steps[-1].size)])


def _fold_batch_norms(model: nn.Module) -> None:
    """Merge each batch norm of a ResNet into its convolution, which makes inference quicker.

    In timm's ResNets, a batch norm always follows the convolution that is declared before it.
    """
    if type(model) is not timm.models.ResNet:
        return
    for block in list(model.modules()):
        for (first, convolution), (second, norm) in pairwise(list(block.named_children())):
            if type(convolution) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
                setattr(block, first, nn.utils.fuse_conv_bn_eval(convolution, norm))
                setattr(block, second, nn.Identity())


def decoding_side(backbones: Sequence[Backbone]) -> int | None:
    """How small a photo may be decoded. The usual networks agree, whichever run together."""
    return max(MIN_SIDE, *(each.side for each in backbones)) if backbones[0].quick else None


def extract(
    backbones: Sequence[Backbone],
    items: Iterable[Item],
    read: Callable[[Item], bytes],
    threads: int,
) -> Iterator[tuple[Item, list[Floats] | str]]:
    """Each item in order, with its features from each backbone or the reason why it has none.

    On a CPU, each thread takes one image through all networks. That is quicker than sharing a
    batch, and no image's features depend on the others or on the number of threads.
    """
    on_cpu = backbones[0].device.type == "cpu"
    batch_size = 1 if on_cpu else backbones[0].batch_size
    side = decoding_side(backbones)

    def run(images: list[list[Tensor]]) -> list[list[Floats]]:
        by_backbone = []
        for number, backbone in enumerate(backbones):
            by_backbone.append(backbone.features([crops[number] for crops in images]))
        return [list(rows) for rows in zip(*by_backbone, strict=True)]

    def prepare(item: Item) -> Any:
        try:
            image = decode(read(item), side)
        except BrokenImageError as reason:
            return str(reason)
        except OSError:
            return "files that could not be read"
        crops = [backbone.prepare(image) for backbone in backbones]
        return run([crops])[0] if on_cpu else crops

    remaining = iter(items)
    max_pending = BATCHES_AHEAD * max(batch_size, threads)
    pending: deque[tuple[Item, Future[Any]]] = deque()
    with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        while True:
            for item in islice(remaining, max_pending - len(pending)):
                pending.append((item, pool.submit(prepare, item)))
            if not pending:
                return
            batch = [pending.popleft() for _ in range(min(batch_size, len(pending)))]
            results = [future.result() for _, future in batch]
            images = [each for each in results if not isinstance(each, str)]
            rows = iter(run(images) if images and not on_cpu else images)
            for (item, _), result in zip(batch, results, strict=True):
                yield item, result if isinstance(result, str) else next(rows)
