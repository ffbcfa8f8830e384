"""The vectors that a training starts from, and what their manifest says of their own training."""

from dataclasses import dataclass
from typing import Any

from embeddings.trainers import BLEND, TRAINERS
from pipeline.release.spaces import TRAINED_ON, TRAINED_WITH
from pipeline.store.artifact import Artifact
from pipeline.store.manifest import Manifest

LATEST = "latest"
UNKNOWN_LICENSE = "unknown"


@dataclass(frozen=True)
class Start:
    """Vectors to start from, and how a release's card names them."""

    vectors: Artifact
    name: str  # never a whole path, since it is published
    checksum: str  # of the file or folder that the user named
    license: str
    origin: Manifest  # that of `vectors`, or of the vectors that their file was exported from

    @property
    def trained_with(self) -> dict[str, Any]:
        """The settings of their training; none if tagvec did not train them."""
        # A release's vectors were rotated after their training, which they keep as facts.
        settings = self.origin.facts.get(TRAINED_WITH, self.origin.settings)
        return dict(settings) if "model" in settings else {}

    @property
    def trained_on(self) -> str | None:
        """The checksum of the pairs that they were trained on."""
        return self.origin.facts.get(TRAINED_ON, self.origin.inputs).get("pairs")

    @property
    def counts(self) -> dict[str, Any]:
        """The facts and settings of those pairs."""
        return dict(self.origin.facts.get("counts", {}))

    @property
    def default_model(self) -> str:
        """Their own model if a native trainer made them, and otherwise the blend."""
        settings = self.trained_with
        if settings.get("engine") == "native" and settings["model"] in TRAINERS:
            return str(settings["model"])
        return BLEND

    def inputs(self) -> dict[str, str]:
        """What a training rests on through them, which `forget` follows."""
        inputs = {"start": self.vectors.checksum}
        if self.origin.checksum != self.vectors.checksum:
            inputs["start's origin"] = self.origin.checksum
        return inputs

    def facts(self) -> dict[str, dict[str, str]]:
        """They themselves, and the outside vectors at the root of their chain, if there are any."""
        described = {"name": self.name, "checksum": self.checksum, "license": self.license}
        if not self.trained_with:
            return {"start": described, "first start": described}
        if "first start" in self.origin.facts:
            return {"start": described, "first start": self.origin.facts["first start"]}
        return {"start": described}
