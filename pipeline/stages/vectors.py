"""Training: counts become word vectors."""

import os
import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from embeddings.trainers import BLEND, TRAINERS, make_trainer
from embeddings.trainers.base import Trainer
from embeddings.trainers.blend import Blend, default_tag_dim
from embeddings.trainers.checkpoint import Checkpoint
from embeddings.vectors.formats import read_vectors
from embeddings.vectors.table import load_folder, save_folder
from pipeline.corpus.schema import PHOTO_LIBRARY
from pipeline.engine.options import Options, Seed, choice
from pipeline.engine.stage import Outcome, Stage, Workspace
from pipeline.errors import InputError
from pipeline.pairs.files import StoredPairs
from pipeline.release.provenance import ADDED_DIMENSIONS, is_private, training_of
from pipeline.stages.start import LATEST, Start, usable_start
from pipeline.store.artifact import Artifact, InMemory, Input
from pipeline.store.manifest import Manifest

# The settings that a warm start inherits, unless they are given.
INHERITED = ("learning_rate", "negatives", "alpha", "x_max", "noise_pairs", "word_rates")


def _training_device(name: str) -> str:
    if not re.fullmatch(r"cpu|torch-cpu|cuda(:\d{1,2})?", name.lower()):
        raise ValueError("choose from cpu, cuda, cuda:N, torch-cpu")
    return name.lower()


class TrainOptions(Options):
    """What to train. None leaves a setting to the preset, or else to the trainer."""

    model: Annotated[str, choice(TRAINERS, "embedding model")] | None = Field(
        default=None,
        description=f"{', '.join(TRAINERS)} [default with a start: its own, or else blend].",
    )
    start_from: str | None = Field(
        default=None,
        min_length=1,
        description="Vectors to start from: a file, a folder, a release or a stored fingerprint.",
    )
    start_license: str | None = Field(
        default=None, max_length=100, description="The start's licence, for a release's card."
    )
    engine: Annotated[str, choice(["native", "reference"], "engine")] = Field(
        default="native", description="native, or reference for the stock trainer."
    )
    device: Annotated[str, AfterValidator(_training_device)] = Field(
        default="cpu", description="cpu, cuda, cuda:N, or torch-cpu to test the GPU's code."
    )
    dim: int | None = Field(default=None, ge=1, le=4096, description="Dimensions [default: 300].")
    epochs: int | None = Field(
        default=None, ge=1, le=100_000, description="Passes [default: by corpus size]."
    )
    learning_rate: float | None = Field(
        default=None,
        gt=0,
        le=10,
        description="The first step size [default: by model]. From scratch, turns word rates off.",
    )
    seed: Seed | None = Field(default=None, description="The random seed [default: 0].")
    negatives: int | None = Field(
        default=None, ge=1, le=100, description="word2vec, fastText: noise words per pair."
    )
    sample: float | None = Field(
        default=None,
        gt=0,
        le=1,
        description="word2vec, fastText: the subsampling. From scratch, turns word rates off.",
    )
    min_n: int | None = Field(default=None, ge=1, le=20, description="fastText: shortest n-gram.")
    max_n: int | None = Field(default=None, ge=1, le=20, description="fastText: longest n-gram.")
    buckets: int | None = Field(
        default=None, ge=1, le=50_000_000, description="fastText: n-gram buckets."
    )
    x_max: float | None = Field(
        default=None,
        gt=0,
        description="GloVe: the count that has full weight. Turns noise pairs off.",
    )
    alpha: float | None = Field(
        default=None, ge=0, le=2, description="GloVe, svd: the exponent of counts."
    )
    tag_dim: int | None = Field(
        default=None,
        ge=0,
        le=4096,
        description="blend: dimensions to add [default: 300 or 0].",
    )
    glove_python: str | None = Field(
        default=None, description="Reference GloVe: a Python 3.8 [default: $TAGVEC_GLOVE_PYTHON]."
    )

    def check_start(self) -> None:
        """Refuse options that do not go with a start, or with the lack of one."""
        if self.start_license and not self.start_from:
            raise InputError("a start's licence is given, but no vectors to start from")
        if self.model == BLEND and not self.start_from:
            raise InputError("a blend needs vectors to start from, such as general-text ones")
        if self.start_from and self.engine != "native":
            raise InputError("the reference engines train only from scratch; use the native one")

    def trainer(self, thesis: bool) -> Trainer:
        """Make an unfitted trainer with these settings."""
        settings = self.only(TrainOptions)
        given = {name: value for name, value in settings.items() if value is not None}
        given.pop("start_from", None)
        given.pop("start_license", None)
        model = given.pop("model")
        engine = given.pop("engine")
        if model == "glove" and engine == "reference":
            given.setdefault("glove_python", os.environ.get("TAGVEC_GLOVE_PYTHON", ""))
        return make_trainer(model, engine, thesis, **given)


@dataclass(frozen=True)
class TrainStage(Stage):
    """Trains word vectors on pair counts, resuming from a checkpoint if there is one."""

    KIND = "vectors"
    REVISION = 5
    RESUMABLE = True

    pairs: Artifact
    options: TrainOptions
    thesis: bool
    start: Start | None = None

    @cached_property
    def trainer(self) -> Trainer:
        """An unfitted trainer, with the settings left open chosen for the size of the corpus."""
        trainer = self.options.trainer(self.thesis)
        size = StoredPairs(self.pairs).size
        if not self.start:
            return trainer.with_automatic_settings(size)

        start = load_folder(self.start.vectors.path)
        trainer = replace(trainer, **self._inherited(self.start)).with_automatic_settings(size)
        if isinstance(trainer, Blend) and self.options.tag_dim is None and not self.options.dim:
            trainer.tag_dim = default_tag_dim(size, start)
        trainer = trainer.with_settings_from(start)
        for name in ("dim", "tag_dim", "min_n", "max_n", "buckets"):
            given = getattr(self.options, name)
            if given is not None and given != getattr(trainer, name):
                raise InputError(
                    f"{name} is {given}, but that of {self.start.name} is "
                    f"{getattr(trainer, name)}; leave it out, since a start decides it"
                )
        # With "latest" the same options also train from scratch, and `epochs` is meant for that.
        if not self.options.epochs or self.options.start_from == LATEST:
            trainer = trainer.shortened()
        return trainer

    def _inherited(self, start: Start) -> dict[str, Any]:
        earlier = start.trained_with
        if earlier.get("model") != self.options.model or self.thesis:
            return {}
        given = self.options.model_dump(exclude_none=True)
        if self.options.model == "glove" and ("x_max" in given or "alpha" in given):
            return {}  # they choose the published GloVe
        return {name: earlier[name] for name in INHERITED if name in earlier and name not in given}

    def settings(self) -> dict[str, Any]:
        chosen = {"model": self.options.model, "engine": self.options.engine}
        if self.start:
            chosen["start_license"] = self.start.license
        return chosen | self.trainer.settings()

    def inputs(self) -> dict[str, str]:
        return {"pairs": self.pairs.checksum} | (self.start.inputs() if self.start else {})

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        pairs = StoredPairs(self.pairs)
        trainer = replace(self.trainer, threads=work.resources.threads)
        checkpoint = None
        if work.checkpoint:
            checkpoint = Checkpoint(work.checkpoint.path, work.checkpoint.share)
        start = None
        if self.start:
            start, dropped = usable_start(self.start, pairs, self.options.model == BLEND)
            outcome.dropped["words of the start with too few users"] = dropped
        trainer.fit(
            pairs,
            work.progress,
            scratch=work.scratch,
            checkpoint=checkpoint,
            memory=work.resources.memory,
            start=start,
        )
        if trainer.resumed_:
            outcome.facts["resumed after epoch"] = trainer.resumed_
        save_folder(trainer.vectors_, work.out)
        outcome.facts |= {
            "words": len(trainer.vectors_),
            "dimensions": trainer.dim,
            "epochs": trainer.epochs,
            "losses": trainer.losses_,
            "counts": self.pairs.manifest.facts | self.pairs.manifest.settings,
        }
        if self.start:
            outcome.facts |= self.start.facts()
            if is_private(self.start.origin):
                counts = outcome.facts["counts"]
                counts["sources"] = sorted({*counts.get("sources", []), PHOTO_LIBRARY})
        if start and start.dim != trainer.dim:
            outcome.facts[ADDED_DIMENSIONS] = trainer.dim - start.dim
        outcome.dropped["words in no pair"] = sum(
            word not in trainer.vectors_ for word in pairs.words
        )


@dataclass(frozen=True)
class ConvertStage(Stage):
    """Converts a vector file from another tool to the layout of trained vectors."""

    KIND = "vectors"
    REVISION = 1

    file: Input
    origin: Manifest | None = None  # of the trained vectors that the file was exported from

    def settings(self) -> dict[str, Any]:
        return training_of(self.origin) if self.origin else {}

    def inputs(self) -> dict[str, str]:
        inputs = {"file": self.file.checksum}
        if self.origin:
            inputs["origin"] = self.origin.checksum
        return inputs

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        file = self.file
        table = file.value if isinstance(file, InMemory) else read_vectors(file.path)
        kept = table.select(lambda word: "\n" not in word)
        save_folder(kept, work.out)
        outcome.facts |= {"words": len(kept), "dimensions": kept.dim}
        if self.origin:
            outcome.facts |= training_of(self.origin)
        outcome.dropped["words with a line break"] = len(table) - len(kept)
