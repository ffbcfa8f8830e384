"""The text side of an image-text model, such as SigLIP or CLIP, as a source of prototypes."""

import json
import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from embeddings.arrays import Floats, normalise_rows
from embeddings.errors import EmbeddingError
from embeddings.recipes.encoder import encoder_device
from embeddings.recipes.lexicon import ClassText, Coverage, Lexicon, Name, Phrase, Sentence

TEMPLATES = ("a photo of a {}.", "this is a photo of {}.", "{}")
TEXTS_AT_ONCE = 64  # on a GPU


def is_image_text(model: str, revision: str | None) -> bool:
    """Whether a folder, or a model on Hugging Face, has both a text and an image side."""
    from huggingface_hub import hf_hub_download

    try:
        path = Path(model, "config.json")
        if not Path(model).is_dir():
            path = Path(hf_hub_download(model, "config.json", revision=revision))
        return {"text_config", "vision_config"} <= json.loads(path.read_bytes()).keys()
    except Exception:  # an encoder may have no such file, and reports its own errors
        return False


def spoken(name: str) -> str:
    """A class's name as it would stand in a sentence."""
    return " ".join(name.replace("_", " ").split())


class TextTower:
    """Turns texts into unit vectors in the space of the model's image features."""

    def __init__(self, model: str, revision: str | None = None) -> None:
        import torch
        from transformers import AutoModel, AutoTokenizer
        from transformers.utils.logging import disable_progress_bar

        disable_progress_bar()
        for library in ("huggingface_hub", "transformers"):
            logging.getLogger(library).setLevel(logging.ERROR)
        try:
            network = AutoModel.from_pretrained(
                model, revision=revision, use_safetensors=True, dtype=torch.float32
            )
            self._tokenizer = AutoTokenizer.from_pretrained(model, revision=revision)
        except Exception as error:  # the hub's client raises its HTTP library's own errors
            raise EmbeddingError(f"could not load the image-text model {model}: {error}") from None
        del network.vision_model
        has_gpu = torch.cuda.is_available() and encoder_device() != "cpu"
        self.network = network.eval().to("cuda" if has_gpu else "cpu")

    def encode(self, texts: Sequence[str], threads: int | None = None) -> Floats:
        """A row for each text. A text that is too long for the model is cut.

        On a CPU each thread takes one text, so that no text's vector depends on the others.
        """
        import torch

        config = self.network.config
        size = 1 if self.network.device.type == "cpu" else TEXTS_AT_ONCE
        batches = []
        for start in range(0, len(texts), size):
            tokens = self._tokenizer(
                [text.lower() for text in texts[start : start + size]],
                # SigLIP reads its last position, so it needs the padding that it was trained with.
                padding="longest" if config.model_type == "clip" else "max_length",
                max_length=config.text_config.max_position_embeddings,
                truncation=True,
                return_tensors="pt",
            )
            batches.append(tokens.input_ids.to(self.network.device))
        threads = threads or torch.get_num_threads()
        with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            return normalise_rows(np.concatenate(list(pool.map(self._forward, batches))))

    def _forward(self, tokens: Any) -> Floats:
        import torch

        with torch.inference_mode():
            return self.network.get_text_features(tokens).pooler_output.numpy(force=True)


class PromptLexicon(Lexicon):
    """A name is the mean of its prompts. A definition is read whole, as if it were one word."""

    def __init__(self, tower: TextTower) -> None:
        self._tower = tower
        self._known: dict[str, Floats] = {}

    @property
    def dim(self) -> int:
        return self._vectors([""]).shape[1]

    def names(self, classes: Sequence[ClassText]) -> list[Name]:
        names = []
        for text in classes:
            vector = np.zeros(self.dim, np.float32)
            if text.synonyms:
                vector = np.mean([self._name(phrase) for phrase in text.synonyms], axis=0)
            names.append(Name(vector, Coverage.KNOWN if vector.any() else Coverage.UNKNOWN, ()))
        return names

    def sentences(self, phrases: Sequence[Phrase]) -> list[Sentence]:
        vectors = self._vectors([phrase.text for phrase in phrases])
        return [
            Sentence((phrase.text,), vector[None], vector)
            for phrase, vector in zip(phrases, vectors, strict=True)
        ]

    def _name(self, phrase: Phrase) -> Floats:
        prompts = [template.format(spoken(phrase.text)) for template in TEMPLATES]
        return np.asarray(self._vectors(prompts).mean(axis=0))

    def _vectors(self, texts: Sequence[str]) -> Floats:
        new = [text for text in dict.fromkeys(texts) if text not in self._known]
        if new:
            self._known.update(zip(new, self._tower.encode(new), strict=True))
        return np.array([self._known[text] for text in texts])
