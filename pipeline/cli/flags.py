"""Turning option classes into flags, so that a stage's options are declared only once."""

import functools
import inspect
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic.fields import FieldInfo
from typer import Option

from pipeline.engine.options import Flag, Options


class Only:
    """Annotates an options parameter of which a command offers only some fields."""

    def __init__(self, *fields: str) -> None:
        self.fields = fields


def with_option_flags(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer should see it: each options parameter is one flag for each field."""
    parameters = []
    groups = {}
    for name, parameter in inspect.signature(command).parameters.items():
        group = _options_of(parameter.annotation)
        if group:
            groups[name] = group
            options, fields = group
            parameters += [_flag(options, field) for field in fields]
        else:
            parameters.append(parameter.replace(kind=parameter.KEYWORD_ONLY))

    @functools.wraps(command)
    def parse_and_call(**values: Any) -> None:
        parsed = {}
        for name, (options, fields) in groups.items():
            parsed[name] = options.from_flags(**{field: values.pop(field) for field in fields})
        command(**values, **parsed)

    parse_and_call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    parse_and_call.__annotations__ = {each.name: each.annotation for each in parameters}
    return parse_and_call


def _options_of(annotation: Any) -> tuple[type[Options], tuple[str, ...]] | None:
    """The options class and the fields that a parameter stands for, if it stands for any."""
    if get_origin(annotation) is Annotated:
        options, marker = get_args(annotation)[:2]
        return (options, marker.fields) if isinstance(marker, Only) else None
    if inspect.isclass(annotation) and issubclass(annotation, Options):
        return annotation, tuple(annotation.model_fields)
    return None


def _flag(options: type[Options], name: str) -> inspect.Parameter:
    """Its value is None unless the flag is given, which leaves the default to the field."""
    field = options.model_fields[name]
    names = options.flag_names(name)
    if field.default is True:
        names = (f"{names[0]}/--no-{names[0].removeprefix('--')}",)
    value_type = _plain_type(field.annotation)
    metavar = None
    for marker in field.metadata:
        if isinstance(marker, Flag):
            value_type = marker.takes or value_type
            metavar = marker.metavar
    option = Option(*names, help=_help(field), metavar=metavar, show_default=False)
    annotation = Annotated[value_type | None, option]  # type: ignore[valid-type]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _plain_type(annotation: Any) -> Any:
    """`int` for `Annotated[int, ...] | None`."""
    if get_origin(annotation) in (Annotated, Union, UnionType):
        return _plain_type(next(each for each in get_args(annotation) if each is not NoneType))
    return annotation


def _help(field: FieldInfo) -> str:
    text = field.description or ""
    has_plain_default = type(field.default) in (int, float, str)
    if field.default is True:
        return f"{text.removesuffix('.')} [default: on]."
    if has_plain_default and "[default:" not in text:
        return f"{text.removesuffix('.')} [default: {field.default}]."
    return text
