"""The prose and the links of a page's markup. Every step takes time linear in the page."""

import html
import re
from collections.abc import Collection, Iterator
from urllib.parse import unquote

NOT_MARKUP = ("nowiki", "pre", "source", "syntaxhighlight", "math", "chem", "code", "score")
NOT_PROSE = (*NOT_MARKUP[1:], "ref", "references", "gallery", "timeline", "imagemap", "table")

COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
TAG = re.compile(r"<(/?)([a-zA-Z]\w{0,20})(?:[\s/][^<>]{0,500})?>")
BRACKET = re.compile(r"\{\{|\}\}|\[\[|\]\]|^[: ]{0,9}\{\||^ {0,9}\|\}(?!\})", re.MULTILINE)
OPENER_OF = {"}}": "{{", "]]": "[[", "|}": "{|"}
MAX_DEPTH = 40
LINK = re.compile(r"\[\[([^\[\]|{}<>\n]{1,500})[|\]]")
REDIRECT = re.compile(r"\s*#redirect\s*+:?\s*+" + LINK.pattern, re.IGNORECASE)
WEB_LINK = re.compile(r"\[(?:https?:|ftp:)?//[^\s\[\]]*+([^\[\]\n]*+)\]")
OTHER_LANGUAGE = re.compile(r"[a-z]{2,3}(?:-[a-z-]+)?|simple")
DECORATION = re.compile(r"''+|__[A-Z]+__|^[*#:; ]+|^=.*", re.MULTILINE)


def redirect_target(text: str) -> str | None:
    match = REDIRECT.match(text)
    return match[1] if match else None


def page_key(title: str) -> str:
    """One spelling for a page's title and for every way of linking to it."""
    title = " ".join(unquote(html.unescape(title)).partition("#")[0].replace("_", " ").split())
    title = title.lstrip(": ")
    first = title[:1].upper()
    return first + title[1:] if len(first) == 1 else title


def linked_pages(text: str) -> set[str]:
    text = _without_elements(COMMENT.sub("", text), NOT_MARKUP)
    return set(map(page_key, set(LINK.findall(text)))) - {""}


def paragraphs(text: str, hidden_prefixes: Collection[str]) -> Iterator[str]:
    """Without headings, templates, tables, references, files and categories."""
    text = _without_elements(COMMENT.sub("", text), NOT_PROSE)
    text = WEB_LINK.sub(r"\1", _without_brackets(text, hidden_prefixes))
    text = TAG.sub(lambda tag: " " * (tag[2].lower() in ("br", "li", "p", "div")), text)
    for line in html.unescape(DECORATION.sub("", text)).split("\n"):
        if any(map(str.isalpha, line)):
            yield " ".join(line.split())


def _without_elements(text: str, names: Collection[str]) -> str:
    pieces, kept_from, opened, opened_at = [], 0, "", 0
    for tag in TAG.finditer(text):
        name = tag[2].lower()
        if tag[1] and name == opened:
            pieces.append(text[kept_from:opened_at])
            kept_from, opened = tag.end(), ""
        elif not (opened or tag[1]) and name in names and not tag[0].endswith("/>"):
            opened, opened_at = name, tag.start()
    return "".join(pieces) + text[kept_from:]


def _without_brackets(text: str, hidden_prefixes: Collection[str]) -> str:
    """Drop templates and tables, and turn links into their labels. They nest."""
    openers: list[str] = []
    levels: list[list[str]] = [[]]
    end = 0
    for bracket in BRACKET.finditer(text):
        levels[-1].append(text[end : bracket.start()])
        end, mark = bracket.end(), bracket[0][-2:]
        if mark not in OPENER_OF and len(openers) < MAX_DEPTH:
            openers.append(mark)
            levels.append([])
        elif OPENER_OF.get(mark) in openers:
            while openers.pop() != OPENER_OF[mark]:  # never closed
                levels.pop()
            inside = "".join(levels.pop())
            levels[-1].append(_label(inside, hidden_prefixes) if mark == "]]" else "")
    return "".join(piece for level in levels for piece in level) + text[end:]


def _label(link: str, hidden_prefixes: Collection[str]) -> str:
    target, _, label = link.partition("|")
    prefix, colon, _ = target.strip().partition(":")
    if colon and (
        prefix.lower() in hidden_prefixes or (OTHER_LANGUAGE.fullmatch(prefix) and not label)
    ):
        return ""
    return label or target.lstrip(":")
