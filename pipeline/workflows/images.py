"""The steps from a folder of images to their features."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from pipeline.engine.runner import Runner
from pipeline.stages.features import FEATURES, FeatureOptions, FeatureShardStage, FeaturesStage
from pipeline.store.artifact import Input
from pipeline.store.checksums import group_checksum
from pipeline.store.local import Store
from pipeline.store.output_file import OutputFile
from pipeline.workflows.rows import classifier_rows, rows_backbone
from zsl.features.listing import ImageShard, list_shards

FEATURE_SUFFIXES = (".npz", ".h5", ".hdf5")


def shard_stages(
    store: Store, shards: Iterable[ImageShard], options: FeatureOptions
) -> Iterator[FeatureShardStage]:
    """A stage for each group of images, so that a stopped extraction keeps what it finished."""
    for shard in shards:
        checksum = group_checksum(shard.root, shard.names, store.local_state(""))
        yield FeatureShardStage(shard, checksum, options)


def extract_features(
    runner: Runner,
    images: Path,
    options: FeatureOptions,
    label: str = "",
    out: Path | None = None,
    by_folder: bool = True,
) -> Input:
    """Run the backbone over a folder of images. Returns the features file."""
    output = OutputFile(out, runner.store, images) if out else None
    dropped: Counter[str] = Counter()
    shards = list_shards(images, dropped)
    stages = shard_stages(runner.store, shards, options)
    parts = runner.run_together(stages, len(shards), f"extracting {label}".strip())
    features = runner.run(FeaturesStage(parts, dict(+dropped), by_folder), label).file(FEATURES)
    if output:
        output.copy_from(features.path)
    return features


def features_of(
    runner: Runner, source: Path, options: FeatureOptions, label: str = "", by_folder: bool = True
) -> Input:
    """A features file as it is, a classifier's rows, or the features of images."""
    backbone = rows_backbone([source])
    if backbone:
        return classifier_rows(runner, backbone)
    if source.suffix.lower() in FEATURE_SUFFIXES:
        return runner.store.input_file(source)
    return extract_features(runner, source, options, label, by_folder=by_folder)
