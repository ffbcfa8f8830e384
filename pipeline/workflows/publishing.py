"""From a config's grid to a release."""

from dataclasses import dataclass
from pathlib import Path

from pipeline.errors import InputError, suggest
from pipeline.release.index import Entry, Validation
from pipeline.release.loading import Located, locate
from pipeline.release.records import record_release
from pipeline.release.series import Series, name_from, series_name
from pipeline.release.targets import open_target
from pipeline.stages.package import PackageStage
from pipeline.stages.prototypes import PROTOTYPES
from pipeline.stages.validation import ValidationStage
from pipeline.stages.vectors import ConvertStage
from pipeline.store.artifact import Artifact
from pipeline.store.lineage import is_stale
from pipeline.workflows.config import Config, DatasetConfig, EmbeddingConfig
from pipeline.workflows.grid import Candidate, Grid
from pipeline.zeroshot.lookup import Combined, Encoder


@dataclass(frozen=True)
class Published:
    series: Series
    entry: Entry
    is_new: bool
    package: Artifact

    @property
    def location(self) -> str:
        return f"{self.series}/v{self.entry.version}"

    def repair(self) -> bool:
        """Upload an earlier release's files again if they are damaged, and say if they were."""
        if self.entry.state == "withdrawn":
            raise InputError(
                f"these are the files of {self.location}, which was withdrawn ({self.entry.note}); "
                "publish other vectors, or these under another --name"
            )
        try:
            locate(self.location).verify()
        except InputError:
            self.series.upload(self.package, self.entry.version)
            locate(self.location).verify()
            return True
        return False

    @property
    def verdict(self) -> str:
        if not self.is_new:
            return f"nothing new: these are the files of v{self.entry.version} ({self.entry.state})"
        return f"{'now latest' if self.entry.promoted else 'not promoted'}: {self.entry.note}"


def for_release(config: Config, classes: Path | None = None, name: str | None = None) -> Config:
    """The config with `publish.name` and `publish.dataset` settled.

    Other `classes` take the place of every class list in it, and borrow its images.
    """
    if not config.publish.to:
        raise InputError("say where to publish, with --to or the key 'to' of [publish]")
    if not config.embeddings:
        raise InputError("there is no [embeddings.NAME] to publish")
    asked = config.embeddings.get(config.publish.embedding or "")
    if asked and (asked.combine or asked.encoder):
        raise InputError("a release holds one set of word vectors, not an encoder or a combination")
    listed = {key: table for key, table in config.datasets.items() if table.classes}
    dataset = config.publish.dataset or next(iter(listed), None)
    if dataset and dataset not in listed:
        raise InputError(f"publish.dataset {dataset!r} has no classes; {suggest(dataset, listed)}")
    corpora, datasets = config.corpora, config.datasets
    if classes:
        name = name or name_from(classes.stem)
        corpora = {
            key: table.model_copy(
                update={list_: classes for list_ in ("collect", "classes") if getattr(table, list_)}
            )
            for key, table in corpora.items()
        }
    elif not dataset:
        classes = next(filter(None, (t.collect or t.classes for t in corpora.values())), None)
        if not classes:
            raise InputError("there is no class list to publish; give --classes")
        name = name or config.publish.name or name_from(classes.stem)
    name = series_name(name or config.publish.name or name_from(str(dataset)))
    if classes:
        table = listed[dataset] if dataset else DatasetConfig.model_construct()
        dataset = name
        datasets = {name: table.model_copy(update={"classes": [classes], "partial": True})}
    publish = config.publish.model_copy(update={"name": name, "dataset": dataset})
    return config.model_copy(update={"corpora": corpora, "datasets": datasets, "publish": publish})


def for_quick_release(
    config: Config, classes: Path | None, name: str | None
) -> tuple[Config, Located]:
    """The config with the vectors of its own latest release in place of any training."""
    own = for_release(config).publish
    if not Series(open_target(str(own.to)), str(own.name)).find_index():
        raise InputError(f"a quick release takes the vectors of {own.name}; publish that one first")
    base = locate(f"{own.to}/{own.name}").with_vectors()
    new = for_release(config, classes, name)
    changes = {
        "corpora": {},
        "embeddings": {"released": EmbeddingConfig(file=base.vectors_folder().resolve())},
        "recipes": [own.recipe or base.about()["prototypes"]["recipe"]],
        "publish": new.publish.model_copy(update={"corpus": None, "embedding": None}),
    }
    return new.model_copy(update=changes), base


def publish(grid: Grid, base: Located | None = None) -> Published:
    """`grid.config` is one from `for_release`."""
    options, runner = grid.config.publish, grid.runner
    series = Series(open_target(str(options.to)), str(options.name))
    results = grid.run()
    chosen, judged = _choose(grid)
    vectors = grid.vectors[chosen.source]
    assert not isinstance(vectors, Combined)
    if not isinstance(vectors, Artifact):
        vectors = runner.run(ConvertStage(vectors), str(chosen.source))
    if is_stale(runner.store, vectors.manifest):
        raise InputError("these vectors were trained on a forgotten owner's records; train again")
    place = {**chosen.source._asdict(), "recipe": chosen.recipe}
    stage = PackageStage(
        series.name,
        options,
        chosen.split.classes,
        vectors,
        grid.prototypes[chosen],
        judged,
        [row for row in results.summary() if row.items() >= place.items()],
        {"release": base.prefix, "checksum": base.checksum} if base else None,
    )
    package = runner.run(stage, series.name)
    facts = judged and judged.manifest.facts
    validation = Validation(top1=facts["top-1"], task=facts["task"]) if facts else None
    entry, is_new = series.publish(
        package, validation, options.margin, base.prefix if base else None
    )
    record_release(runner.store, series, entry.version, package.manifest)
    return Published(series, entry, is_new, package)


def _choose(grid: Grid) -> tuple[Candidate, Artifact | None]:
    """The best prototypes on validation classes, among those that the config allows."""
    options = grid.config.publish
    split = next(each for each in grid.splits if each.dataset == options.dataset)
    wanted = options.corpus, options.embedding, options.recipe
    candidates = [
        each
        for each in grid.prototypes
        if each.split == split
        and not isinstance(grid.vectors[each.source], Encoder | Combined)
        and all(
            w in (None, own) for w, own in zip(wanted, (*each.source, each.recipe), strict=True)
        )
    ]
    if not candidates:
        raise InputError("no word vectors match the corpus, embedding and recipe of [publish]")
    if not (benchmark := grid.benchmarks[split]):
        return candidates[0], None
    judged = []
    for each in candidates:
        prototypes = grid.prototypes[each].file(PROTOTYPES)
        stage = ValidationStage(benchmark, prototypes, options.model, grid.config.evaluation.seed)
        judged.append((each, grid.runner.run(stage, str(each))))
    return max(judged, key=lambda item: item[1].manifest.facts["top-1"])
