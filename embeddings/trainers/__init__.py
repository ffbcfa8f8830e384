"""Trainers by model and engine. Kernels and stock libraries load only when training starts."""

from dataclasses import fields
from typing import Any

from embeddings.errors import EmbeddingError
from embeddings.trainers.base import Trainer
from embeddings.trainers.blend import Blend
from embeddings.trainers.fasttext import FastText
from embeddings.trainers.glove import GloVe
from embeddings.trainers.reference.stock import StockFastText, StockGloVe, StockWord2Vec
from embeddings.trainers.svd import Svd
from embeddings.trainers.word2vec import Word2Vec

TRAINERS: dict[str, dict[str, type[Trainer]]] = {
    "word2vec": {"native": Word2Vec, "reference": StockWord2Vec},
    "glove": {"native": GloVe, "reference": StockGloVe},
    "fasttext": {"native": FastText, "reference": StockFastText},
    "svd": {"native": Svd},
    "blend": {"native": Blend},
}
BLEND = "blend"
FROM_SCRATCH = [model for model in TRAINERS if model != BLEND]


def make_trainer(model: str, engine: str, thesis: bool = False, **settings: Any) -> Trainer:
    """Build an untrained trainer. With `thesis`, settings default to the thesis's values."""
    trainer_class = TRAINERS[model].get(engine)
    if trainer_class is None:
        raise EmbeddingError(f"{model} has no {engine} engine")
    known = {field.name for field in fields(trainer_class)}
    if settings.get("device") == "cpu":
        del settings["device"]
    elif "device" in settings and (engine != "native" or "device" not in known):
        raise EmbeddingError(f"the {engine} {model} trainer runs only on the CPU")
    unknown = sorted(settings.keys() - known)
    if unknown:
        raise EmbeddingError(f"the {engine} {model} trainer has no setting {unknown[0]!r}")
    if thesis:
        settings = trainer_class.THESIS | settings
    return trainer_class(**settings)
