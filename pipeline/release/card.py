"""A release's model card."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from pipeline.release.files import EXPORTS, KEYWORDS, alignment_warning, describe_coverage
from pipeline.zeroshot.benchmarks import PROXY_NOTE

FLICKR = (
    "Titles and tags from the Flickr API, under its terms (https://www.flickr.com/help/terms/api): "
    "commercial use needs Flickr's approval, and owners may have their photos' data removed. "
    "This product uses the Flickr API but is not endorsed or certified by SmugMug, Inc."
)
WEB = (
    "Image texts from web archives. The pages' authors keep their rights. ClueWeb is under an "
    "agreement with Carnegie Mellon University, and Common Crawl under "
    "https://commoncrawl.org/terms-of-use."
)
TERMS = {
    "flickr": FLICKR,
    "flickr-xml": FLICKR,
    "yfcc100m": "Titles and tags from YFCC100M (Thomee et al., 2016), under that data set's terms; "
    "each photo has its own Creative Commons licence, and many rule out commercial use.",
    "photo-library": "Keywords from one person's photo library, shared by the publisher's choice.",
    "warc": WEB,
    "wat": WEB,
    "wikipedia": "Text by Wikipedia's contributors, under CC BY-SA "
    "(https://dumps.wikimedia.org/legal.html).",
}
OWN_FILES = "Files that the publisher supplied, whose terms tagvec does not know."
WORDNET = "Definitions and parents may be from WordNet 3.0, under Princeton University's licence."
BACKBONE_OVERLAP = (
    " It was probably trained on {:,} of the unseen classes, which raises the scores."
)

CARD = """\
---
library_name: tagvec
license: {license}
tags: [word-embeddings, zero-shot-image-classification]
---

# {title}

{words:,} word vectors of {dimensions} dimensions, and prototypes of {classes:,} classes from the \
recipe `{recipe}`, for zero-shot image classification. It {coverage}.

```python
import tagvec

release = tagvec.load_release("TARGET/{name}")  # TARGET holds the folder {name}
release.vectors, release.ids, release.prototypes
```

{files} `release.json` has every setting, and `sha256sum -c SHA256SUMS` checks the files.

## Scores

{scores}

## Training

{training}

## Earlier releases

{alignment}

## Sources and terms

{terms}

## Limits

No record, photo or owner id is included. The vectors repeat the habits and prejudices of the people
who wrote the words. Prototypes of two releases can be mixed only if both name the same space.
"""


def model_card(about: Mapping[str, Any], scores: list[dict[str, Any]]) -> str:
    """Return a release's README.md, from the content of its `release.json` and its scores."""
    vectors = about["vectors"]
    return CARD.format(
        license=json.dumps(about["license"]),
        title=_escaped(about["name"]),
        name=about["name"],
        words=vectors["words"],
        dimensions=vectors["dimensions"],
        classes=about["prototypes"]["classes"],
        recipe=about["prototypes"]["recipe"],
        coverage=_escaped(describe_coverage(about["coverage"])),
        files=_files(about),
        scores=_scores(about["validation"], scores),
        training=_training(about),
        alignment=_alignment(about),
        terms=_terms(about),
    )


def _files(about: Mapping[str, Any]) -> str:
    base = about["vectors_from"]
    if base:
        return f"The vectors are those of the release `{base['release']}`."
    exports = "".join(f", `{EXPORTS[name]}` ({name})" for name in about["formats"])
    text = f"The vectors are in `vectors/`{exports}."
    if about["users"]:
        text += f" `{about['users']}` gives the number of users of each word."
    if "keywords" in about:
        text += f" `{KEYWORDS}` holds {about['keywords']['keywords']:,} keywords for `tagvec tag`."
    return text


def _training(about: Mapping[str, Any]) -> str:
    vectors = about["vectors"]
    counts = {key: value for key, value in vectors.get("counts", {}).items() if key != "sources"}
    settings = vectors["settings"] | counts
    if not settings:
        return "The vectors came from a file that does not say how they were trained."
    paragraphs = [_table(["Setting", "Value"], settings.items())]
    if about["corpora"]:
        columns = ["Corpus (checksum)", "Sources", "Records", "With an owner", "Dropped"]
        paragraphs.append(_table(columns, [_corpus_row(each) for each in about["corpora"]]))
    return "\n\n".join(paragraphs)


def _corpus_row(corpus: Mapping[str, Any]) -> list[str]:
    counts = [
        corpus.get("records", 0),
        corpus.get("records with an owner", 0),
        sum(corpus["dropped"].values()),
    ]
    sources = ", ".join(corpus.get("sources", []))
    return [corpus["checksum"][:12], sources, *(f"{count:,}" for count in counts)]


def _alignment(about: Mapping[str, Any]) -> str:
    sentences = [f"The vectors lie in the space `{about['space']}`."]
    if about["not_aligned"]:
        sentences.append(_escaped(alignment_warning("This release", about["not_aligned"])) + ".")
    elif not about["parent"]:
        sentences.append("This is the first release of its series.")
    drift = about["drift"]
    if not drift:
        return " ".join(sentences)
    sentences.append(f"They are aligned with those of the release `{about['parent']['release']}`.")
    if "words" in drift:
        sentences.append(
            f"The rotation was fitted on {drift['words']:,} words, and took their mean cosine "
            f"with that release from {drift['cosine_before']:.2f} to {drift['cosine_after']:.2f}."
        )
    if drift["classes"]:
        sentences.append(
            f"The prototypes of the {drift['classes']:,} classes that both hold have a mean "
            f"cosine of {drift['mean_cosine']:.2f}."
        )
    return " ".join(sentences)


def _starting_vectors(vectors: Mapping[str, Any]) -> list[str]:
    sentences = []
    start = vectors.get("start")
    first = vectors.get("first start")
    if start:
        sentences.append(f"Training started from the vectors {_with_licence(start)}.")
    if first and first != start:
        sentences.append(f"The first training started from the vectors {_with_licence(first)}.")
    return sentences


def _with_licence(start: Mapping[str, Any]) -> str:
    licence = start.get("license") or "unknown"
    return _escaped(f"{start['name']} (checksum {start['checksum'][:12]}, licence: {licence})")


def _terms(about: Mapping[str, Any]) -> str:
    sources = about["vectors"].get("counts", {}).get("sources")
    terms = [TERMS.get(source, OWN_FILES) for source in sources] if sources else [OWN_FILES]
    terms += _starting_vectors(about["vectors"])
    if about["prototypes"]["recipe"] != "name":
        terms.append(WORDNET)
    publishers_terms = _escaped(about["terms"])
    if publishers_terms:
        terms.append(publishers_terms)
    return "\n".join(f"- {text}" for text in dict.fromkeys(terms))


def _scores(validation: Mapping[str, Any] | None, scores: list[dict[str, Any]]) -> str:
    if not validation:
        return "Not scored: too few of these classes had images."
    text = (
        f"Per-class top-1 of `{validation['model']}` on held-out seen classes, by which this "
        f"release was judged: {validation['top1']:.1f}%."
    )
    if validation.get("proxy"):
        text += f" {_rows_note(validation)} {PROXY_NOTE}"
    if not scores:
        return text
    columns = ["Data set", "Model", "Top-1 on unseen classes (%)", "Top-5 (%)"]
    rows = [
        (score["dataset"], score["model"], round(score["top1"], 1), round(score["top5"], 1))
        for score in scores
    ]
    paragraphs = [text, _table(columns, rows)]
    notes = dict.fromkeys(_dataset_note(score) for score in scores)
    paragraphs.extend(_escaped(note) for note in notes)
    return "\n\n".join(paragraphs)


def _rows_note(validation: Mapping[str, Any]) -> str:
    whose = "this list's" if validation.get("own_classes", True) else "ILSVRC's"
    backbone = _escaped(validation["backbone"])
    return f"It is from the rows of {backbone}, for {validation['classes']:,} of {whose} classes."


def _dataset_note(score: Mapping[str, Any]) -> str:
    backbone = score["backbone"] or "an unnamed backbone"
    if score.get("proxy"):
        return f"The scores of {score['dataset']} are a proxy, from the rows of {backbone}."
    note = f"The image features of {score['dataset']} are from {backbone}."
    if score["unseen_known_to_backbone"]:
        note += BACKBONE_OVERLAP.format(score["unseen_known_to_backbone"])
    if "off_protocol" in score:
        note += f" {score['off_protocol']}"
    return note


def _table(columns: list[str], rows: Iterable[Iterable[object]]) -> str:
    lines = [columns, ["---"] * len(columns)]
    for row in rows:
        lines.append([_escaped(cell) for cell in row])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _escaped(value: object) -> str:
    """The value on one line, with Markdown's special characters escaped."""
    return re.sub(r"[\\`*_\[\]<>|&]", r"\\\g<0>", " ".join(str(value).split()))
