"""The baseline of an image-text model, whose features and prototypes already share a space."""

from dataclasses import dataclass
from typing import ClassVar, Self

from zsl.arrays import normalise_rows
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.errors import DatasetError
from zsl.models.base import Model, ParamGrid, Scorer


@dataclass(kw_only=True)
class Cosine(Model):
    """Scores by cosine, and learns nothing from the seen classes."""

    GRID: ClassVar[ParamGrid] = {}
    SHARED_SPACE_ONLY = True

    def fit(self, samples: Samples, prototypes: Prototypes) -> Self:
        if samples.dim != prototypes.vectors.shape[1]:
            raise DatasetError(
                "cosine needs the features and the prototypes of one image-text model, but these "
                f"have {samples.dim} and {prototypes.vectors.shape[1]} dimensions"
            )
        return self

    def scorer(self, prototypes: Prototypes) -> Scorer:
        units = normalise_rows(prototypes.vectors)
        return lambda features: features @ units.T
