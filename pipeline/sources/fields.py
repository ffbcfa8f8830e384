"""The columns in which tables keep the fields of a record."""

from itertools import product

from pipeline.files.columns import Columns

FIELDS = ("id", "owner", "title", "tags", "tag", "query", "source")  # what `--column` takes
TEXT_FIELDS = ("title", "tags", "tag", "description")
SINGLE_TAG_NAMES = ("tag", "keyword", "hashtag", "tag name", "tag text")
ROLES = ("owner", "user", "author", "photographer", "uploader", "creator", "artist", "account")
ACCOUNT_KEYS = ("id", "username", "login", "name")

PHOTO_COLUMNS = Columns(
    {
        "id": ("id",),
        "owner": (
            *("owner", "owner id", "user id", "uid", "nsid", "owner nsid", "user nsid", "user"),
            *("username", "owner name", "author", "photographer", "uploader", "creator"),
            *(f"{role} {key}" for key, role in product(ACCOUNT_KEYS, ROLES)),
            *("artist", "by line", "created by", "uploaded by", "posted by", "screen name"),
            "photopage",  # the address of a photo's page on Flickr, which holds its owner
        ),
        "title": (
            *("title", "caption", "alt text", "alt", "text"),
            *("object name", "headline", "caption abstract"),  # IPTC's
        ),
        "tags": (
            *("tags", "user tags", "tag", "keywords", "hashtags", "tag names"),
            *(*SINGLE_TAG_NAMES, "subject"),
        ),
        "tag": (),  # `--column tag=NAME` says that the table has one tag per row
        "query": ("query", "search term"),
        "source": ("source",),
        # Beside tags, a name is a title.
        "name": ("name",),
        # Beside a title or tags these may hold anything, so they stand in only for both.
        "description": (
            *("captions", "sentences", "sentence", "comment", "raw", "description"),
            *(f"caption {kind} description" for kind in ("reference", "alt text", "attribution")),
        ),
        # What tells the photo of a row with one tag. There, `id` often numbers the rows instead.
        "photo": (
            *("photo id", "image id", "flickr id", "picture id", "pic id", "img id", "media id"),
            *("asset id", "file id", "item id", "object id", "resource id", "post id", "movie id"),
        ),
        "file": (
            *("photo", "image", "picture", "img", "item", "image path", "file path", "path"),
            *("photo url", "image url", "url", "image name", "file name", "file"),
        ),
        "marker": ("marker",),  # YFCC100M marks its videos
    },
    advice="; add a header, or use --column title=NAME, --column tags=NAME or --format",
    groups=("photo", "image", "flickr", "picture", "img", "media", "post", "metadata", "xp"),
)
