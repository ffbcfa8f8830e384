"""Image features: an artifact per shard, so that a run resumes, and one that joins them."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import Field

from pipeline.engine.options import Device, Flag, Options
from pipeline.engine.stage import Outcome, Stage, Workspace
from pipeline.errors import InputError
from pipeline.store.artifact import Artifact
from pipeline.store.manifest import digest
from zsl.datasets.feature_files import write_features
from zsl.features.listing import ImageFile, ImageShard

if TYPE_CHECKING:
    from zsl.features.backbone import Backbone

FEATURES = "features.npz"
ROWS, IMAGES = "rows.npy", "images.json"


class FeatureOptions(Options):
    """How images become feature vectors."""

    backbone: str = Field(default="resnet101.tv_in1k", description="A timm model.")
    crops: Annotated[Literal[1, 10], Flag(("--crops",), takes=int)] = Field(
        default=1, description="1 for the centre, or 10."
    )
    device: Device = "auto"


@lru_cache(1)
def backbone_for(name: str, crops: int, device: str) -> "Backbone":
    from zsl.features.backbone import Backbone

    return Backbone(name, crops, device)


@dataclass(frozen=True)
class FeatureShardStage(Stage):
    KIND = "feature-shard"
    REVISION = 1

    shard: ImageShard
    checksum: str
    options: FeatureOptions

    def settings(self) -> dict[str, Any]:
        return {"backbone": self.options.backbone, "crops": self.options.crops}

    def inputs(self) -> dict[str, str]:
        return {"images": self.checksum}

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        import torch

        from zsl.features.extraction import extract

        backbone = backbone_for(self.options.backbone, self.options.crops, self.options.device)
        torch.set_num_threads(work.resources.threads)
        images = list(self.shard.images(outcome.dropped))
        if +outcome.dropped:
            outcome.notice("damaged tar files, read as far as they go", list(self.shard.names))
        rows, kept = [], []
        results = extract(backbone, images, ImageFile.read, work.resources.threads)
        for done, (image, result) in enumerate(results, start=1):
            # A file's name need not be UTF-8.
            name, label = (text.encode(errors="backslashreplace").decode() for text in image[:2])
            if isinstance(result, str):
                outcome.dropped[result] += 1
                outcome.notice(f"skipped {result}", [name])
            else:
                rows.append(result)
                kept.append((name, label))
            work.progress(done / len(images))
        np.save(work.out / ROWS, np.array(rows, np.float32))
        (work.out / IMAGES).write_text(json.dumps(kept))
        outcome.facts |= {"backbone": backbone.name, "dimensions": len(rows[0]) if rows else 0}


@dataclass(frozen=True)
class FeaturesStage(Stage):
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
        images: defaultdict[str, list[str]] = defaultdict(list)
        for shard in self.shards:
            outcome.dropped.update(shard.manifest.dropped)
            for notice in shard.manifest.notices:
                outcome.notice(notice.message, list(notice.names))
            for name, label in json.loads((shard.path / IMAGES).read_text()):
                images["paths"].append(name)
                images["labels"].append(label)
        if not images:
            reasons = ", ".join(f"{count:,} {why}" for why, count in (+outcome.dropped).items())
            raise InputError(f"no image could be read (dropped: {reasons or 'nothing'})")
        facts = [shard.manifest.facts for shard in self.shards]
        shape = len(images["paths"]), max(each["dimensions"] for each in facts)
        about = {"backbone": facts[0]["backbone"], "crops": self.settings()["crops"]}
        blocks = (np.load(shard.path / ROWS) for shard in self.shards)
        write_features(work.out / FEATURES, blocks, shape, images | about)
        outcome.facts |= {"images": shape[0], "dimensions": shape[1]}
        if classes := set(images["labels"]) - {""}:
            outcome.facts["classes"] = len(classes)
            _notice_layout(dict(zip(images["paths"], images["labels"], strict=True)), outcome)


def _notice_layout(labels: dict[str, str], outcome: Outcome) -> None:
    """Signs that the folders are not one per class."""
    skipped = [name for key, names in outcome.names.items() if "skipped" in key for name in names]
    folders = {name.partition("/")[0].removesuffix(".tar") for name in skipped if "/" in name}
    nested = {
        label for name, label in labels.items() if name.count("/") > 1 and ".tar/" not in name
    }
    loose = [name for name, label in labels.items() if not label]
    outcome.notice("images outside any class folder, which have no label", loose)
    outcome.notice("classes whose subfolders were all given their label", sorted(nested))
    outcome.notice("classes without a readable image", sorted(folders - set(labels.values())))
