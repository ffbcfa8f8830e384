"""A release's model card."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from pipeline.release.files import EXPORTS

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
    "warc": WEB,
    "wat": WEB,
    "wikipedia": "Text by Wikipedia's contributors, under CC BY-SA "
    "(https://dumps.wikimedia.org/legal.html).",
}
OWN_FILES = "Files that the publisher supplied, whose terms tagvec does not know."
WORDNET = "Definitions and parents may be from WordNet 3.0, under Princeton University's licence."
FLATTERED = " It was probably trained on {:,} of the unseen classes, which raises the scores."

CARD = """\
---
library_name: tagvec
license: {license}
tags: [word-embeddings, zero-shot-image-classification]
---

# {title}

{words:,} word vectors of {dimensions} dimensions, and prototypes of {classes:,} classes from the \
recipe `{recipe}`, for zero-shot image classification.

```python
import pipeline

release = pipeline.load_release("TARGET/{name}")  # TARGET holds the folder {name}
release.vectors, release.ids, release.prototypes
```

{files} `release.json` has every setting, and `sha256sum -c SHA256SUMS` checks the files.

## Scores

{scores}

## Training

{training}

## Sources and terms

{terms}

## Limits

No record, photo or owner id is included. The vectors repeat the habits and prejudices of the people
who wrote the words. Prototypes of different releases cannot be mixed, since each training gives
another space.
"""


def model_card(about: Mapping[str, Any], scores: list[dict[str, Any]]) -> str:
    vectors, counts = about["vectors"], about["vectors"].get("counts", {})
    terms = [TERMS.get(source, OWN_FILES) for source in counts.get("sources") or [""]]
    terms += [WORDNET] * (about["prototypes"]["recipe"] != "name")
    terms += filter(None, [_escaped(about["terms"])])
    settings = vectors["settings"] | {key: counts[key] for key in counts if key != "sources"}
    return CARD.format(
        license=json.dumps(about["license"]),
        title=_escaped(about["name"]),
        name=about["name"],
        words=vectors["words"],
        dimensions=vectors["dimensions"],
        classes=about["prototypes"]["classes"],
        recipe=about["prototypes"]["recipe"],
        files=_files(about),
        scores=_scores(about["validation"], scores),
        training=_table(["Setting", "Value"], settings.items()) if settings else "Not by tagvec.",
        terms="\n".join(f"- {text}" for text in dict.fromkeys(terms)),
    )


def _files(about: Mapping[str, Any]) -> str:
    if base := about["vectors_from"]:
        return f"The vectors are those of the release `{base['release']}`."
    exports = "".join(f", `{EXPORTS[name]}` ({name})" for name in about["formats"])
    return f"The vectors are in `vectors/`{exports}."


def _scores(validation: Mapping[str, Any] | None, scores: list[dict[str, Any]]) -> str:
    if not validation:
        return "Not scored: too few of these classes had images."
    text = (
        f"Per-class top-1 of `{validation['model']}` on held-out seen classes, by which this "
        f"release was judged: {validation['top1']:.1f}%."
    )
    columns = ["Data set", "Model", "Top-1 on unseen classes (%)", "Top-5 (%)"]
    rows = [(s["dataset"], s["model"], round(s["top1"], 1), round(s["top5"], 1)) for s in scores]
    notes = (
        f"The image features of {s['dataset']} are from {s['backbone'] or 'an unnamed backbone'}."
        + FLATTERED.format(s["unseen_known_to_backbone"]) * bool(s["unseen_known_to_backbone"])
        for s in scores
    )
    parts = text, _table(columns, rows), *map(_escaped, dict.fromkeys(notes))
    return "\n\n".join(parts) if rows else text


def _table(columns: list[str], rows: Iterable[Iterable[object]]) -> str:
    lines = [columns, ["---"] * len(columns), *([_escaped(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _escaped(value: object) -> str:
    return re.sub(r"[\\`*_\[\]<>|&]", r"\\\g<0>", " ".join(str(value).split()))
