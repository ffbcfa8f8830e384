"""The routes under /v1. Each reads its request, calls the core, and formats the result."""

import io
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Form, HTTPException, Query, Response, UploadFile
from pydantic_core import to_json

from pipeline.errors import InputError
from pipeline.files.photo_keywords import describe_file
from pipeline.keywords.tags import Tags
from pipeline.labelling.labeller import Examples
from pipeline.prototypes.builder import PrototypeBuilder
from pipeline.prototypes.lookup import nearest_words
from pipeline.results import JSON_VERSION
from pipeline.server import limits, schemas
from pipeline.server.catalogue import Catalogue
from pipeline.server.photos import PhotoModels, Upload

Version = Annotated[int | None, Query(ge=1, lt=10**9, description="Pins a release.")]
MULTIPART = "multipart/form-data"
LISTED = {"version", "created", "state", "validation", "coverage", "space", "note"}


def make_routes(catalogue: Catalogue, models: PhotoModels, wordnet: Path | None) -> APIRouter:
    """The routes, over these releases and networks."""
    router = APIRouter(prefix="/v1")
    # This work holds the GIL, so that taking turns is quicker than running side by side.
    one_at_a_time = threading.Lock()

    @router.get("/releases")
    async def releases() -> dict[str, Any]:
        """Each series, with its versions, their scores and their coverage."""
        lists = {}
        for name, index in catalogue.indexes.items():
            lists[name] = {
                "latest": index.latest,
                "keywords": catalogue.has_keywords(name),
                "releases": [
                    entry.model_dump(include=LISTED) | {"status": index.status(entry)}
                    for entry in index.releases
                ],
            }
        return {"format_version": JSON_VERSION, "lists": lists}

    @router.post("/{name}/prototypes", response_model=schemas.PrototypesAnswer)
    def prototypes(name: str, body: schemas.PrototypesRequest, version: Version = None) -> Response:
        """A vector for each class, in the list's order, by the release's recipe."""
        served = catalogue.get(name, version)
        if not served.recipe:
            raise HTTPException(409, "its recipe is a plug-in, or it predates the server")
        with one_at_a_time:
            builder = PrototypeBuilder(served.space.vectors, served.recipe, wordnet)
            built = builder.build(schemas.class_entries(body.classes))
            vectors = built.prototypes.normalised().vectors.tolist()
            rows = zip(built.prototypes.ids, built.names, vectors, built.coverage, strict=True)
            listed = [dict(zip(schemas.Prototype.model_fields, row, strict=True)) for row in rows]
            content = to_json({"version": served.entry.version, "prototypes": listed})
        return Response(content, media_type="application/json")

    @router.get("/{name}/neighbours", response_model=schemas.NeighboursAnswer)
    def neighbours(
        name: str,
        word: Annotated[str, Query(min_length=1, max_length=limits.MAX_NAME_LENGTH)],
        top: Annotated[int, Query(ge=1, le=limits.MAX_RESULTS)] = 10,
        version: Version = None,
    ) -> dict[str, Any]:
        """The words that are nearest to a word or a phrase."""
        served = catalogue.get(name, version)
        with one_at_a_time:
            found, _ = nearest_words(served.space.vectors.value, word, top)
        listed = [{"word": each, "cosine": cosine} for each, cosine in found]
        return {"version": served.entry.version, "neighbours": listed}

    @router.post("/{name}/tags", response_model=schemas.TagsAnswer)
    def tags(
        name: str,
        form: Annotated[schemas.TagsForm, Form(media_type=MULTIPART)],
        version: Version = None,
    ) -> dict[str, Any]:
        """Keywords for each photo, or for the given tags, as `tagvec tag` suggests them."""
        served = catalogue.get(name, version)
        tagger = served.space.tagger
        if not tagger:
            raise HTTPException(409, f"{name}/v{served.entry.version} holds no keywords")
        given = [tag for text in form.given for tag in text.split(",")]
        photos = _uploads(form.photos)
        found = Tags([photo.name for photo in photos], [])
        if photos:
            rows = models.features(photos, with_backbone=False).image_text
            assert rows is not None
            for photo, row in zip(photos, rows, strict=True):
                known = given + _own_tags(photo)
                found.tags.append(tagger.suggest(row, known, form.top, form.min_confidence))
        elif tagger.known(given):
            found = Tags([""], [tagger.suggest(None, given, form.top, form.min_confidence)])
        else:
            raise InputError("send `photos`, or `given` tags that the release knows")
        return found.to_json() | {"version": served.entry.version}

    @router.post("/labels", response_model=schemas.LabelsAnswer)
    def labels(form: Annotated[schemas.LabelsForm, Form(media_type=MULTIPART)]) -> dict[str, Any]:
        """Labels for each photo, as `tagvec classify --no-together` gives them."""
        classes = schemas.class_entries(form.classes)
        ids = {entry.id for entry in classes}
        if len(form.examples) != len(form.example_classes) or set(form.example_classes) - ids:
            raise InputError("give each of `examples` one listed class in `example_classes`")
        photos = _uploads(form.photos)
        features = models.features(photos, with_backbone=True)
        examples = None
        if form.examples:
            shown = models.features(_uploads(form.examples), with_backbone=True)
            examples = Examples(shown, [{class_id: True} for class_id in form.example_classes])
        found = models.labeller().label(
            features, classes, top=form.top, together=False, multi=form.multi, examples=examples
        )
        names = [photo.name for photo in photos]
        return replace(found, images=names, min_confidence=form.min_confidence).to_json()

    return router


def _uploads(files: list[UploadFile]) -> list[Upload]:
    return [Upload((file.filename or "")[:255], file.file.read()) for file in files]


def _own_tags(photo: Upload) -> list[str]:
    with suppress(InputError):  # damaged metadata does not spoil the picture
        return describe_file(io.BytesIO(photo.content), Path()).keywords
    return []
