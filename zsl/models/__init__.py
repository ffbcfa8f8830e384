"""Zero-shot models by name. torch and scipy load only when a model needs them."""

from zsl.models.base import Model
from zsl.models.conse import Conse
from zsl.models.devise import Devise
from zsl.models.eszsl import Eszsl
from zsl.models.multi_prototype import MultiPrototype
from zsl.models.ridge import RidgeSemanticToVisual, RidgeVisualToSemantic
from zsl.models.sync import Sync

MODELS: dict[str, type[Model]] = {
    "ridge-s2v": RidgeSemanticToVisual,
    "ridge-v2s": RidgeVisualToSemantic,
    "eszsl": Eszsl,
    "devise": Devise,
    "sync": Sync,
    "conse": Conse,
    "multi-prototype": MultiPrototype,
}
