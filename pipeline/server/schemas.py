"""What the routes take and give."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from fastapi import UploadFile
from pydantic import BaseModel, BeforeValidator, Field, TypeAdapter

from pipeline.classes.class_list import MAX_DEFINITION_LENGTH, ClassEntry, class_list_of
from pipeline.classes.formats.detection import AUTO, Guess
from pipeline.classes.formats.table import Row
from pipeline.server import limits

Name = Annotated[str, Field(min_length=1, max_length=limits.MAX_NAME_LENGTH)]
Top = Annotated[int, Field(ge=1, le=limits.MAX_RESULTS)]
Confidence = Annotated[float, Field(ge=0, le=1)]
Photos = Annotated[list[UploadFile], Field(max_length=limits.MAX_PHOTOS)]


class ClassObject(BaseModel, extra="forbid", coerce_numbers_to_str=True):
    """A class, with the columns of a class list."""

    name: Name | None = None
    id: Name | None = None
    synonyms: Annotated[list[Name], Field(max_length=20)] | Name = []
    definition: Annotated[str, Field(max_length=MAX_DEFINITION_LENGTH)] | None = None
    parent: Name | None = None
    wordnet: Name | None = None
    split: Name | None = None


def class_entries(classes: Sequence[str | ClassObject]) -> list[ClassEntry]:
    """Read posted classes as the rows of a class list are read."""
    rows = []
    for number, each in enumerate(classes, start=1):
        fields = {"name": each} if isinstance(each, str) else each.model_dump(exclude_defaults=True)
        if isinstance(fields.get("synonyms"), list):
            fields["synonyms"] = ",".join(fields["synonyms"])
        rows.append(Row(f"item {number}", {key: text.strip() for key, text in fields.items()}))
    return class_list_of(rows, Path("classes"), Guess("names"), AUTO).classes


def _listed(values: Any) -> Any:
    """A form's field may be repeated, hold a name on each line, or hold a JSON list."""
    if not all(isinstance(value, str) for value in values):
        raise ValueError("give text, not a file")
    if len(values) == 1 and values[0].lstrip().startswith("["):
        return TypeAdapter(list[Any]).validate_json(values[0])
    return [line.strip() for value in values for line in value.splitlines() if line.strip()]


class PrototypesRequest(BaseModel, extra="forbid"):
    classes: list[Name | ClassObject] = Field(
        min_length=1, max_length=limits.MAX_CLASSES_FOR_PROTOTYPES, examples=[["tiger", "sea lion"]]
    )


class LabelsForm(BaseModel, extra="forbid"):
    photos: Photos
    classes: Annotated[list[Name | ClassObject], BeforeValidator(_listed)] = Field(
        max_length=limits.MAX_CLASSES_FOR_LABELS,
        description="Repeat it, give a name on each line, or give one JSON list.",
    )
    top: Top = 5
    min_confidence: Confidence = 0
    multi: bool = Field(default=False, description="Answer for each name on its own.")
    examples: Photos = []
    example_classes: list[Name] = Field(default=[], description="Each example's class, by its id.")


class TagsForm(BaseModel, extra="forbid"):
    photos: Photos = []
    given: list[Name] = Field(default=[], max_length=200, description="Tags that are known.")
    top: Top = 10
    min_confidence: Confidence = 0


class Answer(BaseModel):
    version: int = Field(description="Of the release that answered.")


class Prototype(BaseModel):
    id: str
    name: str
    vector: list[float] = Field(description="Of length 1, or zeros if no word is known.")
    coverage: str = Field(description="known, partial, guessed or unknown.")


class PrototypesAnswer(Answer):
    prototypes: list[Prototype]


class Neighbour(BaseModel):
    word: str
    cosine: float


class NeighboursAnswer(Answer):
    neighbours: list[Neighbour]


class Tag(BaseModel):
    tag: str
    confidence: float


class TaggedImage(BaseModel):
    image: str
    tags: list[Tag]


class TagsAnswer(Answer):
    images: list[TaggedImage]


class Label(BaseModel):
    id: str
    name: str
    score: float
    confidence: float


class LabelledImage(BaseModel):
    image: str
    labels: list[Label]


class ListedClass(BaseModel):
    id: str
    name: str
    note: str | None


class LabelsAnswer(BaseModel):
    version: None = Field(default=None, description="Labels rest on no release.")
    images: list[LabelledImage]
    classes: list[ListedClass]
