"""The prose and the links of a page's markup. Every step takes time linear in the page."""

import html
import re
from collections.abc import Collection, Iterator
from itertools import chain
from urllib.parse import unquote

# Elements whose content is shown as it is, so that brackets in it are no links.
VERBATIM = ("pre", "source", "syntaxhighlight", "math", "chem", "code", "score")
NOT_MARKUP = ("nowiki", *VERBATIM)
NOT_PROSE = (*VERBATIM, "ref", "references", "gallery", "timeline", "imagemap", "table")
WORD_BREAKING_TAGS = ("br", "li", "p", "div")

COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
TAG = re.compile(r"<(?P<slash>/?)(?P<name>[a-zA-Z]\w{0,20})(?:[\s/][^<>]{0,500})?>")
# The start or end of a {{template}}, a [[link]] or a {| table |}.
BRACKET = re.compile(r"\{\{|\}\}|\[\[|\]\]|^[: ]{0,9}\{\||^ {0,9}\|\}(?!\})", re.MULTILINE)
OPENER_OF = {"}}": "{{", "]]": "[[", "|}": "{|"}
MAX_DEPTH = 40
LINK = re.compile(r"\[\[([^\[\]|{}<>\n]{1,500})[|\]]")
REDIRECT = re.compile(r"\s*#redirect\s*+:?\s*+" + LINK.pattern, re.IGNORECASE)
WEB_LINK = re.compile(r"\[(?:https?:|ftp:)?//[^\s\[\]]*+([^\[\]\n]*+)\]")
OTHER_LANGUAGE = re.compile(r"[a-z]{2,3}(?:-[a-z-]+)?|simple")
# Bold and italic marks, __SWITCHES__, list markers and headings.
DECORATION = re.compile(r"''+|__[A-Z]+__|^[*#:; ]+|^=.*", re.MULTILINE)


def redirect_target(text: str) -> str | None:
    """Return the title that the markup redirects to, or None for an article."""
    match = REDIRECT.match(text)
    return match[1] if match else None


def page_key(title: str) -> str:
    """Return the one spelling of a page's title, whichever way a link writes it."""
    title = unquote(html.unescape(title))
    title, _, _section = title.partition("#")
    title = " ".join(title.replace("_", " ").split()).lstrip(": ")
    initial = title[:1].upper()
    if len(initial) != 1:  # "ß" would become "SS"
        return title
    return initial + title[1:]


def linked_pages(text: str) -> set[str]:
    """Return the `page_key` of every page that the markup links to."""
    text = _without_elements(COMMENT.sub("", text), NOT_MARKUP)
    targets = set(LINK.findall(text))
    return {page_key(target) for target in targets} - {""}


def paragraphs(text: str, hidden_prefixes: Collection[str]) -> Iterator[str]:
    """Yield the prose, without headings, templates, tables, references, files and categories."""
    text = COMMENT.sub("", text)
    text = _without_elements(text, NOT_PROSE)
    text = _without_brackets(text, hidden_prefixes)
    text = WEB_LINK.sub(r"\1", text)
    text = TAG.sub(_tag_replacement, text)
    text = DECORATION.sub("", text)
    for line in html.unescape(text).split("\n"):
        if any(map(str.isalpha, line)):
            yield " ".join(line.split())


def _tag_replacement(tag: re.Match[str]) -> str:
    return " " if tag["name"].lower() in WORD_BREAKING_TAGS else ""


def _without_elements(text: str, names: Collection[str]) -> str:
    """Drop the elements with these names, and their content. One that is never closed stays."""
    pieces = []
    kept_from = 0
    open_name = None
    opened_at = 0
    for tag in TAG.finditer(text):
        name = tag["name"].lower()
        if tag["slash"]:
            if name == open_name:
                pieces.append(text[kept_from:opened_at])
                kept_from = tag.end()
                open_name = None
        elif open_name is None and name in names and not tag[0].endswith("/>"):
            open_name = name
            opened_at = tag.start()
    return "".join(pieces) + text[kept_from:]


def _without_brackets(text: str, hidden_prefixes: Collection[str]) -> str:
    """Drop templates and tables, and turn links into their labels. They nest."""
    openers: list[str] = []
    levels: list[list[str]] = [[]]  # the text outside all brackets, then within each open one
    end = 0
    for bracket in BRACKET.finditer(text):
        levels[-1].append(text[end : bracket.start()])
        end = bracket.end()
        mark = bracket[0][-2:]  # without the indent that a table may have
        if mark not in OPENER_OF and len(openers) < MAX_DEPTH:
            openers.append(mark)
            levels.append([])
        elif OPENER_OF.get(mark) in openers:
            while openers.pop() != OPENER_OF[mark]:  # never closed
                levels.pop()
            inside = "".join(levels.pop())
            if mark == "]]":
                levels[-1].append(_label(inside, hidden_prefixes))
    return "".join(chain.from_iterable(levels)) + text[end:]


def _label(link: str, hidden_prefixes: Collection[str]) -> str:
    """The text that a reader sees for `[[link]]`."""
    target, _, label = link.partition("|")
    prefix, colon, _ = target.strip().partition(":")
    if colon and prefix.lower() in hidden_prefixes:
        return ""
    if colon and not label and OTHER_LANGUAGE.fullmatch(prefix):
        return ""
    return label or target.lstrip(":")
