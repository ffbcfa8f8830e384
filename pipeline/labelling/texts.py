"""The vectors of prompts and keywords. Each text is cached, so it is encoded only once."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import lru_cache

from embeddings.recipes.image_text import TextTower
from pipeline.labelling.photos import CACHE
from pipeline.prototypes.lookup import Encoder
from pipeline.store.encodings import Encodings
from pipeline.store.local import Store
from pipeline.store.manifest import digest
from zsl.arrays import Floats


def encode_texts(
    encoder: Encoder,
    texts: Sequence[str],
    store: Store,
    threads: int,
    progress: Callable[[float], None],
) -> Floats:
    """A row for each text. The text side is loaded only if the store's cache lacks some."""

    def encode(new: Sequence[str]) -> Floats:
        return load_text_tower(encoder).encode(new, threads)

    cache = Encodings(store.local_state(CACHE), digest(["texts", encoder.checksum]))
    with closing(cache):
        return cache.of_texts([text.lower() for text in texts], encode, progress)


@lru_cache(1)
def load_text_tower(encoder: Encoder) -> TextTower:
    """The text side of an image-text model, which stays loaded."""
    from zsl.features.int8 import use_int8

    tower = TextTower(encoder.model, encoder.revision)
    if tower.network.device.type == "cpu":
        use_int8(tower.network)
    return tower
