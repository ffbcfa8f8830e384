"""A contextual or sentence encoder from Hugging Face, in the place of the thesis's ELMo."""

import logging
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from embeddings.errors import EmbeddingError
from embeddings.recipes.lexicon import Coverage, Lexicon, Name, Sentence
from embeddings.recipes.text import ClassText, Phrase

# Each normalised word of a text, with where it starts and ends.
Locate = Callable[[str], Iterable[tuple[str, int, int]]]


class EncoderLexicon(Lexicon):
    """A text's vector is the model's own pooling; a word's is the mean of its tokens in context."""

    def __init__(self, model: str, locate: Locate) -> None:
        try:
            from sentence_transformers import SentenceTransformer
            from transformers.utils.logging import disable_progress_bar
        except ImportError:
            raise EmbeddingError(
                "an encoder needs the 'encoders' extra: "
                "run pip install '.[encoders]' in the tagvec checkout"
            ) from None
        disable_progress_bar()
        for library in ("huggingface_hub", "sentence_transformers", "transformers"):
            logging.getLogger(library).setLevel(logging.ERROR)
        try:
            self._model = SentenceTransformer(model, model_kwargs={"use_safetensors": True})
        except Exception as error:  # the hub's client raises its HTTP library's own errors
            raise EmbeddingError(f"could not load the encoder {model}: {error}") from None
        self._locate = locate
        self._read: dict[tuple[str, tuple[str, ...]], Sentence] = {}
        self._dim = len(self._model.encode(""))

    @property
    def dim(self) -> int:
        return self._dim

    def names(self, classes: Sequence[ClassText]) -> list[Name]:
        phrases = [phrase for text in classes for phrase in text.synonyms]
        vectors = (sentence.whole for sentence in self.sentences(phrases))
        return [
            Name(np.mean([next(vectors) for _ in text.synonyms], axis=0), Coverage.KNOWN, ())
            if text.synonyms
            else Name(np.zeros(self.dim, np.float32), Coverage.UNKNOWN, ())
            for text in classes
        ]

    def sentences(self, phrases: Sequence[Phrase]) -> list[Sentence]:
        keys = [(phrase.text, phrase.words) for phrase in phrases]
        new = {
            key: phrase for key, phrase in zip(keys, phrases, strict=True) if key not in self._read
        }
        self._read.update(zip(new, self._encode(list(new.values())), strict=True))
        return [self._read[key] for key in keys]

    def _encode(self, phrases: Sequence[Phrase]) -> list[Sentence]:
        texts = list(dict.fromkeys(phrase.text for phrase in phrases))
        outputs = self._model.encode(texts, output_value=None) if texts else []
        encoded = dict(zip(texts, outputs, strict=True))
        sentences = []
        for phrase in phrases:
            output = encoded[phrase.text]
            tokens = output["token_embeddings"][output["attention_mask"].bool()]
            states = tokens.float().numpy(force=True)
            tokenised = self._model.tokenizer(phrase.text, return_offsets_mapping=True)
            starts, ends = np.reshape(tokenised["offset_mapping"][: len(states)], (-1, 2)).T
            found = [
                (word, states[: len(starts)][within].mean(axis=0))
                for word, start, end in self._locate(phrase.text)
                if word in phrase.words and (within := (starts < end) & (ends > start)).any()
            ]
            rows = np.array([vector for _, vector in found], np.float32).reshape(-1, self.dim)
            whole = output["sentence_embedding"].float().numpy(force=True)
            sentences.append(Sentence(tuple(word for word, _ in found), rows, whole))
        return sentences
