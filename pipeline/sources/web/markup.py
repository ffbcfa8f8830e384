"""The images of an HTML page, found in one linear pass that builds no tree."""

import html
import re
from collections.abc import Iterator

# A `>` within a quoted value does not end a tag.
TAG_REST = r"""[^>=]*+(?:=\s*+(?:"[^"]*+"?|'[^']*+'?|[^\s>]*+)[^>=]*+)*+"""
IMAGE = r"(?i:im(?:g|age))(?=[\s/>])"  # browsers read <image> as <img>
NOT_MARKUP = "|".join(
    rf"(?i:{name})(?=[\s/>]){TAG_REST}(?:[^<]*+<(?!/(?i:{name})[\s/>]))*+"
    for name in ("script", "style", "textarea")
)
NEXT_IMAGE = re.compile(
    rf"""[^<]*+(?:<(?:
        [a-hj-ru-zA-HJ-RU-Z/]{TAG_REST}  # most tags show by one letter that they are ordinary
      | !(?=--).*?(?:--!?>|\Z)
      | {NOT_MARKUP}
      | (?!{IMAGE})(?:[a-zA-Z]{TAG_REST})?
    )[^<]*+)*+(?:<{IMAGE}({TAG_REST})>|.*)""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
# Skips other attributes within the pattern, which is much quicker than listing them.
VALUE = r"""(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|\S*+))?"""
NEXT_TEXT = re.compile(
    rf"""(?:[\s/]++|(?!(?i:alt|title)(?![^\s/=])).[^\s/=]*+{VALUE})*+
    (?:((?i:alt|title))(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S*+)))?|\Z)""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)


def image_texts(page: str) -> Iterator[tuple[str, str]]:
    """Each image's `alt` and `title`."""
    for image in NEXT_IMAGE.finditer(page):
        if image[1] is not None:
            attributes = reversed(NEXT_TEXT.findall(image[1]))  # the first of a name counts
            values = {name.lower(): a or b or c for name, a, b, c in attributes}
            yield html.unescape(values.get("alt", "")), html.unescape(values.get("title", ""))
