"""What a user's own model or recipe must provide. `tagvec` exports these classes."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from numpy.typing import ArrayLike, NDArray


class _WithSettings:
    GRID: ClassVar[Mapping[str, Sequence[Any]]] = {}

    def __init__(self, **settings: Any) -> None:
        for name in settings:
            if name not in self.GRID and not hasattr(self, name):
                raise ValueError(
                    f"{type(self).__name__} has no setting {name!r} in its GRID or its class"
                )
        vars(self).update(settings)

    if TYPE_CHECKING:
        # Tells a type checker that the names in `GRID` are attributes.
        def __getattr__(self, name: str) -> Any: ...


class ModelPlugin(_WithSettings, ABC):
    """A zero-shot model of your own. Write `fit` and `scores`.

    Each name in `GRID` is a setting, whose value is chosen on validation classes. The settings,
    `seed` and `device` are attributes by the time `fit` is called.
    """

    STOCHASTIC: ClassVar[bool] = True  # False saves fitting the model again with each seed

    seed: int = 0
    device: str = "auto"

    @abstractmethod
    def fit(self, features: NDArray[Any], labels: NDArray[Any], prototypes: NDArray[Any]) -> object:
        """Learn from seen classes. Image i has `features[i]`, and `prototypes[labels[i]]`."""

    @abstractmethod
    def scores(self, features: NDArray[Any], prototypes: NDArray[Any]) -> ArrayLike:
        """A row for each image and a column for each prototype; higher is better."""


class Classes(Protocol):
    """What a recipe is told about some classes. Each member has an entry for each class."""

    def __len__(self) -> int: ...

    @property
    def names(self) -> list[tuple[str, ...]]:
        """Each class's synonyms."""

    @property
    def definitions(self) -> list[str]:
        """Each class's definition, which is empty if it has none."""

    @property
    def name_vectors(self) -> NDArray[Any]:
        """The prototypes of the recipe `name`."""

    @property
    def definition_vectors(self) -> NDArray[Any]:
        """The prototypes of the recipe `definition`."""

    @property
    def parents(self) -> "Classes":
        """Each class's parent. A class without one gets no names, and vectors of zeros."""

    def embed(self, texts: Sequence[str]) -> NDArray[Any]:
        """A vector for each of any texts, or zeros if none of its words is known."""


class RecipePlugin(_WithSettings, ABC):
    """A way of your own to make prototypes. Write `transform`.

    Each name in `GRID` is a setting. Its value is chosen on validation classes if there are
    images, and is the first in its list if not.
    """

    DEFINITIONS: ClassVar[bool] = False  # whether to look up the classes' definitions
    ANCESTORS: ClassVar[int] = 0  # how many generations of parents to look up

    @abstractmethod
    def transform(self, classes: Classes) -> ArrayLike:
        """A row for each class. A row of zeros means that nothing is known of the class."""
