"""Vectors and recipes, as a command or a config names them."""

from collections.abc import Sequence
from pathlib import Path

from embeddings.recipes.best import recipe_of
from embeddings.recipes.recipe import Recipe
from embeddings.recipes.visualness import Visualness
from pipeline.engine.runner import Runner
from pipeline.errors import InputError
from pipeline.release.loading import is_release, locate
from pipeline.stages.prototypes import RecipeOptions
from pipeline.store.artifact import Artifact, Input
from pipeline.store.checksums import group_checksum
from pipeline.store.lineage import is_stale
from pipeline.store.manifest import digest
from pipeline.zeroshot.lookup import Combined, Encoder, Vectors

ENCODER_PREFIX = "hf:"
MAX_COMBINED = 16


def vectors_path(location: str) -> Path:
    return locate(location).vectors_folder() if is_release(location) else Path(location)


def vectors_input(runner: Runner, location: str | Path) -> Input:
    if str(location).startswith(ENCODER_PREFIX) and "://" not in str(location):
        return encoder_input(runner, str(location).removeprefix(ENCODER_PREFIX))
    path = vectors_path(str(location))
    if not path.is_dir():
        return runner.store.input_file(path)
    vectors = runner.store.input_artifact(path, "vectors")
    warn_if_stale(runner, vectors)
    return vectors


def combined_input(runner: Runner, locations: Sequence[str]) -> Vectors:
    if len(locations) > MAX_COMBINED:
        raise InputError(f"at most {MAX_COMBINED} sets of vectors can be combined")
    parts = tuple(vectors_input(runner, location) for location in locations)
    return Combined(parts) if len(parts) > 1 else parts[0]


def warn_if_stale(runner: Runner, vectors: Artifact) -> None:
    if is_stale(runner.store, vectors.manifest):
        runner.reporter.warn(
            f"{vectors.home} is stale: it was trained on a forgotten owner's records"
        )


def encoder_input(runner: Runner, model: str) -> Encoder:
    """A folder is known by its files, and a model on the hub by its name."""
    if not model or not (folder := Path(model)).is_dir():
        return Encoder(model, digest(["encoder", model]))
    files = sorted(path for path in folder.rglob("[!.]*") if path.is_file())
    names = [path.relative_to(folder).as_posix() for path in files]
    return Encoder(model, group_checksum(folder, names, runner.store.local_state("")))


def make_recipe(name: str, options: RecipeOptions, visualness: Visualness | None) -> Recipe:
    parts = tuple(name.split("+"))
    if "visualness" not in parts:
        return recipe_of(parts, mu=options.mu)
    if visualness is None:
        raise InputError(f"the recipe {name} needs --visualness, a table from `tagvec visualness`")
    return Recipe(parts, options.mu, options.tau, visualness)
