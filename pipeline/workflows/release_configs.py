"""The config that one release is built from."""

from pathlib import Path

from pipeline.errors import InputError, suggest
from pipeline.plugins.recipes import is_built_in
from pipeline.release.loading import StoredRelease, locate
from pipeline.release.series import Series, series_name, series_name_for
from pipeline.release.targets import open_target
from pipeline.store.artifact import Given
from pipeline.workflows.config import Config
from pipeline.workflows.config.tables import (
    CorpusConfig,
    DatasetConfig,
    EmbeddingConfig,
)

NO_TARGET = "say where to publish, with `to` or the key 'to' of [publish]"
NO_ENCODER = "a release holds one set of word vectors, not an encoder or a combination"


def for_release(config: Config, classes: Given | None = None, name: str | None = None) -> Config:
    """The config with `publish.name` and `publish.dataset` settled.

    Other `classes` take the place of every class list in it, and borrow its images.
    """
    _check_can_publish(config)
    dataset = _published_dataset(config)
    corpora = config.corpora
    if classes:
        name = name or series_name_for(classes.stem)
        corpora = {key: _with_classes(table, classes) for key, table in corpora.items()}
    elif not dataset:
        classes = _classes_of_corpora(config)
        name = name or config.publish.name or series_name_for(classes.stem)
    name = series_name(name or config.publish.name or series_name_for(str(dataset)))

    datasets = config.datasets
    if classes:
        table = datasets[dataset] if dataset else DatasetConfig.model_construct()
        changes = {"classes": [classes], "class_format": None, "class_key": None, "partial": True}
        datasets = {name: table.model_copy(update=changes)}
        dataset = name
    publish = config.publish.model_copy(update={"name": name, "dataset": dataset})
    return config.model_copy(update={"corpora": corpora, "datasets": datasets, "publish": publish})


def has_own_list(config: Config) -> bool:
    """Whether the config names a class list that it could publish."""
    in_corpora = any(table.collect or table.classes for table in config.corpora.values())
    return in_corpora or _published_dataset(config) is not None


def for_quick_release(
    config: Config, classes: Given | None, name: str | None
) -> tuple[Config, StoredRelease]:
    """The config with the vectors of its own latest release in place of any training."""
    own = for_release(config).publish
    if not Series(open_target(str(own.to)), str(own.name)).find_index():
        raise InputError(f"a quick release takes the vectors of {own.name}; publish that one first")
    base = locate(f"{own.to}/{own.name}").with_vectors()
    new = for_release(config, classes, name)
    recipe = own.recipe or base.about()["prototypes"]["recipe"]
    if not is_built_in(recipe) and recipe not in [own.recipe, *config.recipes]:
        raise InputError(
            f"{own.name} was built with the recipe {recipe!r}, which is not part of this tagvec; "
            "if you trust that code and have it, name it with `recipe`"
        )
    changes = {
        "corpora": {},
        "embeddings": {"released": EmbeddingConfig(file=base.vectors_folder().resolve())},
        "recipes": [recipe],
        "publish": new.publish.model_copy(update={"corpus": None, "embedding": None}),
    }
    return new.model_copy(update=changes), base


def _check_can_publish(config: Config) -> None:
    if not config.publish.to:
        raise InputError(NO_TARGET)
    if not config.embeddings:
        raise InputError("there is no [embeddings.NAME] to publish")
    asked = config.embeddings.get(config.publish.embedding or "")
    if asked and asked.prototypes:
        raise InputError("a release holds word vectors, which ready prototypes do not have")
    if asked and (asked.combine or asked.encoder):
        raise InputError(NO_ENCODER)


def _published_dataset(config: Config) -> str | None:
    with_classes = [
        name for name, table in config.datasets.items() if table.classes and not table.xlsa17
    ]
    asked = config.publish.dataset
    if not asked:
        return with_classes[0] if with_classes else None
    if asked not in with_classes:
        raise InputError(
            f"publish.dataset {asked!r} has no classes; {suggest(asked, with_classes)}"
        )
    return asked


def _with_classes(table: CorpusConfig, classes: Given) -> CorpusConfig:
    changes = {}
    if table.collect:
        changes["collect"] = classes
    if table.classes:
        changes["classes"] = classes
    return table.model_copy(update=changes)


def _classes_of_corpora(config: Config) -> Path:
    for table in config.corpora.values():
        classes = table.collect or table.classes
        if classes:
            return classes
    raise InputError("there is no class list to publish; give `classes`")
