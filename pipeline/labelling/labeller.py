"""Labelling photos from class names alone, with no classifier fitted and no labelled photo."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from embeddings.recipes.class_vectors import ClassVectors
from embeddings.recipes.image_text import spoken
from embeddings.recipes.recipe import Recipe
from pipeline.classes.class_list import ClassEntry
from pipeline.classes.descriptions import class_text
from pipeline.classes.senses import rank_senses
from pipeline.classes.wordnet import WordNet
from pipeline.engine.stage import Reporter
from pipeline.errors import InputError
from pipeline.labelling.labels import Labels, best_labels
from pipeline.labelling.matching import (
    Match,
    RowMatcher,
    match_note,
    plain_senses,
    report_doubts,
    report_matches,
)
from pipeline.labelling.prompts import (
    PHOTO,
    EncodeTexts,
    class_prompts,
    everyday_prompts,
    mean_prompts,
    parent_name,
)
from pipeline.prototypes.lookup import VectorSource, lexicon_for
from zsl.arrays import Floats
from zsl.errors import quote_first_few
from zsl.from_names import scoring
from zsl.from_names.examples import joined_features, learn_from_examples
from zsl.from_names.folder import any_class_logits, present_together, rank_together
from zsl.from_names.head import Head, LastLayer, gather_evidence
from zsl.from_names.image_text import (
    ImageTextEvidence,
    ImageTextWeights,
    Scores,
    image_text_scores,
    log_sum_exp,
    sigmoid,
)

MAX_CLASSES = 5000
MAX_IMAGES = 200_000
MAX_SCORES = 50_000_000  # images times classes
UNKNOWN = "names that neither WordNet nor the vectors know"
WITHOUT_VECTOR = "names that WordNet knows, but that the vectors and the backbone's classes lack"
NO_LIST_PRIOR = ImageTextWeights(list_length=0, full_folder=0)
OTHER = "other"
OTHER_NOTE = "none of the other classes"
RECIPE = Recipe(("name",))


class PhotoFeatures(NamedTuple):
    """A row for each photo, from each network that the labeller has."""

    image_text: Floats | None = None
    backbone: Floats | None = None

    def joined(self) -> Floats:
        """Both, for comparing photos with each other."""
        return joined_features([part for part in self if part is not None])


class Examples(NamedTuple):
    """Labelled photos, each with a yes or a no for some class ids."""

    features: PhotoFeatures
    answers: Sequence[Mapping[str, bool]]


@dataclass(frozen=True)
class Labeller:
    """Labels features against any class list. It needs `encode`, or else `layer` and `vectors`.

    `encode` is the text side of an image-text model. `layer` adds a backbone's rows, for the
    classes that it has. Without `encode`, it is a `Head` that predicts the others from `vectors`.
    """

    wordnet: WordNet
    encode: EncodeTexts | None = None
    everyday: Floats | None = None  # what `encode` gives for `everyday_prompts`, if it is known
    layer: LastLayer | None = None
    row_ids: Sequence[str] = ()  # the WordNet id of each row
    vectors: VectorSource | None = None
    is_calibrated: bool = True  # whether the weights were fitted for this image-text model
    weights: ImageTextWeights = field(default_factory=ImageTextWeights)
    reporter: Reporter = field(default_factory=Reporter)

    def label(
        self,
        photos: PhotoFeatures,
        classes: Sequence[ClassEntry],
        *,
        top: int = 5,
        together: bool = True,
        multi: bool = False,
        examples: Examples | None = None,
    ) -> Labels:
        """Label each photo. Only with `together` can its labels depend on the other photos."""
        other = [entry for entry in classes if entry.synonyms[0].casefold() == OTHER][:1]
        classes = [entry for entry in classes if entry not in other]
        if not classes:
            raise InputError(f"the list needs a class besides {OTHER!r}")
        if (other or multi) and not self.is_calibrated:
            raise InputError(f"`multi` and the name {OTHER!r} need the default `image_text` model")
        classes, matches = self.match(classes, photos, together, multi)
        scores = self._scores(photos, classes, matches, multi)
        taught: set[str] = set()
        if examples:
            said = np.array([[own.get(each.id) for each in classes] for own in examples.answers])
            shows = said.astype(bool)
            lacks = ~shows & (np.isin(said, [False]) if multi else True)
            before = self._scores(examples.features, classes, matches, multi)
            scores = learn_from_examples(
                scores, photos.joined(), before, examples.features.joined(), shows, lacks
            )
            taught = {classes[column].id for column in np.flatnonzero(shows.any(axis=0))}
        if together:
            present = scores.present
            if self.encode and not multi:
                present = present_together(present, self.weights)
            scores = Scores(rank_together(scores.ranking), present)

        notes = self._report(classes, matches, taught) | {each.id: OTHER_NOTE for each in other}
        if multi:
            logits = scores.present
            none = -logits.max(axis=1, keepdims=True)
        else:
            weights = self.weights if self.encode else NO_LIST_PRIOR
            logits, none = class_logs(scores, weights, together)
        if other:
            logits = np.hstack([logits, none])
        classes = [*classes, *other]
        ranked = []
        for row in logits:
            chances = sigmoid(row) if multi else np.exp(row)
            count = max(top, int((row > 0).sum())) if multi else top
            ranked.append(best_labels(classes, row, chances if self.is_calibrated else None, count))
        names = [str(row) for row in range(len(ranked))]
        return Labels(names, ranked, classes, notes, top, multi=multi)

    def match(
        self, classes: list[ClassEntry], photos: PhotoFeatures, together: bool, multi: bool
    ) -> tuple[list[ClassEntry], list[Match]]:
        """The classes that can be scored, with their senses and rows."""
        matcher = RowMatcher(self.wordnet, self.row_ids)
        # With several labels, no name may take a sense or a row from another.
        groups = [[entry] for entry in classes] if multi else [classes]
        matches = []
        for group in groups:
            if self.encode:
                senses = plain_senses(group, self.wordnet)
            else:
                senses = rank_senses(group, self.wordnet)
            if together and not self.encode and self.layer and photos.backbone is not None:
                senses = matcher.weighed_by_photos(senses, self.layer, photos.backbone)
            matches += matcher.match(group, senses)
        if self.encode:
            return classes, matches
        assert self.vectors
        usable = _usable(classes, matches, name_prototypes(classes, self.vectors), self.reporter)
        return [classes[number] for number in usable], [matches[number] for number in usable]

    def _scores(
        self,
        photos: PhotoFeatures,
        classes: Sequence[ClassEntry],
        matches: Sequence[Match],
        multi: bool,
    ) -> Scores:
        if self.encode:
            return image_text_scores(self.evidence(photos, classes, matches), self.weights, multi)
        assert isinstance(self.layer, Head) and self.vectors and photos.backbone is not None
        prototypes = name_prototypes(classes, self.vectors)
        rows = [match.rows for match in matches]
        parts = []
        for block in scoring.blocks(photos.backbone):
            evidence = gather_evidence(self.layer, block, rows, prototypes)
            parts.append(scoring.class_logits(evidence, scoring.Weights()))
        logits = np.concatenate(parts)
        return Scores(logits[:, :-1], logits[:, :-1] - logits[:, -1:])

    def evidence(
        self, photos: PhotoFeatures, classes: Sequence[ClassEntry], matches: Sequence[Match]
    ) -> ImageTextEvidence:
        """What the image-text model and the rows say of each photo and class."""
        assert self.encode and photos.image_text is not None
        listed = {entry.id: entry for entry in classes}
        prompts = []
        broader = []
        for entry, match in zip(classes, matches, strict=True):
            parent = parent_name(entry, match.senses, listed, self.wordnet)
            prompts.append(class_prompts(entry, parent))
            broader.append(PHOTO.format(spoken(parent or match.ending or "thing")))
        own_rows = np.zeros((len(photos.image_text), len(classes)), np.float32)
        if self.layer and photos.backbone is not None:
            groups = [match.rows.own for match in matches]
            shares = [match.rows.shares for match in matches]
            own_rows = self.layer.probability_of(photos.backbone, groups, shares)
        return ImageTextEvidence(
            photos.image_text,
            mean_prompts(prompts, self.encode),
            self.encode(broader),
            self.encode(everyday_prompts()) if self.everyday is None else self.everyday,
            own_rows,
            row_counts=np.array([len(match.rows.own) for match in matches]),
        )

    def _report(
        self, classes: Sequence[ClassEntry], matches: Sequence[Match], taught: set[str]
    ) -> dict[str, str]:
        """Say how the names were understood, and return a note on each class."""
        if not self.encode:
            report_matches(classes, matches, taught, self.reporter)
        elif self.layer:
            matched = sum(match.is_matched for match in matches)
            self.reporter.info(
                f"names that the backbone knows too: {matched:,} of {len(classes):,}"
            )
        report_doubts(classes, matches, self.reporter)
        return {
            entry.id: match_note(match, entry.id in taught, is_predicted=not self.encode)
            for entry, match in zip(classes, matches, strict=True)
        }


def class_logs(scores: Scores, weights: ImageTextWeights, together: bool) -> tuple[Floats, Floats]:
    """The log-probability of each class, and of none of them."""
    any_class = any_class_logits(scores.present, weights, together)
    listed = scores.ranking - log_sum_exp(scores.ranking) - np.logaddexp(0, -any_class)
    return listed, -np.logaddexp(0, any_class)


def name_prototypes(classes: Sequence[ClassEntry], vectors: VectorSource) -> Floats:
    """The classes' prototypes, made by the same recipe as those of the rows."""
    texts = [class_text(each.synonyms) for each in classes]
    return RECIPE.transform(ClassVectors(lexicon_for(texts, vectors), texts))


def check_size(images: int, classes: int, source: object) -> None:
    """Refuse more images and classes than fit in memory."""
    if classes > MAX_CLASSES:
        raise InputError(f"without `model`, a list holds at most {MAX_CLASSES:,} classes")
    most = min(MAX_IMAGES, MAX_SCORES // classes)
    if images > most:
        raise InputError(
            f"with {classes:,} classes, at most {most:,} images are labelled at once; "
            f"split {source}"
        )


def _usable(
    classes: Sequence[ClassEntry], matches: list[Match], prototypes: Floats, reporter: Reporter
) -> list[int]:
    """The numbers of the classes that have a row or a prototype."""
    usable = []
    left_out: defaultdict[str, list[str]] = defaultdict(list)  # by cause
    for number, entry in enumerate(classes):
        if matches[number].is_matched or prototypes[number].any():
            usable.append(number)
        else:
            left_out[WITHOUT_VECTOR if matches[number].senses else UNKNOWN].append(entry.label)
    if not usable:
        causes = [f"{cause}: {quote_first_few(names)}" for cause, names in left_out.items()]
        raise InputError(f"the list holds only {'; and '.join(causes)}")
    for cause, names in left_out.items():
        reporter.warn(f"{cause}, left out ({len(names):,}): {quote_first_few(names)}")
    return usable
