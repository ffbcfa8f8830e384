"""Image features: an artifact per shard, so that a run resumes, and one that joins them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from pipeline.engine.options import Device, Flag, Options
from pipeline.engine.stage import Outcome, Stage, Workspace, describe_dropped
from pipeline.errors import InputError
from pipeline.labelling.photos import ImageNetwork, load_backbone, shown_name
from pipeline.store.artifact import Artifact
from pipeline.store.manifest import digest
from zsl.datasets.dataset import write_features
from zsl.features.listing import DAMAGED_TARS, ImageFile, ImageShard

FEATURES = "features.npz"
ROWS = "rows.npy"  # a shard's feature vectors
IMAGES = "images.json"  # the name and label of each of those rows


class FeatureOptions(Options):
    """How images become feature vectors."""

    backbone: str = Field(
        default="resnet101.tv_in1k", description="A timm model, or hf:IMAGE_TEXT_MODEL."
    )
    crops: Annotated[Literal[1, 10], Flag(("--crops",), takes=int)] = Field(
        default=1, description="1 for the centre, or 10."
    )
    device: Device = "auto"


@dataclass(frozen=True)
class FeatureShardStage(Stage):
    """Runs the backbone over one shard of images, skipping those that cannot be read."""

    KIND = "feature-shard"
    REVISION = 2

    shard: ImageShard
    checksum: str
    options: FeatureOptions

    def settings(self) -> dict[str, Any]:
        return {"backbone": self.options.backbone, "crops": self.options.crops}

    def inputs(self) -> dict[str, str]:
        return {"images": self.checksum}

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        from zsl.features.backbone import extract

        options = self.options
        backbone = load_backbone(ImageNetwork(options.backbone, options.device, options.crops))
        images = list(self.shard.images(outcome.dropped))
        if outcome.dropped[DAMAGED_TARS]:
            outcome.notice("damaged tar files, read as far as they go", list(self.shard.names))
        rows = []
        kept = []
        results = extract([backbone], images, ImageFile.read, work.resources.threads)
        for done, (image, result) in enumerate(results, start=1):
            name = shown_name(image.name)
            if isinstance(result, str):  # the reason why there is no vector
                outcome.dropped[result] += 1
                outcome.notice(f"skipped {result}", [name])
            else:
                rows.append(result[0])
                kept.append((name, shown_name(image.label)))
            work.progress(done / len(images))
        np.save(work.out / ROWS, np.array(rows, np.float32))
        (work.out / IMAGES).write_text(json.dumps(kept))
        outcome.facts |= {"backbone": backbone.name, "dimensions": len(rows[0]) if rows else 0}


@dataclass(frozen=True)
class FeaturesStage(Stage):
    """Joins the shards' feature vectors into one file."""

    KIND = "features"
    REVISION = 1

    shards: Sequence[Artifact]
    unlisted: dict[str, int]  # what was dropped before any shard

    def settings(self) -> dict[str, Any]:
        return self.shards[0].manifest.settings

    def inputs(self) -> dict[str, str]:
        shards = [shard.manifest.fingerprint for shard in self.shards]
        return {"shards": digest([shards, self.unlisted])}

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        outcome.dropped.update(self.unlisted)
        paths: list[str] = []
        labels: list[str] = []
        for shard in self.shards:
            outcome.dropped.update(shard.manifest.dropped)
            for notice in shard.manifest.notices:
                outcome.notice(notice.message, list(notice.names))
            for path, label in json.loads((shard.path / IMAGES).read_text()):
                paths.append(path)
                labels.append(label)
        if not paths:
            reasons = describe_dropped(outcome.dropped) or "nothing"
            raise InputError(f"no image could be read (dropped: {reasons})")

        # A shard without a readable image has 0 dimensions.
        dimensions = max(shard.manifest.facts["dimensions"] for shard in self.shards)
        arrays = {
            "paths": paths,
            "labels": labels,
            "backbone": self.shards[0].manifest.facts["backbone"],
            "crops": self.settings()["crops"],
        }
        blocks = (np.load(shard.path / ROWS) for shard in self.shards)
        write_features(work.out / FEATURES, blocks, (len(paths), dimensions), arrays)

        outcome.facts |= {"images": len(paths), "dimensions": dimensions}
        classes = set(labels) - {""}
        if classes:
            outcome.facts["classes"] = len(classes)
            _notice_layout(dict(zip(paths, labels, strict=True)), outcome)
        if len(classes) == 1:
            outcome.notice("a single class, since each top folder is one class", sorted(classes))


def _notice_layout(labels: dict[str, str], outcome: Outcome) -> None:
    """Warn of signs that the folders are not one per class. `labels` is keyed by path."""
    unlabelled = []
    with_subfolders = set()
    for path, label in labels.items():
        if not label:
            unlabelled.append(path)
        if path.count("/") > 1 and ".tar/" not in path:
            with_subfolders.add(label)
    unreadable = _classes_with_skipped_files(outcome) - set(labels.values())
    outcome.notice("images outside any class folder, which have no label", unlabelled)
    outcome.notice("classes whose subfolders were all given their label", sorted(with_subfolders))
    outcome.notice("classes without a readable image", sorted(unreadable))


def _classes_with_skipped_files(outcome: Outcome) -> set[str]:
    classes = set()
    for message, paths in outcome.names.items():
        if "skipped" not in message:
            continue
        for path in paths:
            folder, slash, _ = path.partition("/")
            if slash:
                classes.add(folder.removesuffix(".tar"))
    return classes
