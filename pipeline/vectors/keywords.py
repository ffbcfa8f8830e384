"""Opening the keywords of pair counts or of a release."""

from pathlib import Path

from pipeline.classes.reading import fetch_wordnet
from pipeline.engine.runner import Runner
from pipeline.errors import InputError
from pipeline.keywords.vocabulary import Vocabulary
from pipeline.labelling.options import DEFAULT_IMAGE_TEXT
from pipeline.release.files import KEYWORDS
from pipeline.release.loading import StoredRelease
from pipeline.stages.keywords import KeywordsStage
from pipeline.store.artifact import Artifact
from pipeline.vectors.opening import encoder_input


def keywords_stage(runner: Runner, pairs: Artifact, wordnet: Path | None = None) -> KeywordsStage:
    """The stage that prepares keywords for the default image-text model."""
    encoder = encoder_input(runner, DEFAULT_IMAGE_TEXT)
    dictionary = fetch_wordnet(wordnet, runner, "to spell keywords")
    return KeywordsStage(pairs, encoder, dictionary, runner.store)


def released_keywords(release: StoredRelease) -> Vocabulary:
    """The keywords of a release, or of the one that holds its vectors."""
    holder = release.with_vectors()
    if KEYWORDS not in holder.sums:
        raise InputError(f"{holder.prefix} holds no keywords; publish it with `keywords`")
    vocabulary = Vocabulary.load(holder.file(KEYWORDS).path)
    # A release is data, and so must not choose a model to download.
    if vocabulary.model != DEFAULT_IMAGE_TEXT:
        raise InputError(f"the keywords of {holder.prefix} are not for {DEFAULT_IMAGE_TEXT}")
    return vocabulary
