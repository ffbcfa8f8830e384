"""Publishing a release, and opening one."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Unpack

from pipeline.classes.reading import ClassListOptions
from pipeline.release import loading
from pipeline.store.artifact import open_artifact
from pipeline.workflows.config.tables import PublishConfig
from pipeline.workflows.inputs import warn_if_stale
from pipeline.workflows.publishing import publish_source
from tagvec.call import Call
from tagvec.inputs.files import as_location
from tagvec.options import (
    ClassesLike,
    FeaturesLike,
    Location,
    PublishKeywords,
    StoreKeywords,
    VectorsLike,
)
from tagvec.results import Published, Release


def publish(
    source: VectorsLike,
    *,
    classes: ClassesLike | None = None,
    name: str | None = None,
    features: FeaturesLike | None = None,
    labels: Iterable[Any] | None = None,
    quick: bool = False,
    **options: Unpack[PublishKeywords],
) -> Published:
    """Publish vectors and prototypes `to` a target, as `tagvec publish` does.

    `source` is a config, as a TOML file or a dict, or else vectors, which need `classes`.
    """
    with Call(options, PublishKeywords) as call:
        settings = call.options(PublishConfig)
        if isinstance(source, Mapping):
            checked = call.config(source)
        else:
            checked = Path(call.files.vectors(source, "source"))
        published = publish_source(
            checked,
            settings,
            call.machine,
            call.reporter,
            classes=call.files.optional_classes(classes),
            name=name,
            features=call.files.features(features, labels),
            quick=quick,
            lists=call.options(ClassListOptions),
        )
        if not published.entry.promoted:
            call.reporter.warn(published.verdict)
        return call.finish(Published(published))


def load_release(location: Location, **options: Unpack[StoreKeywords]) -> Release:
    """Open TARGET/NAME, which is the latest, or TARGET/NAME/vN, and check its files."""
    with Call(options, StoreKeywords) as call:
        found = loading.locate(as_location(location, "location"))
        release = loading.open_release(found, call.reporter.warn)
        folder = found.vectors_folder()
        warn_if_stale(call.runner, open_artifact(folder, "vectors"))
        return call.finish(Release(release, str(found), folder))
