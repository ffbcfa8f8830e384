"""The networks that read uploaded photos. They load on first use, and write nothing to disk."""

import hashlib
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from fastapi import HTTPException

from pipeline.engine.runner import Runner
from pipeline.engine.stage import Reporter
from pipeline.labelling.labeller import Labeller, PhotoFeatures
from pipeline.labelling.options import ClassifyOptions
from pipeline.labelling.photos import ImageNetwork, load_backbone
from pipeline.labelling.texts import load_text_tower
from pipeline.networks import Networks, choose_networks, load_labeller
from pipeline.server.limits import MAX_PIXELS
from zsl.arrays import Floats

# The vectors that stay in memory, so that a correction does not run the networks again.
PHOTOS_REMEMBERED = 4000
TEXTS_REMEMBERED = 20_000


class Upload(NamedTuple):
    """A photo that came with a request."""

    name: str
    content: bytes


class PhotoModels:
    """Each thread takes one photo or text at a time, so no answer depends on another request."""

    def __init__(self, runner: Runner, wordnet: Path | None) -> None:
        self._runner = runner
        self._wordnet = wordnet
        self._pool = ThreadPoolExecutor(runner.resources.threads)
        self._lock = threading.RLock()  # or two threads would each load a copy of a network
        self._networks: Networks | None = None
        self._labeller: Labeller | None = None
        self._features: dict[tuple[ImageNetwork, bytes], Floats] = {}
        self._text_vector = lru_cache(TEXTS_REMEMBERED)(self._encode)

    def labeller(self) -> Labeller:
        """The labeller of `tagvec classify`."""
        with self._lock:
            if not self._labeller:
                loaded = load_labeller(self._runner, self._chosen(), [], self._wordnet)
                # Silent, since clients' names do not belong in the log.
                self._labeller = replace(loaded, encode=self._text_vectors, reporter=Reporter())
            return self._labeller

    def features(self, photos: Sequence[Upload], with_backbone: bool) -> PhotoFeatures:
        """A row for each photo. One that cannot be read fails the request."""
        networks = list(self._chosen().parts.values())[: 2 if with_backbone else 1]
        rows = list(self._pool.map(lambda photo: self._read(photo, networks), photos))
        return PhotoFeatures(*map(np.array, zip(*rows, strict=True)))

    def _chosen(self) -> Networks:
        with self._lock:
            if not self._networks:
                self._networks = choose_networks(self._runner, ClassifyOptions(), False, None)
            return self._networks

    def _read(self, photo: Upload, networks: list[ImageNetwork]) -> list[Floats]:
        import torch

        from zsl.features.backbone import decoding_side
        from zsl.features.decoding import BrokenImageError, decode

        keys = [(network, hashlib.sha256(photo.content).digest()) for network in networks]
        known = [row for key in keys if (row := self._features.get(key)) is not None]
        if len(known) == len(keys):
            return known
        with self._lock:
            backbones = [load_backbone(network) for network in networks]
        try:
            image = decode(photo.content, decoding_side(backbones), MAX_PIXELS)
        except BrokenImageError as reason:
            raise HTTPException(422, f"{photo.name!r} is refused, like all {reason}") from None
        torch.set_num_threads(1)
        rows = [backbone.features([backbone.prepare(image)])[0] for backbone in backbones]
        self._features.update(zip(keys, rows, strict=True))
        for oldest in list(self._features)[: -2 * PHOTOS_REMEMBERED]:
            self._features.pop(oldest, None)
        return rows

    def _text_vectors(self, texts: Sequence[str]) -> Floats:
        distinct = list(dict.fromkeys(text.lower() for text in texts))
        vectors = dict(zip(distinct, self._pool.map(self._text_vector, distinct), strict=True))
        return np.array([vectors[text.lower()] for text in texts])

    def _encode(self, text: str) -> Floats:
        assert self._networks and self._networks.image_text
        with self._lock:
            tower = load_text_tower(self._networks.image_text)
        return tower.encode([text], threads=1)[0]
