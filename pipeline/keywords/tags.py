"""The keywords that were suggested for photos."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from pipeline.labelling.labels import IMAGES_SHOWN
from pipeline.results import JSON_VERSION, Result, import_pandas

COLUMNS = ("image", "rank", "tag", "confidence")


class Tag(NamedTuple):
    """A keyword, and the chance that the photo's owner would use this very word."""

    tag: str
    confidence: float


@dataclass(repr=False, eq=False)
class Tags(Result):
    """Suggested keywords. `tags[i]` holds those of `images[i]`, best first."""

    images: list[str]  # one empty name if there was no photo
    tags: list[list[Tag]]
    text: str = ""  # in the format that was asked for

    def table(self) -> list[tuple[Any, ...]]:
        """A row for each keyword. An image without any has one row, with an empty tag."""
        rows: list[tuple[Any, ...]] = []
        for image, tags in zip(self.images, self.tags, strict=True):
            rows += [(image, rank, *tag) for rank, tag in enumerate(tags, start=1)]
            if not tags:
                rows.append((image, 1, "", None))
        return rows

    def lines(self) -> list[list[str]]:
        """Each image's name, and its keywords as one text."""
        return [
            [image, ", ".join(f"{each.tag} ({each.confidence:.0%})" for each in tags)]
            for image, tags in zip(self.images, self.tags, strict=True)
        ]

    def to_frame(self) -> Any:
        """A row for each keyword, with the columns of the command's CSV."""
        return import_pandas().DataFrame(self.table(), columns=COLUMNS)

    def to_json(self) -> dict[str, Any]:
        """What `tagvec tag --json` prints."""
        images = [
            {"image": image, "tags": [tag._asdict() for tag in tags]}
            for image, tags in zip(self.images, self.tags, strict=True)
        ]
        return {"format_version": JSON_VERSION, "images": images}

    def _rows(self) -> list[list[str]]:
        rows = [["image", "keywords"], *self.lines()[:IMAGES_SHOWN]]
        if len(self.images) > IMAGES_SHOWN:
            rows.append([f"and {len(self.images) - IMAGES_SHOWN:,} more", ""])
        return rows
