"""Labelling photos from class names alone, with no classifier fitted and no labelled photo."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from embeddings.recipes.class_vectors import ClassVectors
from embeddings.recipes.recipe import Recipe
from pipeline.classes.class_list import ClassEntry
from pipeline.classes.descriptions import class_text
from pipeline.classes.wordnet import WordNet
from pipeline.engine.stage import Reporter
from pipeline.errors import InputError
from pipeline.labelling.labels import Labels, best_labels
from pipeline.labelling.matching import Match, RowMatcher, match_note, report_matches
from pipeline.prototypes.lookup import VectorSource, lexicon_for
from zsl.arrays import Floats
from zsl.errors import quote_first_few
from zsl.from_names import scoring
from zsl.from_names.head import Head, gather_evidence, softmax

MAX_CLASSES = 5000
MAX_IMAGES = 200_000
MAX_SCORES = 50_000_000  # images times classes
UNKNOWN = "names that neither WordNet nor the vectors know"
WITHOUT_VECTOR = "names that WordNet knows, but that the vectors and the backbone's classes lack"
RECIPE = Recipe(("name",))


@dataclass(frozen=True)
class NameLabeller:
    """Labels by a backbone's rows for the classes that it has, and by predicted rows for others."""

    head: Head
    row_ids: Sequence[str]  # the WordNet id of each row
    vectors: VectorSource  # those that the head learned from
    wordnet: WordNet
    reporter: Reporter = field(default_factory=Reporter)

    def label(
        self,
        features: Floats,
        classes: Sequence[ClassEntry],
        *,
        top: int = 5,
        together: bool = False,
        examples: tuple[Floats, Sequence[str | None]] | None = None,
    ) -> Labels:
        """Label the backbone's features. `examples` are other features, with their class ids."""
        prototypes = name_prototypes(classes, self.vectors)
        matches = RowMatcher(self.wordnet, self.row_ids).match(classes, self.head, features)
        usable = _usable(classes, matches, prototypes, self.reporter)
        classes = [classes[number] for number in usable]
        matches = [matches[number] for number in usable]

        weights = scoring.Weights()
        class_rows = [each.rows for each in matches]
        logits = np.empty((len(features), len(classes) + 1), np.float32)
        for block, out in zip(scoring.blocks(features), scoring.blocks(logits), strict=True):
            evidence = gather_evidence(self.head, block, class_rows, prototypes[usable])
            out[:] = scoring.class_logits(evidence, weights)
        with_examples: set[str] = set()
        if examples:
            number_of = {entry.id: number for number, entry in enumerate(classes)}
            numbers = np.array([number_of.get(class_id or "", -1) for class_id in examples[1]])
            labelled, numbers = examples[0][numbers >= 0], numbers[numbers >= 0]
            cosines = scoring.example_cosines(features, labelled, numbers, len(classes))
            logits = scoring.with_examples(logits, cosines, weights)
            with_examples = {classes[number].id for number in numbers.tolist()}
        report_matches(classes, matches, with_examples, self.reporter)
        if together:
            logits = scoring.score_together(logits, scoring.find_neighbours(features), weights)

        ranked = []
        for scores in logits:
            (chances,) = softmax(scores[None])
            # The last column is "none of these", which only takes away from the confidences.
            ranked.append(best_labels(classes, scores[:-1], chances[:-1], top))
        notes = {
            entry.id: match_note(match, entry.id in with_examples)
            for entry, match in zip(classes, matches, strict=True)
        }
        return Labels([str(row) for row in range(len(features))], ranked, classes, notes, top)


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
