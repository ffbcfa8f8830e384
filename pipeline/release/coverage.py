"""How much of its class list a release covers."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from zsl.datasets.npz import read_npz
from zsl.errors import quote_first_few


def measure_coverage(prototypes: Path, word_weights: Path | None = None) -> dict[str, Any]:
    """The `share` of classes that are covered, and the ids of those `missing` or only `guessed`.

    Subwords give a vector for any gibberish, so a guessed name counts only beside a definition.
    """
    from embeddings.recipes.lexicon import Coverage

    arrays = read_npz(prototypes, "ids", "vectors", "coverage")
    definitions = {}
    if word_weights and word_weights.is_file():
        definitions = json.loads(word_weights.read_bytes())
    missing = []
    guessed = []
    ids = arrays["ids"].tolist()
    for class_id, vector, name in zip(ids, arrays["vectors"], arrays["coverage"], strict=True):
        if not vector.any():
            missing.append(class_id)
        elif name == Coverage.GUESSED and not definitions.get(class_id):
            guessed.append(class_id)
    share = (len(ids) - len(missing) - len(guessed)) / len(ids)
    return {"share": share, "classes": len(ids), "missing": missing, "guessed": guessed}


def describe_coverage(coverage: Mapping[str, Any]) -> str:
    """Say how many classes are covered, and name the first few of the others."""
    missing, guessed = coverage["missing"], coverage["guessed"]
    covered = coverage["classes"] - len(missing) - len(guessed)
    text = f"covers {covered:,} of its {coverage['classes']:,} classes ({coverage['share']:.0%})"
    if missing:
        text += f"; no prototype, only a row of zeros, for {quote_first_few(missing)}"
    if guessed:
        text += f"; only a guess from subwords for {quote_first_few(guessed)}"
    return text
