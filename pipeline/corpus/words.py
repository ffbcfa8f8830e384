"""The one normaliser, for corpora and class names alike, and what it leaves out of a photo."""

import unicodedata

import regex

MAX_WORD_LENGTH = 100

# Only function words. Usual lists also hold `can`, `down`, `fire`, `mine` or `computer`.
STOP_WORDS = frozenset(
    """
    a about above after again against all also am an and any are aren as at be because been before
    below between both but by could couldn did didn do does doesn doing during each few for from
    further had hadn has hasn having he her here hers herself him himself his how i if in into is
    isn it its itself just ll m me more most my myself no nor not of off on once only onto or other
    our ours ourselves out over own re s she should shouldn so some such t than that the their
    theirs them themselves then there these they this those through to too under until up upon us
    ve very via was wasn we were weren what when where which while who whom whose why with within
    without would wouldn you your yours yourself yourselves
    """.split()  # noqa: SIM905
)

WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*")
MACHINE_TAG = regex.compile(r"[a-z_]\w*+:[a-z_]\w*+=")
CAMERA_PREFIX = r"(?:img[a-z]?|dsc[a-z]{0,2}|cimg|hpim|pict|mvi|gopr|dji|pxl|sdc)"

# Noise that is recognised by its punctuation, so before the text is split.
PUNCTUATED_NOISE = regex.compile(
    rf"""(?<![a-z0-9_])(?:
        {MACHINE_TAG.pattern}\S*
      | (?:https?://|ftp://|www\.)[!-~]+
      | [a-z0-9._+-]{{1,64}}+@[a-z0-9-]{{1,63}}+(?:\.[a-z0-9-]{{1,63}}+)+
      | (?:[a-z0-9-]{{1,63}}+\.){{1,4}}(?:com|org|edu|gov|net|co\.uk|de|fr|nl)(?![\w-])(?:/[!-~]*)?
      | (?:_mg|sam|dji|pxl|mvi|pict|sdc)_\d{{3,}}
    )""",
    regex.VERBOSE,
)
# Flickr strips a tag's punctuation, which leaves `dsc0042` and `wwwexamplecom`.
NOISE_WORD = regex.compile(
    rf"""
        {CAMERA_PREFIX}\d{{3,}}\w* | img[a-z]? | dsc[a-z]? | [ch]img | hpim | p[\da-c]\d{{6}}
      | jpe?g | png | gif | \w*\d(?:jpe?g|png)
      | https? | https?\w{{4,}} | www\w* | \w*(?:httpwww|httpswww)\w*
      | \w*www\w{{3,}}(?:com|org|net|couk)
      | \w+(?:gmail|googlemail|yahoo|hotmail|outlook|icloud|aol|gmx|blogspot|wordpress|tumblr)
        (?:com|net|couk|de|fr|es|it)
    """,
    regex.VERBOSE,
)


def normalise(text: str) -> str:
    """The text in Unicode's NFKC form, with its case folded."""
    # Case folding can undo the first normalisation, as in `ǰ`.
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())


def split_words(text: str) -> list[str]:
    """Every word of a text, normalised, including stop words and numbers."""
    if text.isascii() and text.isalnum():
        return [text.lower()]
    return WORD.findall(normalise(text))


def joined(text: str) -> str:
    """The text as Flickr's API would spell it as one tag."""
    return "".join(split_words(text))


def title_words(title: str) -> list[str]:
    """The words of a title that say something about the photo."""
    text = normalise(title)
    words = [text] if text.isalnum() else WORD.findall(PUNCTUATED_NOISE.sub(" ", text))
    return [word for word in words if _is_descriptive(word)]


def tag_words(tag: str) -> list[str]:
    """As for a title, but a machine tag is dropped whole, even if its value holds spaces."""
    if "=" in tag and MACHINE_TAG.match(normalise(tag).strip()):
        return []
    return title_words(tag)


def _is_descriptive(word: str) -> bool:
    return (
        word not in STOP_WORDS
        and len(word) <= MAX_WORD_LENGTH
        and any(map(str.isalpha, word))
        and not NOISE_WORD.fullmatch(word)
    )
