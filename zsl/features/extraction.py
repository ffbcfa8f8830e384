"""Running a backbone over images, which threads decode ahead of it."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

import torch

from zsl.arrays import Floats
from zsl.features.backbone import Backbone
from zsl.features.decoding import BrokenImageError, decode

BATCHES_AHEAD = 3

Item = TypeVar("Item")


def extract(
    backbone: Backbone, items: Iterable[Item], read: Callable[[Item], bytes], threads: int
) -> Iterator[tuple[Item, Floats | str]]:
    """Each item in order, with its features or the reason why it has none."""

    def prepare(item: Item) -> torch.Tensor | str:
        try:
            return backbone.prepare(decode(read(item)))
        except BrokenImageError as reason:
            return str(reason)
        except OSError:
            return "files that could not be read"

    remaining, size = iter(items), backbone.batch_size
    coming: deque[tuple[Item, Future[torch.Tensor | str]]] = deque()
    with ThreadPoolExecutor(threads) as pool:  # Pillow releases the GIL
        while True:
            more = islice(remaining, BATCHES_AHEAD * size - len(coming))
            coming.extend((item, pool.submit(prepare, item)) for item in more)
            if not coming:
                return
            taken = (coming.popleft() for _ in range(min(size, len(coming))))
            batch = [(item, task.result()) for item, task in taken]
            images = [image for _, image in batch if not isinstance(image, str)]
            rows: Iterator[Floats] = iter(backbone.features(images) if images else [])
            for item, image in batch:
                yield item, image if isinstance(image, str) else next(rows)
