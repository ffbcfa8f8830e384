"""Scores labelling from names on four sets of photos, beside plain image-text models.

    python -m benchmarks.labelling [--store STORE] [--peers MODEL...] [--fit]

A set's class list is its folders' names. A peer has the prompt "a photo of a NAME.", and is a
model for transformers, or `open_clip:NAME` if open_clip is installed. With `--fit`, each set is
scored with weights that were fitted on the other three, and those for all four are printed.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import product
from typing import Any

import numpy as np
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from benchmarks.measure import DATA, parser_for
from pipeline.classes.class_list import class_from_name
from pipeline.classes.senses import broader_senses, rank_senses
from pipeline.cli.console import console_runner
from pipeline.engine.options import MachineOptions
from pipeline.engine.runner import Runner
from pipeline.engine.stage import Reporter
from pipeline.labelling.labeller import Examples, PhotoFeatures, class_logs
from pipeline.labelling.options import DEFAULT_IMAGE_TEXT, ClassifyOptions
from pipeline.labelling.photos import PhotoReader
from pipeline.labelling.prompts import PHOTO
from pipeline.networks import choose_networks, load_labeller
from zsl.arrays import Floats, Integers, normalise_rows
from zsl.from_names.folder import (
    BALANCE,
    FAVOUR,
    SHARPEN,
    folder_terms,
    present_together,
    rank_together,
)
from zsl.from_names.image_text import (
    ImageTextEvidence,
    ImageTextWeights,
    Scores,
    image_text_scores,
    log_sum_exp,
    presence_terms,
    sigmoid,
)

SETS = ("caltech101", "grocery", "places", "birds")
TAGGED = "tagged-photos"
TAGS = 50
TAGS_TO_FIT = 60  # the next commonest
DRAWS = 20
BINS = 10
SURE = 0.8
# A class has under 2% of a set, which is less than people usually look for.
WEIGHT_OF_YES = 2
STRENGTHS = [(5.0, 1.0), (15.0, 1.5), (30.0, 2.0)]
SHARPNESSES = list(product((1.0, 1.05, 1.1, 1.15, 1.2), (0.0, 0.25, 0.5, 0.75)))

Strengths = tuple[float, ...]  # the settings of `rank_together`


class PhotoSet:
    """One set's features and truth, and what the default labeller knows of its classes."""

    def __init__(self, runner: Runner, name: str, tag_ranks: slice = slice(TAGS)) -> None:
        self.name = name
        self.folder = DATA / name
        networks = choose_networks(runner, ClassifyOptions(), False, None)
        self.labeller = load_labeller(runner, networks, [], None)
        self.photos, file = networks.read(PhotoReader.of(runner, self.folder))
        self.images = file.names
        if name == TAGGED:
            lines = (self.folder / "tags.jsonl").read_text().splitlines()
            tags = {f"photos/{row['image']}": row["tags"] for row in map(json.loads, lines)}
            counts = Counter(tag for own in tags.values() for tag in own)
            self.names = [tag for tag, _ in counts.most_common()[tag_ranks]]
            shown = [tags[image] for image in self.images]
        else:
            self.names = sorted(set(file.labels.tolist()))
            shown = [[label] for label in file.labels.tolist()]
        self.shows = np.array([[name in own for name in self.names] for own in shown])
        self.truth = self.shows.argmax(axis=1)
        self.classes = [class_from_name(name, name) for name in self.names]
        self.evidence = {}
        for alone in (False, True):
            classes, matches = self.labeller.match(self.classes, self.photos, False, alone)
            self.evidence[alone] = self.labeller.evidence(self.photos, classes, matches)

    def scores(self, weights: ImageTextWeights, alone: bool = False) -> Scores:
        """With `alone`, each name is read as if it were the whole list."""
        return image_text_scores(self.evidence[alone], weights, multi=self.name == TAGGED)

    @cached_property
    def general(self) -> tuple[ImageTextEvidence, Any]:
        """The evidence and the truth for common words above the classes, such as "dog"."""
        wordnet = self.labeller.wordnet
        senses = rank_senses(self.classes, wordnet)
        lineages = []
        for own, ending in zip(senses, broader_senses(self.classes, wordnet), strict=True):
            ids = [sense.synset.id for sense in (own or ending)[:1]]
            lineages.append({*ids, *(wordnet.ancestors(ids[0]) if ids else [])})
        listed = {own[0].synset.id for own in senses if own}
        kinds = {}
        for synset, count in sorted(Counter(each for ids in lineages for each in ids).items()):
            name = wordnet[synset].lemmas[0]
            lemma = name.lower().replace(" ", "_")
            is_common = wordnet.tag_count(lemma, 1) and wordnet.share_of_uses(name, synset) > 0.5
            is_new = synset not in listed and name not in self.names
            if is_common and is_new and wordnet.depth(synset) > 5 and 2 * count <= len(lineages):
                kinds[synset] = class_from_name(name, name)
        classes, matches = self.labeller.match(list(kinds.values()), self.photos, False, True)
        shows = np.array([[synset in ids for synset in kinds] for ids in lineages])
        return self.labeller.evidence(self.photos, classes, matches), shows[self.truth]

    def top1(self, logits: Floats, rows: Integers | slice = slice(None)) -> float:
        """The share of right labels. Whole sets are even, so it is also the per-class mean."""
        return 100 * float(np.mean(logits.argmax(axis=1) == self.truth[rows]))

    def folders(self) -> Iterator[tuple[str, Integers]]:
        """Drawn folders of each kind."""
        rng = np.random.default_rng(0)
        classes = len(self.names)
        most = len(self.truth) // classes
        places = np.arange(classes)
        for _ in range(DRAWS):
            kinds = {
                "lopsided": np.ceil(most / (1 + 10 * places / classes)).astype(int),
                "uneven": rng.integers(most + 1, size=classes),
                "a tenth": most * (places < classes // 10),
                "one class": most * (places == 0),
            }
            for kind, counts in kinds.items():
                pairs = zip(rng.permutation(classes), counts, strict=True)
                rows = [rng.permutation(np.flatnonzero(self.truth == c))[:n] for c, n in pairs]
                yield kind, np.concatenate(rows)


def fit(sets: Sequence[PhotoSet], tagged: PhotoSet) -> tuple[ImageTextWeights, Strengths]:
    """The weights with the least log loss, and the best strengths and sharpness."""
    parts = [(each.evidence[True], each.shows, 1.0) for each in sets]
    parts += [(*each.general, 0.5) for each in sets]
    tasks = [(presence_terms(evidence, False), shows, weight) for evidence, shows, weight in parts]
    subject = _logistic(tasks, WEIGHT_OF_YES)
    parts.append((tagged.evidence[True], tagged.shows, 1.5 * len(sets)))
    tasks = [
        (presence_terms(evidence, True), shows, 1e4 * weight / shows.size)
        for evidence, shows, weight in parts
    ]
    weights = ImageTextWeights(subject=subject, anything=_logistic(tasks, 1))

    folders = []
    for each in sets:
        present = each.scores(weights, alone=True).present
        # A folder may well lack the class, and its best photo must not be taken for it then.
        lacking = np.where(each.shows, np.median(present, axis=0), present)
        folders.append((folder_terms(present), each.shows, 1.0))
        folders.append((folder_terms(lacking), np.zeros_like(each.shows), 0.25))
    weights = replace(weights, folder=_logistic(folders, 1.5 * WEIGHT_OF_YES))
    weights = _minimise(_ranking_loss, sets, weights, ("sharpness", "rows"))
    weights = _minimise(partial(_list_loss, together=False), sets, weights, ("list_length",))
    weights = _minimise(partial(_list_loss, together=True), sets, weights, ("full_folder",))

    def accuracy(strengths: Strengths) -> float:
        gains = [folder_gains(each, weights, strengths) for each in sets]
        return float(np.mean([list(gain.values()) for gain in gains]))

    strengths = max(STRENGTHS, key=accuracy)

    def miscalibration(pair: tuple[float, float]) -> float:
        sharper = replace(weights, sharpness=pair[0])
        errors = [calibration_errors(each, sharper, (*strengths, pair[1])) for each in sets]
        return float(np.max(errors))

    sharpness, sharpen = min(SHARPNESSES, key=miscalibration)
    return replace(weights, sharpness=sharpness), (*strengths, sharpen)


def _logistic(
    tasks: Sequence[tuple[Iterable[Floats], Any, float]], weight_of_yes: float
) -> tuple[float, ...]:
    """Each task has its terms, the truth, and the weight of each of its answers."""
    inputs = np.vstack(
        [
            np.stack(
                [np.broadcast_to(term, shows.shape).ravel() for term in terms], axis=1, dtype=float
            )
            for terms, shows, _ in tasks
        ]
    )
    truth = np.concatenate([shows.ravel() for _, shows, _ in tasks])
    weights = np.concatenate([np.full(shows.size, weight) for _, shows, weight in tasks])
    centre = inputs.mean(axis=0)
    model = LogisticRegression(C=100, solver="newton-cholesky")
    model.fit(inputs - centre, truth, weights * np.where(truth, weight_of_yes, 1))
    slopes = model.coef_[0].round(3)
    return tuple(np.r_[slopes, model.intercept_ - slopes @ centre].round(3).tolist())


def _ranking_loss(each: PhotoSet, weights: ImageTextWeights) -> float:
    ranking = each.scores(weights).ranking
    return -float((ranking - log_sum_exp(ranking))[each.shows].mean())


def _list_loss(each: PhotoSet, weights: ImageTextWeights, together: bool) -> float:
    """Over the whole list and short ones. Folders hold different numbers of unlisted photos."""
    scores = each.scores(weights)
    total = 0.0
    for length in (2, 5, 10, len(each.names)):
        listed = np.linspace(0, len(each.names) - 1, length).astype(int)
        shows = each.shows[:, listed]
        truth = np.c_[shows, ~shows.any(axis=1)]
        inside = np.flatnonzero(shows.any(axis=1))
        outside = np.random.default_rng(0).permutation(np.flatnonzero(truth[:, -1]))
        counts = [0, len(inside) // 4, len(inside)] if together else [len(outside)]
        for count in counts:
            rows = np.r_[inside, outside[:count]]
            some = Scores(*(logits[rows][:, listed] for logits in scores))
            total -= np.hstack(class_logs(some, weights, together))[truth[rows]].mean()
    return float(total)


def _minimise(
    loss: Callable[[PhotoSet, ImageTextWeights], float],
    sets: Sequence[PhotoSet],
    weights: ImageTextWeights,
    names: Sequence[str],
) -> ImageTextWeights:
    def with_values(values: Floats) -> ImageTextWeights:
        return replace(weights, **dict(zip(names, values.tolist(), strict=True)))

    def total(values: Floats) -> float:
        return 100 * sum(loss(each, with_values(values)) for each in sets)

    start = [getattr(weights, name) for name in names]
    found = minimize(total, start, method="Nelder-Mead", options={"xatol": 0.01, "fatol": 0.01})
    return with_values(found.x.round(3))


def folder_gains(
    each: PhotoSet, weights: ImageTextWeights, strengths: Strengths
) -> dict[str, float]:
    """For each kind of folder, the points that labelling together gains over photo by photo."""
    ranking = each.scores(weights).ranking
    gains = defaultdict(list)
    for kind, rows in [("even", np.arange(len(ranking))), *each.folders()]:
        together = rank_together(ranking[rows], *strengths)
        gains[kind].append(each.top1(together, rows) - each.top1(ranking[rows], rows))
    return {kind: float(np.mean(values)) for kind, values in gains.items()}


def calibration_errors(
    each: PhotoSet, weights: ImageTextWeights, strengths: Strengths
) -> list[float]:
    """The mean gap between confidence and accuracy in ten bins: together, and photo by photo."""
    alone = each.scores(weights)
    ranking = rank_together(alone.ranking, *strengths)
    errors = []
    for scores in (Scores(ranking, present_together(alone.present, weights)), alone):
        logits, _ = class_logs(scores, weights, together=scores is not alone)
        confidences = np.exp(logits.max(axis=1))
        bins = np.minimum(confidences * BINS, BINS - 1).astype(int)
        gaps = np.bincount(bins, confidences - (logits.argmax(axis=1) == each.truth))
        errors.append(100 * float(np.abs(gaps).sum() / len(bins)))
    return errors


def figures(each: PhotoSet, weights: ImageTextWeights, strengths: Strengths) -> dict[str, float]:
    """Every figure of one set."""
    alone = each.scores(weights)
    errors = calibration_errors(each, weights, strengths)
    found = {
        "top-1": each.top1(rank_together(alone.ranking, *strengths)),
        "top-1, photo by photo": each.top1(alone.ranking),
        "top-1, without the rows": each.top1(each.scores(replace(weights, rows=0)).ranking),
        "calibration error, %": errors[0],
        "the same, photo by photo": errors[1],
    }
    found |= {
        f"gain: {kind}": gain for kind, gain in folder_gains(each, weights, strengths).items()
    }
    present = each.scores(weights, alone=True).present
    for how, logits in (("", present_together(present, weights)), (", alone", present)):
        is_sure = sigmoid(logits) >= SURE
        found[f"one name: right{how}"] = 100 * each.shows[is_sure].mean()
        found[f"one name: found{how}"] = 100 * is_sure[each.shows].mean()
    return found | _example_gains(each, weights)


def _example_gains(each: PhotoSet, weights: ImageTextWeights) -> dict[str, float]:
    """On the other photos, with one photo of every class, or of every second one, as examples."""
    labeller = replace(each.labeller, weights=weights, reporter=Reporter())
    firsts = each.shows.argmax(axis=0)
    rest = np.setdiff1d(np.arange(len(each.truth)), firsts)

    def take(rows: Integers) -> PhotoFeatures:
        return PhotoFeatures(*(np.asarray(part)[rows] for part in each.photos))

    def top1(rows: Integers) -> float:
        examples = Examples(take(rows), [{each.names[n]: True} for n in each.truth[rows]])
        labels = labeller.label(take(rest), each.classes, examples=examples if len(rows) else None)
        found = [each.names.index(ranked[0].id) for ranked in labels.ranked]
        return 100 * float(np.mean(found == each.truth[rest]))

    without = top1(firsts[:0])
    return {
        "gain: examples": top1(firsts) - without,
        "gain: half of them": top1(firsts[::2]) - without,
    }


def peer_cosines(runner: Runner, model: str, each: PhotoSet) -> Floats:
    """What a plain script gets for each photo and name."""
    prompts = [PHOTO.format(name.replace("_", " ")) for name in each.names]
    if model.startswith("open_clip:"):
        return _open_clip_cosines(model.removeprefix("open_clip:"), each, prompts)
    networks = choose_networks(
        runner, ClassifyOptions(image_text=model, backbone="none"), False, None
    )
    encode = load_labeller(runner, networks, [], None).encode
    photos, _ = networks.read(PhotoReader.of(runner, each.folder))
    assert encode and photos.image_text is not None
    return normalise_rows(photos.image_text) @ encode(prompts).T


def _open_clip_cosines(name: str, each: PhotoSet, prompts: list[str]) -> Floats:
    import open_clip
    import torch
    from PIL import Image

    network, prepare = open_clip.create_model_from_pretrained(f"hf-hub:{name}")
    tokens = open_clip.get_tokenizer(f"hf-hub:{name}")(prompts)
    images = torch.stack([prepare(Image.open(each.folder / image)) for image in each.images])
    with torch.inference_mode():
        rows = [network.eval().encode_image(batch, normalize=True) for batch in images.split(32)]
        return np.asarray(torch.cat(rows) @ network.encode_text(tokens, normalize=True).T)


def _pooled(sets: Sequence[PhotoSet], columns: Sequence[dict[str, float]]) -> dict[str, float]:
    """The figures of one name at a time, with every photo counting the same."""
    photos = np.array([len(each.truth) for each in sets])
    right = photos * [column["one name: found"] for column in columns]
    sure = right / [column["one name: right"] for column in columns]
    return {"right": right.sum() / sure.sum(), "found": right.sum() / photos.sum()}


def _print_row(title: str, values: Sequence[float]) -> None:
    print(
        f"{title[-44:]:44}", *(f"{value:10.1f}" for value in (*values, np.mean(values))), flush=True
    )


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--store")
    parser.add_argument("--peers", nargs="*", default=[DEFAULT_IMAGE_TEXT])
    parser.add_argument("--fit", action="store_true")
    arguments = parser.parse_args()
    runner = console_runner(MachineOptions(store=arguments.store, threads=arguments.threads))
    sets = [PhotoSet(runner, name) for name in SETS]
    tagged = PhotoSet(runner, TAGGED)
    other_tags = PhotoSet(runner, TAGGED, slice(TAGS, TAGS + TAGS_TO_FIT))

    columns = []
    for each in sets:
        settings: tuple[ImageTextWeights, Strengths] = (
            ImageTextWeights(),
            (BALANCE, FAVOUR, SHARPEN),
        )
        if arguments.fit:
            settings = fit([other for other in sets if other is not each], other_tags)
        columns.append(figures(each, *settings))
    print(" " * 44, *(f"{name:>10}" for name in (*SETS, "mean")))
    for title in columns[0]:
        _print_row(title, [column[title] for column in columns])
    print(
        "one name, over all photos:",
        *(f"{key} {value:.1f}" for key, value in _pooled(sets, columns).items()),
    )
    if arguments.fit:
        print(fit(sets, other_tags))
    present = tagged.scores(ImageTextWeights(), alone=True).present
    precision = average_precision_score(tagged.shows, present)
    print(f"{TAGGED}: mean average precision {100 * precision:.1f}")
    for model in arguments.peers:
        _print_row(model, [each.top1(peer_cosines(runner, model, each)) for each in sets])
        precision = average_precision_score(tagged.shows, peer_cosines(runner, model, tagged))
        print(f"{TAGGED}: its mean average precision {100 * precision:.1f}")


if __name__ == "__main__":
    main()
