"""The columns in which tables keep the fields of a record."""

from collections.abc import Sequence

from pipeline.files.columns import Columns

SINGLE_TAG_NAMES = ("tag", "keyword", "hashtag", "tag name", "tag text")

# The headers under which each field of a record is looked for.
USUAL_COLUMNS = {
    "id": ("id", "photo id", "image id", "flickr id"),
    "owner": (
        "owner",
        "owner id",
        "user id",
        "uid",
        "nsid",
        "owner nsid",
        "user nsid",
        "user",
        "username",
        "owner name",
        "author",
        "photographer",
        "uploader",
        "creator",
    ),
    "title": ("title", "photo title", "image title", "caption", "alt text", "alt", "text"),
    "tags": (
        "tags",
        "user tags",
        "photo tags",
        "image tags",
        "tag",
        "keywords",
        "hashtags",
        *SINGLE_TAG_NAMES,
    ),
    "tag": (),  # `--column tag=NAME` says that the table has one tag per row
    "query": ("query", "search term"),
    "source": ("source",),
}
TEXT_FIELDS = ("title", "tags")

# Beside a title or tags these may hold anything, so they are read only where there is neither.
CAPTION_NAMES = (
    "captions",
    "caption str",
    "caption text",
    "sentences",
    "sentences raw",
    "sentence",
    "comment",
    "raw",
    "description",
    "photo description",
    "image description",
)

# What tells the photo of a row with one tag. There, `id` often numbers the rows instead.
PHOTO_ID_NAMES = (
    "photo id",
    "image id",
    "flickr id",
    "picture id",
    "pic id",
    "img id",
    "media id",
    "asset id",
    "file id",
    "item id",
    "object id",
    "resource id",
    "post id",
    "movie id",
)
FILE_NAMES = (
    "photo",
    "image",
    "picture",
    "img",
    "item",
    "image path",
    "file path",
    "path",
    "photo url",
    "image url",
    "url",
    "image name",
    "file name",
    "file",
)


class PhotoColumns(Columns):
    """Finds a record's fields in a header."""

    def locate(self, header: Sequence[str]) -> dict[str, int]:
        found = super().locate(header)
        if "tag" in found:
            found["tags"] = found["tag"]
        if "title" not in found and "tags" not in found and "title" not in self.chosen:
            found |= Columns({"title": CAPTION_NAMES}).locate(header)
        return found


def locate_fields(columns: Columns, header: Sequence[str]) -> dict[str, int]:
    """The position of each field, and of `tag`, `photo` and `file`, which `tag_rows` reads."""
    found = columns.locate(header)
    if "tags" not in found:
        return found
    if Columns({"tag": SINGLE_TAG_NAMES}).locate([header[found["tags"]]]):
        found["tag"] = found["tags"]
    if "id" not in columns.chosen:
        others = Columns({"photo": PHOTO_ID_NAMES, "file": FILE_NAMES}).locate(header)
        for field, position in others.items():
            if position not in (found["tags"], found.get("owner")):
                found[field] = position
    return found
