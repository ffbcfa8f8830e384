"""Keywords for the photos of tagged-photos, from the pairs of the Flickr sample.

The even photos chose every setting, and `--fit` writes the weights from them. The odd ones score.
"""

import gzip
import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression

from benchmarks.measure import DATA, ROOT, parser_for
from benchmarks.plots import Point, plot
from pipeline.classes.wordnet import INSTALLED
from pipeline.corpus.words import joined
from pipeline.engine.options import MachineOptions
from pipeline.engine.runner import Runner
from pipeline.keywords.tagger import WEIGHTS, Tagger, Weights
from pipeline.keywords.vocabulary import Vocabulary
from pipeline.labelling.options import DEFAULT_IMAGE_TEXT
from pipeline.labelling.photos import PhotoReader
from pipeline.networks import Networks
from pipeline.stages.corpus import ImportOptions
from pipeline.stages.pairs import PairOptions
from pipeline.store import open_store
from pipeline.vectors.opening import encoder_input
from pipeline.workflows.corpora import count_pairs, import_corpus
from pipeline.workflows.tagging import open_keywords
from zsl.arrays import Floats, normalise_rows
from zsl.from_names.image_text import sigmoid

PENALTY = 5  # on the squared length of the direction of visualness
FOLDS = 5
CANDIDATES = 400  # for each photo; how the other words are ordered does not matter
SHARES = (0.01, 0.05, 0.2, 1)
USERS, VISUALNESS, MATCH, PAIRS = 1, 2, 3, 4  # rows of the evidence
NOUN_LOCATION = "15"

Truth = Sequence[set[str]]
Suggested = Sequence[Sequence[str]]


def vocabulary_of(runner: Runner, files: Sequence[Path], share: float = 1) -> Vocabulary:
    corpus = import_corpus(runner, list(map(str, files)), ImportOptions())
    pairs = count_pairs(runner, [corpus.fetched_folder], PairOptions(share=share), None)
    return open_keywords(runner, str(pairs.fetched_folder))


def tagged_photos(runner: Runner) -> tuple[Floats, Truth]:
    networks = Networks(encoder_input(runner, DEFAULT_IMAGE_TEXT), None, "cpu")
    features, file = networks.read(PhotoReader.of(runner, DATA / "tagged-photos/photos"))
    lines = map(json.loads, (DATA / "tagged-photos/tags.jsonl").read_text().splitlines())
    tags = {line["image"]: set(line["tags"]) for line in lines}
    assert features.image_text is not None
    return normalise_rows(features.image_text), [tags[name] for name in file.names]


def place_names() -> set[str]:
    """The nouns whose first sense in WordNet is a particular place."""
    places = set()
    for line in (INSTALLED / "data.noun").read_text().splitlines():
        if line.split()[1:2] == [NOUN_LOCATION] and " @i " in line:
            places.add(line.split()[0])
    names = set()
    for line in (INSTALLED / "index.noun").read_text().splitlines():
        cells = line.split()
        if not line.startswith(" ") and cells[-int(cells[2])] in places:
            names.add(joined(cells[0]))
    return names


def hits_of(vocabulary: Vocabulary, truth: Truth) -> Floats:
    keys = [joined(word) for word in vocabulary.words]
    return np.array([[key in tags for key in keys] for tags in truth], np.float32)


def fit_visualness(evidence: Floats, hits: Floats, directions: Floats) -> Floats:
    """What a word's text vector says of how often it is used, beyond all other evidence."""
    kinds = evidence.shape[1]
    photos, words = np.nonzero(candidates(evidence, hits))
    rows = evidence[photos, :, words]
    scaled = (rows - rows.mean(axis=0)) / (5 * rows.std(axis=0) + 1e-6)
    scaled[:, 0] = 0.2
    right = hits[photos, words]

    def loss(values: Floats) -> tuple[float, Floats]:
        weights, direction = values[:kinds], values[kinds:]
        logits = scaled @ weights + (directions @ direction)[words]
        errors = sigmoid(logits) - right
        total = (np.logaddexp(0, logits) - right * logits).sum()
        by_direction = np.bincount(words, errors, len(directions)) @ directions
        gradient = np.concatenate([errors @ scaled, by_direction + PENALTY * direction])
        return total + PENALTY * direction @ direction / 2, gradient

    start = np.zeros(kinds + directions.shape[1])
    found = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 80})
    return found.x[kinds:].astype(np.float32)


def candidates(evidence: Floats, hits: Floats, counted: Floats | bool = True) -> Floats:
    """Each photo's likeliest words, by a first fit on all of them."""
    logits = regress(evidence, hits, np.ones_like(hits) * counted) @ evidence
    return (logits >= np.sort(logits, axis=1)[:, -CANDIDATES, None]) * counted


def regress(evidence: Floats, hits: Floats, counted: Floats) -> Floats:
    photos, words = np.nonzero(counted)
    model = LogisticRegression(C=100, fit_intercept=False, solver="newton-cholesky")
    rows = evidence[photos, :, words].astype(np.float64)
    return model.fit(rows, hits[photos, words]).coef_[0].astype(np.float32)


def fit_weights(evidence: Floats, hits: Floats, counted: Floats | bool = True) -> Floats:
    return regress(evidence, hits, candidates(evidence, hits, counted))


def fit(vocabulary: Vocabulary, photos: Floats, truth: Truth) -> tuple[Weights, Floats]:
    """The weights, and the evidence with each photo's visualness fitted on other photos."""
    none = np.zeros(photos.shape[1], np.float32)
    weights = Weights(photos.mean(axis=0), vocabulary.vectors.mean(axis=0), none, none, none, none)
    tagger = Tagger(vocabulary, weights)
    hits = hits_of(vocabulary, truth)
    evidence = np.array([tagger.evidence(photo, []) for photo in photos], np.float32)
    # Owners know where they were, but a place that is guessed from a photo is mostly wrong.
    visible = hits * (1 - hits_of(vocabulary, [place_names()]))
    visualness = fit_visualness(evidence, visible, tagger.directions)
    held_out = np.zeros_like(hits)
    for fold in range(FOLDS):
        is_out = np.arange(len(photos)) % FOLDS == fold
        direction = fit_visualness(evidence[~is_out], visible[~is_out], tagger.directions)
        held_out[is_out] = tagger.directions @ direction
    evidence[:, VISUALNESS] = held_out

    found = {"visualness": visualness, "photo": fit_weights(evidence, hits)}
    known = [tagger.known(given) for given in half_of(truth)]
    rows = [row for row, numbers in enumerate(known) if numbers]
    counted = hits_of(vocabulary, [set(given) for given in half_of(truth)])[rows] == 0
    for name in ("given", "both"):
        own = [tagger.evidence(photos[row] if name == "both" else None, known[row]) for row in rows]
        with_tags = np.array(own, np.float32)
        with_tags[:, VISUALNESS] = held_out[rows]
        found[name] = fit_weights(with_tags, hits[rows], counted)
    return replace(weights, **found), evidence


def half_of(truth: Truth) -> list[list[str]]:
    random = np.random.default_rng(0)
    return [random.permutation(sorted(tags))[: len(tags) // 2].tolist() for tags in truth]


def precision(suggested: Suggested, truth: Truth, top: int = 5) -> Floats:
    """Each photo's, in percent."""
    pairs = zip(suggested, truth, strict=True)
    return np.array([100 * len(set(map(joined, own[:top])) & tags) / top for own, tags in pairs])


def margin(values: Floats) -> float:
    return float(1.96 * values.std(ddof=1) / np.sqrt(len(values)))


def show(name: str, suggested: Suggested, truth: Truth) -> Floats:
    five, ten = precision(suggested, truth), precision(suggested, truth, 10)
    print(f"{name:42} at 5: {five.mean():.1f} ± {margin(five):.1f}   at 10: {ten.mean():.1f}")
    return five


def ranked(vocabulary: Vocabulary, scores: Floats) -> Suggested:
    return [[vocabulary.words[each] for each in np.argsort(-row)[:10]] for row in scores]


def suggestions(
    tagger: Tagger, photos: Sequence[Floats | None], given: Suggested = ()
) -> Suggested:
    pairs = zip(photos, given or [[]] * len(photos), strict=True)
    return [[each.tag for each in tagger.suggest(photo, tags, 10)] for photo, tags in pairs]


def score(vocabulary: Vocabulary, photos: Floats, truth: Truth) -> None:
    _, chosen_on = fit(vocabulary, photos[::2], truth[::2])
    hits = hits_of(vocabulary, truth[::2])
    photos, truth = photos[1::2], truth[1::2]
    tagger = Tagger(vocabulary)
    show("the corpus's most used tags", [vocabulary.words] * len(truth), truth)
    commonest = np.tile(hits.sum(axis=0), (len(truth), 1))
    show("the other half's most used tags", ranked(vocabulary, commonest), truth)
    alone = show("the model alone", ranked(vocabulary, photos @ vocabulary.vectors.T), truth)
    evidence = np.array([tagger.evidence(photo, []) for photo in photos])
    rows = [0]
    steps = {"centring": MATCH, "users": USERS, "pairs": PAIRS, "visualness": VISUALNESS}
    for name, row in steps.items():
        rows.append(row)
        weights = fit_weights(chosen_on[:, rows], hits)
        show(f"+ {name}", ranked(vocabulary, weights @ evidence[:, rows]), truth)
    suggested = suggestions(tagger, list(photos))
    gain = show("+ no synonyms: tagvec", suggested, truth) - alone
    print(f"gain over the model alone: {gain.mean():.1f} ± {margin(gain):.1f}")
    places = place_names()
    print(f"places among the first 5: {precision(suggested, [places] * len(truth)).mean():.1f}%")

    rated = []
    for photo, tags in zip(photos, truth, strict=True):
        rated += [(chance, joined(tag) in tags) for tag, chance in tagger.suggest(photo, [], 10)]
    chances, right = np.array(rated).T
    for low, high in ((0, 0.2), (0.2, 0.4), (0.4, 0.6), (0.6, 1)):
        inside = (chances >= low) & (chances < high)
        print(f"confidence {chances[inside].mean():.2f}: {right[inside].mean():.2f} are right")

    given = half_of(truth)
    hidden = [tags - set(own) for tags, own in zip(truth, given, strict=True)]
    show("hidden half, from the photo", _without(suggested, given), hidden)
    show("hidden half, from the photo and tags", suggestions(tagger, list(photos), given), hidden)
    rows = [row for row, own in enumerate(given) if tagger.known(own)]
    from_tags = suggestions(tagger, [None] * len(rows), [given[row] for row in rows])
    show("hidden half, from the tags", from_tags, [hidden[row] for row in rows])


def _without(suggested: Suggested, given: Suggested) -> Suggested:
    pairs = zip(suggested, given, strict=True)
    return [[word for word in words if joined(word) not in own] for words, own in pairs]


def compare_corpora(runner: Runner, files: Sequence[Path], photos: Floats, truth: Truth) -> None:
    def both(name: str, vocabulary: Vocabulary) -> tuple[Floats, Floats]:
        alone = ranked(vocabulary, photos @ vocabulary.vectors.T)
        own = suggestions(Tagger(vocabulary), list(photos))
        return show(f"{name}, model alone", alone, truth), show(f"{name}, tagvec", own, truth)

    lines: dict[str, list[Point]] = {"SigLIP 2 alone": [], "tagvec": []}
    for share in SHARES:
        found = both(f"share {share}", vocabulary_of(runner, files, share))
        for points, values in zip(lines.values(), found, strict=True):
            mean = float(values.mean())
            points.append(
                Point(share * 187_000, mean, mean - margin(values), mean + margin(values))
            )
    path = ROOT / "docs/explanation/keywords-gain.png"
    plot({"Keywords": lines}, "photos in the corpus", "precision at 5 (%)", path)

    owned = DATA / "flickr/photos.jsonl.gz"
    _, per_user = both("owned records, once per user", vocabulary_of(runner, [owned]))
    each_its_own = runner.store.root.parent / "each-its-own.jsonl"
    with gzip.open(owned) as records, each_its_own.open("w") as out:
        for number, line in enumerate(records):
            out.write(json.dumps(json.loads(line) | {"owner": f"photo {number}"}) + "\n")
    _, per_photo = both("owned records, every photo", vocabulary_of(runner, [each_its_own]))
    gain = per_user - per_photo
    print(f"gain of counting once per user: {gain.mean():.1f} ± {margin(gain):.1f}")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--store", default="benchmark-keywords/store")
    parser.add_argument("--fit", action="store_true")
    given = parser.parse_args()
    runner = Runner(open_store(given.store), MachineOptions(threads=given.threads).resources())
    files = sorted(DATA.glob("flickr/*.jsonl.gz"))
    vocabulary = vocabulary_of(runner, files)
    photos, truth = tagged_photos(runner)
    if given.fit:
        weights, _ = fit(vocabulary, photos[::2], truth[::2])
        np.savez(WEIGHTS, format_version=1, **asdict(weights))
        return
    score(vocabulary, photos, truth)
    compare_corpora(runner, files, photos[1::2], truth[1::2])


if __name__ == "__main__":
    main()
