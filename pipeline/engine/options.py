"""The base of all options.

Each stage declares its options as a subclass of `Options`. A field is at once a config key and,
with dashes for underscores, a flag. Its description is the help for both.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ByteSize,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
)

from pipeline.engine.stage import Resources
from pipeline.errors import InputError, one_of
from zsl.devices import DEVICE

MIN_MEMORY = 256 * 10**6
PRESETS = ("default", "thesis")


@dataclass(frozen=True)
class Flag:
    """Annotates a field whose flag is not simply the field's name and type."""

    names: tuple[str, ...]
    takes: Any = None  # the type that the command line passes, where it is not the field's
    metavar: str | None = None


def choice(options: Iterable[str], what: str) -> AfterValidator:
    """Annotates a field that takes one of some names, in any letter case."""
    return AfterValidator(partial(one_of, options=options, what=what))


def _device_name(name: str) -> str:
    if not DEVICE.fullmatch(name.lower()):
        raise ValueError("choose from auto, cpu, cuda, cuda:N, mps")
    return name.lower()


Device = Annotated[
    str,
    AfterValidator(_device_name),
    Field(description="cpu, cuda, cuda:N or mps; auto takes the best one."),
]
Seed = Annotated[int, Field(ge=0, lt=2**31)]


class Options(BaseModel):
    """Checked, unchangeable settings."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def flag_names(cls, field: str) -> tuple[str, ...]:
        """How the command line spells a field."""
        for annotation in cls.model_fields[field].metadata:
            if isinstance(annotation, Flag):
                return annotation.names
        return ("--" + field.replace("_", "-"),)

    @classmethod
    def from_flags(cls, **flags: Any) -> Self:
        """Check the values of flags, where None means that a flag was not given."""
        given = {name: value for name, value in flags.items() if value is not None}
        try:
            return cls(**given)
        except ValidationError as failure:
            error = failure.errors()[0]
            problem = error["msg"].removeprefix("Value error, ")
            raise InputError(f"`{error['loc'][0]}`: {problem}") from None

    def only(self, options: type["Options"]) -> dict[str, Any]:
        """The values of one base class's fields."""
        return self.model_dump(include=set(options.model_fields))


class PresetOptions(Options):
    """Whose defaults to use: tagvec's or the thesis's."""

    preset: Annotated[str, choice(PRESETS, "preset")] = Field(
        default="default", description="'thesis' keeps the thesis's settings."
    )

    @property
    def is_thesis(self) -> bool:
        return self.preset == "thesis"


class MachineOptions(Options):
    """Where stages are kept, and what they may use. No result depends on these."""

    store: str | None = Field(
        default=None,
        description="Folder or s3:// URL for finished stages "
        "[default: $TAGVEC_STORE, or ./tagvec-store].",
    )
    threads: int | None = Field(
        default=None, ge=1, le=1024, description="Cores to use [default: all cores]."
    )
    memory: Annotated[ByteSize, Flag(("--memory",), takes=str)] = Field(
        default=ByteSize(2 * 10**9),
        description="Memory to plan for, beside a model; the rest spills to disk [default: 2GB].",
    )

    @field_validator("memory", mode="wrap")
    @classmethod
    def _enough(cls, given: Any, parse: ValidatorFunctionWrapHandler) -> ByteSize:
        with suppress(ValidationError):
            memory = parse(given)
            if memory >= MIN_MEMORY:
                return memory
        raise ValueError("give at least 256MB, with its unit, as in 4GB")

    def resources(self) -> Resources:
        """The threads and memory that stages get."""
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return Resources(self.threads or cores or 1, int(self.memory))
