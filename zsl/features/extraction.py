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

    remaining = iter(items)
    max_pending = BATCHES_AHEAD * backbone.batch_size
    pending: deque[tuple[Item, Future[torch.Tensor | str]]] = deque()
    with ThreadPoolExecutor(threads) as pool:  # Pillow releases the GIL
        while True:
            for item in islice(remaining, max_pending - len(pending)):
                pending.append((item, pool.submit(prepare, item)))
            if not pending:
                return
            batch: list[tuple[Item, torch.Tensor | str]] = []
            while pending and len(batch) < backbone.batch_size:
                item, future = pending.popleft()
                batch.append((item, future.result()))
            yield from _run_batch(backbone, batch)


def _run_batch(
    backbone: Backbone, batch: list[tuple[Item, torch.Tensor | str]]
) -> Iterator[tuple[Item, Floats | str]]:
    """Replace each prepared image by its features, and pass on the reasons of the others."""
    images = [prepared for _, prepared in batch if not isinstance(prepared, str)]
    rows: Iterator[Floats] = iter(backbone.features(images) if images else [])
    for item, prepared in batch:
        if isinstance(prepared, str):
            yield item, prepared
        else:
            yield item, next(rows)
