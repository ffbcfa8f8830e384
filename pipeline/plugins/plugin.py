"""A user's class or instance: making copies of it, and calling it so that a failure names it."""

import copy
import hashlib
import inspect
import pickle
import random
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from zsl.arrays import Floats
from zsl.errors import ModelError


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed Python's, numpy's and, if it is loaded, torch's. Afterwards they are as they were."""
    with ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        random.seed(seed)
        restore.callback(np.random.set_state, np.random.get_state())
        np.random.seed(seed)
        torch = sys.modules.get("torch")
        if torch:
            restore.enter_context(torch.random.fork_rng())
            torch.manual_seed(seed)
        yield


@dataclass(frozen=True)
class Plugin:
    """A model or a recipe, as it was when the user named it."""

    kind: str
    name: str
    target: Any  # a class, or an instance

    @property
    def cls(self) -> Any:
        return self.target if isinstance(self.target, type) else type(self.target)

    @property
    def grid(self) -> dict[str, list[Any]]:
        """The values to try for each setting. An instance's own value is the only one tried."""
        own = {} if isinstance(self.target, type) else vars(self.target)
        grid = {}
        for name, values in getattr(self.target, "GRID", {}).items():
            grid[name] = [own[name]] if name in own and self._is_set(name) else list(values)
        return grid

    def grid_points(self) -> list[dict[str, Any]]:
        """Every combination of the grid's values."""
        grid = self.grid
        return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]

    def instance(self, settings: Mapping[str, Any]) -> Any:
        """A new instance with these attributes. A constructor gets those that it takes."""
        parameters = named_parameters(self.cls)
        in_grid = {name: value for name, value in settings.items() if name in self.grid}
        arguments = {name: value for name, value in settings.items() if name in parameters}
        if self.target is self.cls:
            instance = self.cls(**(in_grid | arguments if _takes_any(self.cls) else arguments))
        elif in_grid.keys().isdisjoint(parameters):
            instance = copy.deepcopy(self.target)
            arguments = {}
        else:  # made again, since its constructor may derive other attributes from a setting
            own = copy.deepcopy(vars(self.target))
            instance = self.cls(**({name: own[name] for name in parameters} | arguments))
            vars(instance).update(own | vars(instance))
        vars(instance).update({key: settings[key] for key in settings.keys() - arguments.keys()})
        return instance

    @contextmanager
    def running(self, method: str, settings: Mapping[str, Any]) -> Iterator[None]:
        """Run the user's code. What it prints goes to stderr, since stdout is for results."""
        try:
            with redirect_stdout(sys.stderr):
                yield
        except (Exception, SystemExit) as error:
            raise self.failure(f"{method} raised {describe(error)}", settings) from error

    def matrix(
        self, result: Any, rows: int, columns: int | None, method: str, settings: Mapping[str, Any]
    ) -> Floats:
        """What a method returned, which must be finite numbers of this shape."""
        if hasattr(result, "detach"):  # a torch tensor
            result = result.detach().cpu()
        if result is None:
            raise self.failure(f"{method} returned nothing", settings)
        try:
            matrix = np.asarray(result).astype(np.float64, casting="same_kind")
        except (TypeError, ValueError):
            problem = f"{method} returned a {type(result).__name__} that is no array of numbers"
            raise self.failure(problem, settings) from None
        has_rows = matrix.ndim == 2 and len(matrix) == rows and matrix.size > 0
        if not has_rows or columns not in (None, matrix.shape[1]):
            expected = f"({rows}, {columns or 'any width'})"
            problem = f"{method} returned the shape {matrix.shape}, and should return {expected}"
            raise self.failure(problem, settings)
        if not np.isfinite(matrix).all():
            raise self.failure(f"{method} returned NaN or infinity", settings)
        return matrix

    def failure(self, problem: str, settings: Mapping[str, Any]) -> ModelError:
        """The error for a problem that it had with these settings."""
        listed = ", ".join(f"{key}={value}" for key, value in as_json(settings).items())
        with_settings = f" with {listed}" if listed else ""
        return ModelError(f"the {self.kind} {self.name} failed{with_settings}: {problem}")

    def _is_set(self, name: str) -> bool:
        """Whether the user gave an instance this value, and not its constructor."""
        parameter = named_parameters(self.cls).get(name)
        if parameter is None:
            return _takes_any(self.cls)
        return repr(vars(self.target)[name]) != repr(parameter.default)


def named_parameters(cls: type) -> dict[str, inspect.Parameter]:
    """The parameters of a class's constructor, apart from *args and **kwargs."""
    parameters = inspect.signature(cls).parameters
    starred = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    return {name: each for name, each in parameters.items() if each.kind not in starred}


def _takes_any(cls: type) -> bool:
    parameters = inspect.signature(cls).parameters.values()
    return any(each.kind == inspect.Parameter.VAR_KEYWORD for each in parameters)


def describe(error: BaseException) -> str:
    """An exception on one line, with the place in the user's code that it came from."""
    text = " ".join(f"{type(error).__name__}: {error}".split()).removesuffix(":")
    frames = []
    for frame in traceback.extract_tb(error.__traceback__):
        path = Path(frame.filename)
        is_machinery = "importlib" in frame.filename or path.name == "contextlib.py"
        if not is_machinery and path.parent != Path(__file__).parent:
            frames.append(frame)
    if not frames:
        return text
    own = [frame for frame in frames if frame.filename == frames[0].filename]
    return f"{text} ({Path(own[-1].filename).name}, line {own[-1].lineno})"


def as_json(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Settings as JSON can hold them: any that is no number or text becomes its description."""
    described = {}
    for name, value in settings.items():
        if isinstance(value, np.generic):
            value = value.item()
        if value is not None and not isinstance(value, bool | int | float | str):
            value = getattr(value, "__name__", repr(value))
        described[name] = value
    return described


def value_checksum(value: object) -> str:
    """A checksum of one of a plug-in's attributes. One without bytes counts only by its type."""
    try:
        content = pickle.dumps(value)  # only hashed, never loaded
    except Exception:
        content = type(value).__qualname__.encode()
    return hashlib.sha256(content).hexdigest()
