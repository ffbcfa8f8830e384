"""Figures quoted from Le Cacheux's thesis, and the protocols that they belong beside."""

from typing import Any, NamedTuple

from pipeline.classes import imagenet500


class Quoted(NamedTuple):
    """A top-1 accuracy from the thesis, and where it stands there."""

    top1: float
    source: str


# Xian et al.'s proposed splits, as numbers of attributes, seen classes, unseen classes and images.
PROPOSED_SPLITS = [(312, 150, 50, 2967), (102, 645, 72, 1440), (85, 40, 10, 7913)]  # CUB, SUN, AwA2
IMAGENET_500 = (1000, 500, imagenet500.TEST_IMAGES)  # seen classes, unseen classes and test images
TABLE_2_1 = {  # by model, top-1 on each of PROPOSED_SPLITS
    "ridge-v2s": (41.8, 46.7, 49.7),
    "ridge-s2v": (53.5, 61.5, 68.9),
    "eszsl": (53.9, 54.5, 58.6),
    "sae": (33.3, 40.3, 54.1),
    "devise": (52.0, 56.5, 59.7),
    "sje": (53.9, 53.9, 61.9),
    "ale": (54.9, 58.1, 62.5),
    "sync": (55.6, 56.3, 46.6),
    "gfzsl": (49.3, 60.6, 63.8),
    "triplet-theta": (61.4, 62.2, 67.9),
    "triplet-theta-phi": (63.8, 63.5, 61.5),
    "triplet": (63.8, 63.5, 67.9),
}
TRAINERS = ("word2vec", "glove", "fasttext")
TABLE_3_1 = {  # by model, top-1 with each of TRAINERS, from the column fl_cust
    "conse": (13.5, 11.9, 14.5),
    "ridge-v2s": (12.6, 9.2, 14.2),
    "ridge-s2v": (17.1, 11.4, 17.2),
    "eszsl": (15.3, 12.0, 15.8),
    "devise": (13.3, 3.4, 13.8),
    "sync": (16.3, 13.3, 16.5),
}


def published_figure(scores: dict[str, Any]) -> Quoted | None:
    """Return the thesis's figure for one row of a run's `scores`, if it has the same protocol."""
    if scores.get("proxy") or "fitted_on" in scores:
        return None
    left_out = len(scores["seen_without_images"]) + len(scores["seen_without_prototype"])
    sizes = (scores["seen_classes"] + left_out, scores["unseen_classes"], scores["test_images"])
    model = scores["model"]
    embedding = scores["embedding"]

    split = (scores["attributes"], *sizes)
    if split in PROPOSED_SPLITS and model in TABLE_2_1:
        source = "Table 2.1, with the same split and attributes, on ResNet-101 features"
        return Quoted(TABLE_2_1[model][PROPOSED_SPLITS.index(split)], source)

    if sizes != IMAGENET_500 or "off_protocol" in scores:
        return None
    is_protocol = imagenet500.has_protocols_classes(scores)
    if is_protocol and scores["recipe"] == "name" and embedding in TRAINERS and model in TABLE_3_1:
        source = "Table 3.1, from its own Flickr corpus (fl_cust), on ResNet features"
        return Quoted(TABLE_3_1[model][TRAINERS.index(embedding)], source)
    return None
