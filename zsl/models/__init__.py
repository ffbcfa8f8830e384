"""Zero-shot models by name. torch and scipy load only when a model needs them."""

from zsl.models.attributes import Dap, Iap
from zsl.models.base import Model
from zsl.models.clswgan import Clswgan
from zsl.models.cmt import Cmt
from zsl.models.combinations import Conse, Sync
from zsl.models.cosine import Cosine
from zsl.models.gaussians import Gfzsl, Sszsl
from zsl.models.gmmm import Gmmm
from zsl.models.graph_networks import Adgpm, Gcnz
from zsl.models.psr import Psr
from zsl.models.ranking import Ale, Devise, Latem, Sje
from zsl.models.ridge import Eszsl, RidgeSemanticToVisual, RidgeVisualToSemantic, Sae
from zsl.models.se_gzsl import SeGzsl
from zsl.models.sse import Sse
from zsl.models.triplet import MultiPrototype, Triplet, TripletTheta, TripletThetaPhi
from zsl.models.whitened_kernel import WhitenedKernelRidge

MODELS: dict[str, type[Model]] = {
    "ridge-s2v": RidgeSemanticToVisual,
    "ridge-v2s": RidgeVisualToSemantic,
    "eszsl": Eszsl,
    "devise": Devise,
    "sync": Sync,
    "conse": Conse,
    "multi-prototype": MultiPrototype,
    "ale": Ale,
    "sje": Sje,
    "sae": Sae,
    "latem": Latem,
    "cmt": Cmt,
    "sse": Sse,
    "dap": Dap,
    "iap": Iap,
    "gfzsl": Gfzsl,
    "sszsl": Sszsl,
    "f-clswgan": Clswgan,
    "se-gzsl": SeGzsl,
    "gmmm": Gmmm,
    "psr": Psr,
    "gcnz": Gcnz,
    "adgpm": Adgpm,
    "triplet": Triplet,
    "triplet-theta": TripletTheta,
    "triplet-theta-phi": TripletThetaPhi,
    "cosine": Cosine,
    "best": WhitenedKernelRidge,
}


def model_settings(name: str) -> dict[str, str | int]:
    """Describe a model for a fingerprint."""
    return {"model": name, "model_revision": MODELS[name].REVISION}
