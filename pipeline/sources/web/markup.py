"""The images of an HTML page, found in one linear pass that builds no tree."""

import html
import re
from collections.abc import Iterator

# A `>` within a quoted value does not end a tag.
TAG_REST = r"""[^>=]*+(?:=\s*+(?:"[^"]*+"?|'[^']*+'?|[^\s>]*+)[^>=]*+)*+"""
IMAGE = r"(?i:im(?:g|age))(?=[\s/>])"  # browsers read <image> as <img>
# Elements whose content is text, even if it looks like an image tag.
NOT_MARKUP = "|".join(
    rf"(?i:{name})(?=[\s/>]){TAG_REST}(?:[^<]*+<(?!/(?i:{name})[\s/>]))*+"
    for name in ("script", "style", "textarea")
)
# Skips to the next image, and captures its attributes. Without one, it skips to the end.
NEXT_IMAGE = re.compile(
    rf"""[^<]*+(?:<(?:
        [a-hj-ru-zA-HJ-RU-Z/]{TAG_REST}  # most tags show by one letter that they are ordinary
      | !(?=--).*?(?:--!?>|\Z)
      | {NOT_MARKUP}
      | (?!{IMAGE})(?:[a-zA-Z]{TAG_REST})?
    )[^<]*+)*+(?:<{IMAGE}({TAG_REST})>|.*)""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
VALUE = r"""(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|\S*+))?"""
# Captures the next `alt` or `title`: its name, and its value in double, single or no quotes.
# Skipping other attributes within the pattern is much quicker than listing them.
NEXT_TEXT = re.compile(
    rf"""(?:[\s/]++|(?!(?i:alt|title)(?![^\s/=])).[^\s/=]*+{VALUE})*+
    (?:((?i:alt|title))(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S*+)))?|\Z)""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)


def image_texts(page: str) -> Iterator[tuple[str, str]]:
    """Yield each image's `alt` and `title`, which are empty if it has none."""
    for image in NEXT_IMAGE.finditer(page):
        attributes = image[1]
        if attributes is None:  # the rest of the page, after its last image
            continue
        values: dict[str, str] = {}
        for name, double_quoted, single_quoted, unquoted in NEXT_TEXT.findall(attributes):
            # Of two attributes with one name, browsers take the first.
            values.setdefault(name.lower(), double_quoted or single_quoted or unquoted)
        yield html.unescape(values.get("alt", "")), html.unescape(values.get("title", ""))
