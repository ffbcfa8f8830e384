"""The last layer of an ImageNet classifier, which has one row of weights for each class."""

from timm.data import ImageNetInfo, infer_imagenet_subset
from torch import nn

from zsl.errors import DatasetError
from zsl.features.backbone import full_name, load_model
from zsl.features.weights import ClassifierRows

EXAMPLE = "convnext_tiny.fb_in22k"


def load_classifier_rows(name: str) -> ClassifierRows:
    """Read the rows of a timm model, which is downloaded if it is not in the cache."""
    model = load_model(name)
    # timm tells ImageNet's class lists apart by their length.
    subset = infer_imagenet_subset({"num_classes": model.num_classes})
    if subset is None or model.pretrained_cfg.get("label_names"):
        raise DatasetError(
            f"{name} does not classify ImageNet's classes, so its rows have no WordNet ids; "
            f"one that does is {EXAMPLE}"
        )
    head = model.get_classifier()
    if not isinstance(head, nn.Linear | nn.Conv2d):
        raise DatasetError(
            f"the classifier of {name} is not a single linear layer, so it has no row for each "
            f"class; one that has is {EXAMPLE}"
        )
    weights = head.weight.detach().flatten(start_dim=1).float()
    biases = weights.new_zeros(len(weights)) if head.bias is None else head.bias.detach().float()
    ids = ImageNetInfo(subset).label_names()
    return ClassifierRows(full_name(model, name), ids, weights.numpy(), biases.numpy())
