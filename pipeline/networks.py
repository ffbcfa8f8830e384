"""Choosing the networks that label from names, and loading a labeller with them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pipeline.classes.reading import fetch_wordnet
from pipeline.engine.runner import Runner
from pipeline.errors import InputError
from pipeline.labelling.labeller import Labeller, PhotoFeatures
from pipeline.labelling.options import DEFAULT_BACKBONE, DEFAULT_IMAGE_TEXT, ClassifyOptions
from pipeline.labelling.photos import ImageNetwork, PhotoReader
from pipeline.labelling.prompts import everyday_prompts, ready_everyday_vectors
from pipeline.labelling.texts import encode_texts
from pipeline.prototypes.lookup import Encoder
from pipeline.stages.benchmarks import ClassifierRowsStage, RowPrototypesStage, load_head
from pipeline.store.artifact import Given
from pipeline.vectors.opening import ENCODER_PREFIX, VectorLocation, combined_input, encoder_input
from zsl.arrays import Floats
from zsl.datasets.dataset import IMAGE_TEXT_PREFIX, FeatureFile, stack_features
from zsl.datasets.samples import check_features

NONE = "none"
DEFAULT_VECTORS = f"{ENCODER_PREFIX}sentence-transformers/all-MiniLM-L6-v2"


@dataclass(frozen=True)
class Networks:
    """The networks that look at the photos. Either may be left out."""

    image_text: Encoder | None
    backbone: str | None
    device: str

    @property
    def parts(self) -> dict[str, ImageNetwork]:
        """The network for each field of `PhotoFeatures` that is used."""
        parts = {}
        if self.image_text:
            name = IMAGE_TEXT_PREFIX + self.image_text.model
            parts["image_text"] = ImageNetwork(name, self.device, 1, self.image_text.checksum, True)
        if self.backbone:
            parts["backbone"] = ImageNetwork(self.backbone, self.device, quick=True)
        return parts

    def read(self, reader: PhotoReader) -> tuple[PhotoFeatures, FeatureFile]:
        """Run both over the photos. The file has the names and folders of the readable ones."""
        files = reader.features(list(self.parts.values()))
        matrices = [_matrix(file, "the photos") for file in files]
        return PhotoFeatures(**dict(zip(self.parts, matrices, strict=True))), files[-1]

    def take(self, file: FeatureFile, source: Given, labeller: Labeller) -> PhotoFeatures:
        """Check ready features, which only the network that gave them can read."""
        matrix = _matrix(file, source)
        if self.image_text and self.backbone:
            raise InputError(f"{source} holds the features of one network; give the photos")
        if labeller.encode and self.image_text:
            name = IMAGE_TEXT_PREFIX + self.image_text.model
            width = labeller.encode(everyday_prompts()[:1]).shape[1]
        else:
            assert self.backbone and labeller.layer
            name, width = self.backbone, labeller.layer.weights.shape[1]
        # A name without a tag, such as resnet50, is stored with its default tag.
        is_same = not file.backbone or f"{file.backbone}.".startswith(f"{name}.")
        if not is_same or matrix.shape[1] != width:
            raise InputError(
                f"{source} holds features of {file.backbone or 'another backbone'}, not of {name}; "
                "name theirs with `backbone`, or give the photos"
            )
        return PhotoFeatures(matrix, None) if self.image_text else PhotoFeatures(None, matrix)


def choose_networks(
    runner: Runner, options: ClassifyOptions, has_vectors: bool, ready: FeatureFile | None
) -> Networks:
    """The networks that were asked for. Of ready features, only their own network is used."""
    image_text = options.image_text or (NONE if has_vectors else DEFAULT_IMAGE_TEXT)
    backbone = options.backbone or DEFAULT_BACKBONE
    if backbone.startswith(IMAGE_TEXT_PREFIX):
        image_text, backbone = backbone, NONE
    if ready and (ready.backbone or "").startswith(IMAGE_TEXT_PREFIX):
        image_text, backbone = options.image_text or str(ready.backbone), NONE
    elif ready and backbone.lower() != NONE:
        image_text = options.image_text or NONE
    encoder = None
    if image_text.lower() != NONE:
        if has_vectors:
            raise InputError("`vectors` are used in the place of an image-text model, not with one")
        encoder = encoder_input(runner, image_text.removeprefix(IMAGE_TEXT_PREFIX))
        if not encoder.is_image_text:
            raise InputError(f"{image_text} is no image-text model; one is {DEFAULT_IMAGE_TEXT}")
    elif backbone.lower() == NONE:
        raise InputError("`image_text` and `backbone` cannot both be none")
    return Networks(encoder, None if backbone.lower() == NONE else backbone, options.device)


def load_labeller(
    runner: Runner, networks: Networks, vectors: Sequence[VectorLocation], wordnet: Path | None
) -> Labeller:
    """A labeller for these networks' features."""
    labeller = Labeller(fetch_wordnet(wordnet, runner, "to match names"), reporter=runner.reporter)
    encoder = networks.image_text
    if encoder:
        labeller = replace(
            labeller,
            encode=lambda texts: _encode_names(runner, encoder, texts),
            everyday=ready_everyday_vectors(encoder.model, encoder.revision),
            is_calibrated=encoder.model == DEFAULT_IMAGE_TEXT,
        )
    if not networks.backbone:
        return labeller
    source = None if encoder else combined_input(runner, vectors or [DEFAULT_VECTORS])
    rows = runner.run(ClassifierRowsStage(networks.backbone), "")
    learned = runner.run(RowPrototypesStage(rows, source), "") if source else None
    layer, row_ids = load_head(rows, learned)
    return replace(labeller, layer=layer, row_ids=row_ids, vectors=source)


def _encode_names(runner: Runner, encoder: Encoder, texts: Sequence[str]) -> Floats:
    with runner.reporter.running("reading the names") as progress:
        return encode_texts(encoder, texts, runner.store, runner.resources.threads, progress)


def _matrix(file: FeatureFile, source: object) -> Floats:
    features = stack_features({Path(str(source)): file})[np.arange(len(file.labels))]
    check_features(features, len(features), source)
    return features.astype(np.float32, copy=False)
