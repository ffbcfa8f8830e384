"""What `flickr` and `captions` add to general-text vectors, which --general names.

ridge-s2v learns a classifier's rows from the prototypes of its 21,841 classes. Each of eight
disjoint draws holds out 500 classes of any kind, and 500 whose name has 50 users or more. They
come from the half of the classes on which no setting was chosen. Gains are over the general
vectors with the same recipe, draw by draw, with 95% intervals.

Two controls use no pairs. One appends random columns, which shows what more dimensions alone give a
linear model. The other blends without the contexts, so that words are only whitened.
"""

import gzip
import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

import pipeline
from benchmarks.held_out_rows import Rows, mean_interval
from benchmarks.measure import DATA, parser_for, tagvec
from benchmarks.plots import Point, plot
from embeddings.recipes.best import recipe_of
from embeddings.recipes.class_vectors import ClassVectors
from embeddings.recipes.lexicon import ClassText, Phrase, WordLexicon
from embeddings.trainers import blend
from embeddings.vectors.table import WordVectors
from pipeline.classes.class_list import parse_class_list
from pipeline.pairs.files import StoredPairs
from pipeline.prototypes.texts import ClassTexts
from pipeline.report.statistics import Interval
from pipeline.results import format_table
from pipeline.store.artifact import open_artifact
from zsl.arrays import Floats, Integers, normalise_rows
from zsl.datasets.prototypes import Prototypes

DRAWS = 8
SUPPORTED_USERS = 50
SHARES = (1 / 64, 1 / 16, 1 / 4, 1)
BLENDS = {"blend --tag-dim 300": 300, "blend --tag-dim 0": 0}
KINDS = ("all classes", "names with 50 users or more")


def count_sample(folder: Path, share: float) -> int:
    """Count a random share of the records into `folder/pairs`, and return their number."""
    lines: list[str] = []
    for path in sorted([*DATA.glob("flickr/*.jsonl.gz"), *DATA.glob("captions/*.jsonl.gz")]):
        with gzip.open(path, "rt", encoding="utf-8") as file:
            lines += file
    random.Random(0).shuffle(lines)
    lines = lines[: round(share * len(lines))]
    folder.mkdir()
    (folder / "records.jsonl").write_text("".join(lines), "utf-8")
    tagvec(folder, "import", "records.jsonl", "--out=corpus")
    tagvec(folder, "pairs", "corpus", "--out=pairs")
    return len(lines)


def blended(folder: Path, general: WordVectors, tag_dim: int = 0) -> WordVectors:
    pairs = StoredPairs(open_artifact(folder / "pairs", "pairs"))
    return blend.Blend(tag_dim=tag_dim).fit(pairs, start=general).vectors_


def supported_classes(folder: Path, texts: Sequence[ClassText]) -> Integers:
    """Those with a name that has enough users as one tag, or for each of its words."""
    pairs = StoredPairs(open_artifact(folder / "pairs", "pairs"))
    users = zip(pairs.words, pairs.users, strict=True)
    used = {word for word, count in users if count >= SUPPORTED_USERS}

    def is_used(name: Phrase) -> bool:
        return name.joined in used or (bool(name.words) and used.issuperset(name.words))

    return np.flatnonzero([any(map(is_used, text.synonyms)) for text in texts])


def with_random_columns(general: WordVectors) -> WordVectors:
    noise = normalise_rows(np.random.default_rng(0).standard_normal((len(general), 300), "f"))
    lengths = blend.TAG_COLUMNS_SHARE * np.linalg.norm(general.matrix, axis=1, keepdims=True)
    return replace(general, matrix=np.hstack([general.matrix, lengths * noise]))


def shown(gain: Interval) -> str:
    return f"{gain.mean:+.1f} ({gain.low:+.1f} to {gain.high:+.1f})"


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--general", type=Path, required=True)
    parser.add_argument("--plot", type=Path, default=Path("blend-gain.png"))
    given = parser.parse_args()
    general = pipeline.load_vectors(given.general)
    rows = Rows.load()

    with TemporaryDirectory() as temporary:
        home = Path(temporary)
        folders = {share: home / f"share-{share}" for share in SHARES}
        records = {share: count_sample(folder, share) for share, folder in folders.items()}
        (home / "classes.txt").write_text("\n".join(rows.ids))
        classes = parse_class_list(home / "classes.txt", "auto").classes
        texts = ClassTexts.of(classes, recipe_of(("best",)), None).texts
        supported = supported_classes(folders[1], texts)
        print(f"{len(supported):,} of {len(classes):,} names have {SUPPORTED_USERS} users or more")
        draws = [rows.draws(np.arange(len(classes)), DRAWS), rows.draws(supported, DRAWS)]

        def scores(vectors: WordVectors, recipe: str) -> Floats:
            """Top-1 with shape (kinds of class, draws)."""
            matrix = recipe_of((recipe,)).transform(ClassVectors(WordLexicon(vectors), texts))
            prototypes = Prototypes(rows.ids, matrix).normalised()
            model = rows.tuned_ridge(prototypes)
            by_draw = [rows.top1(model, prototypes, *draw) for draw in zip(*draws, strict=True)]
            return np.array(by_draw).T

        sides: dict[str, WordVectors] = {"general": general}
        for label, tag_dim in BLENDS.items():
            sides[label] = blended(folders[1], general, tag_dim)
        sides["control: 300 random columns"] = with_random_columns(general)
        with patch.object(blend, "CONTEXT_SHARE", 0):
            sides["control: blend without contexts"] = blended(folders[1], general)

        results = {}
        table = [["recipe", "vectors", KINDS[0], "gain", KINDS[1], "gain"]]
        for recipe in ("name", "best"):
            for label, vectors in sides.items():
                results[recipe, label] = scores(vectors, recipe)
                line = [recipe, label]
                for own, base in zip(
                    results[recipe, label], results[recipe, "general"], strict=True
                ):
                    line += [f"{own.mean():.1f}", shown(mean_interval(own - base))]
                table.append(line)
        print(format_table(table), flush=True)

        panels: dict[str, dict[str, list[Point]]] = {kind: {} for kind in KINDS}
        for label, tag_dim in BLENDS.items():
            for share, folder in folders.items():
                own = results["name", label]
                if share < 1:
                    own = scores(blended(folder, general, tag_dim), "name")
                for kind, gains in zip(KINDS, own - results["name", "general"], strict=True):
                    gain = mean_interval(gains)
                    panels[kind].setdefault(label, []).append(Point(records[share], *gain))
                    print(f"{label}, {records[share]:,} records, {kind}: {shown(gain)}", flush=True)
    plot(panels, "records", "points above general vectors", given.plot)


if __name__ == "__main__":
    main()
