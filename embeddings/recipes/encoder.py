"""A contextual or sentence encoder from Hugging Face, in the place of the thesis's ELMo."""

import logging
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from embeddings.cuda import cuda_problem
from embeddings.errors import EmbeddingError
from embeddings.recipes.lexicon import ClassText, Coverage, Lexicon, Name, Phrase, Sentence

# Lists each normalised word of a text, with the positions where it starts and ends.
Locate = Callable[[str], Iterable[tuple[str, int, int]]]

log = logging.getLogger("tagvec")


@cache
def encoder_device() -> str | None:
    """Return "cpu" if the CUDA card does not work, or None to leave the choice to the library."""
    import torch

    if torch.cuda.device_count() == 0:
        return None
    problem = cuda_problem("cuda")
    if not problem:
        return None
    log.warning("the encoder runs on the CPU, since torch cannot use cuda: %s", problem)
    return "cpu"


def hub_revision(model: str) -> str:
    """The commit of a model on Hugging Face; without a network, that of the downloaded copy."""
    from huggingface_hub import hf_hub_download

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    names = [model] if "/" in model else [f"sentence-transformers/{model}", model]
    errors = []
    for name, file in product(names, ("modules.json", "config.json")):
        try:
            return Path(hf_hub_download(name, file)).parent.name
        except Exception as error:  # the hub's client raises its HTTP library's own errors
            errors.append(error)
    raise EmbeddingError(f"could not load the encoder {model}: {errors[-1]}")


class EncoderLexicon(Lexicon):
    """A text's vector is the model's own pooling; a word's is the mean of its tokens in context."""

    def __init__(self, model: str, locate: Locate, revision: str | None = None) -> None:
        from sentence_transformers import SentenceTransformer
        from transformers.utils.logging import disable_progress_bar

        disable_progress_bar()
        for library in ("huggingface_hub", "sentence_transformers", "transformers"):
            logging.getLogger(library).setLevel(logging.ERROR)
        try:
            self._model = SentenceTransformer(
                model,
                revision=revision,
                device=encoder_device(),
                model_kwargs={"use_safetensors": True},
            )
        except Exception as error:  # the hub's client raises its HTTP library's own errors
            raise EmbeddingError(f"could not load the encoder {model}: {error}") from None
        self._locate = locate
        self._cache: dict[tuple[str, tuple[str, ...]], Sentence] = {}  # by text and words
        self._dim = len(self._model.encode(""))

    @property
    def dim(self) -> int:
        return self._dim

    def names(self, classes: Sequence[ClassText]) -> list[Name]:
        names = []
        for sentences in self.grouped_sentences([text.synonyms for text in classes]):
            if sentences:
                vector = np.mean([sentence.whole for sentence in sentences], axis=0)
                names.append(Name(vector, Coverage.KNOWN, missing=()))
            else:
                names.append(Name(np.zeros(self.dim, np.float32), Coverage.UNKNOWN, missing=()))
        return names

    def sentences(self, phrases: Sequence[Phrase]) -> list[Sentence]:
        new = [phrase for phrase in phrases if (phrase.text, phrase.words) not in self._cache]
        if new:
            texts = list(dict.fromkeys(phrase.text for phrase in new))
            # A model's default prompt would shift the tokens, so only whole texts get it.
            encoded = self._model.encode(texts, prompt="", output_value=None)
            if self._model.default_prompt_name:
                wholes = self._model.encode(texts, convert_to_tensor=True)
                for output, whole in zip(encoded, wholes, strict=True):
                    output["sentence_embedding"] = whole
            outputs = dict(zip(texts, encoded, strict=True))
            for phrase in new:
                sentence = self._sentence(phrase, outputs[phrase.text])
                self._cache[phrase.text, phrase.words] = sentence
        return [self._cache[phrase.text, phrase.words] for phrase in phrases]

    def _sentence(self, phrase: Phrase, output: Any) -> Sentence:
        """Pool the model's `output` for one phrase into a vector per word."""
        unpadded = output["token_embeddings"][output["attention_mask"].bool()]
        token_vectors = unpadded.float().numpy(force=True)
        offsets = self._model.tokenizer(phrase.text, return_offsets_mapping=True)["offset_mapping"]
        token_count = min(len(offsets), len(token_vectors))  # the model truncates long texts
        token_vectors = token_vectors[:token_count]
        token_starts, token_ends = np.reshape(offsets[:token_count], (-1, 2)).T

        words, vectors = [], []
        for word, start, end in self._locate(phrase.text):
            overlaps = (token_starts < end) & (token_ends > start)
            if word in phrase.words and overlaps.any():
                words.append(word)
                vectors.append(token_vectors[overlaps].mean(axis=0))
        matrix = np.array(vectors, np.float32).reshape(-1, self.dim)
        return Sentence(
            tuple(words), matrix, output["sentence_embedding"].float().numpy(force=True)
        )
