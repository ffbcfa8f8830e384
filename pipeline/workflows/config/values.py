"""The kinds of value in a config. A relative path starts from the config's own folder."""

import re
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from embeddings.vectors.archives import split_member
from pipeline.classes import imagenet500
from pipeline.files.locations import matching_paths
from pipeline.release.loading import is_release
from pipeline.stages.start import LATEST
from pipeline.workflows.rows import rows_backbone
from pipeline.workflows.starts import FINGERPRINT

Item = TypeVar("Item")


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    return (info.context or Path()) / path.expanduser()


def _existing(path: Path) -> Path:
    if not path.exists():
        raise ValueError(f"{path} does not exist")
    return path


def _vector_file(path: Path) -> Path:
    """The path may lead into an archive, whose members are checked when it is read."""
    file, _ = split_member(path)
    _existing(file)
    return path


def _expand(patterns: list[Path], info: ValidationInfo) -> list[Path]:
    folder = info.context or Path()
    paths: list[Path] = []
    for pattern in patterns:
        paths += matching_paths(str(pattern), folder)
    return _without_repeats(paths)


def _features(patterns: list[Path], info: ValidationInfo) -> list[Path]:
    """A classifier's rows are no file, and stay as they are named."""
    return patterns if rows_backbone(patterns) else _expand(patterns, info)


def _expand_paths(locations: list[str], info: ValidationInfo) -> list[str]:
    expanded = []
    for location in locations:
        if "://" in location:
            expanded.append(location)
        else:
            expanded += [str(path) for path in _expand([Path(location)], info)]
    return _without_repeats(expanded)


def _class_list(path: Path) -> Path:
    """ImageNet-500's lists are downloaded if they are not there."""
    return path if path.name == imagenet500.NAME else _existing(path)


def _class_lists(paths: list[Path], info: ValidationInfo) -> list[Path]:
    if [path.name for path in paths] == [imagenet500.NAME]:
        return [_beside_config(paths[0], info)]
    return _expand(paths, info)


def _folder_or_name(model: str, info: ValidationInfo) -> str:
    folder = _beside_config(Path(model), info)
    return str(folder) if folder.is_dir() else model


def _location(location: str, info: ValidationInfo) -> str:
    return location if "://" in location else str(_beside_config(Path(location), info))


def _start(location: str, info: ValidationInfo) -> str:
    """The word `latest` and a fingerprint are no paths."""
    if location == LATEST or FINGERPRINT.fullmatch(location):
        return location
    path = _location(location, info)
    if not is_release(path):
        _vector_file(Path(path))
    return path


def _plain_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.+-]{0,99}", name):
        raise ValueError("a name holds up to 100 letters, digits and . + - _")
    return name


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _without_repeats(items: list[Item]) -> list[Item]:
    return list(dict.fromkeys(items))


Name = Annotated[str, AfterValidator(_plain_name)]  # names become folders under --out
Location = Annotated[str, AfterValidator(_location)]
StartLocation = Annotated[str, Field(min_length=1), AfterValidator(_start)]
Existing = Annotated[Path, AfterValidator(_beside_config), AfterValidator(_existing)]
VectorFile = Annotated[Path, AfterValidator(_beside_config), AfterValidator(_vector_file)]
ClassList = Annotated[Path, AfterValidator(_beside_config), AfterValidator(_class_list)]
Several = Annotated[
    list[Item], BeforeValidator(_as_list), Field(min_length=1), AfterValidator(_without_repeats)
]
Files = Annotated[Several[Path], AfterValidator(_expand)]
FilesOrRows = Annotated[Several[Path], AfterValidator(_features)]
FilesOrUrls = Annotated[Several[str], AfterValidator(_expand_paths)]
ClassLists = Annotated[Several[Path], AfterValidator(_class_lists)]
FolderOrName = Annotated[str, AfterValidator(_folder_or_name)]
