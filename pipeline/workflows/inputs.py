"""Vectors and recipes, as a command or a config names them."""

from collections.abc import Sequence
from pathlib import Path

from embeddings.recipes.encoder import hub_revision
from embeddings.recipes.recipe import Recipe
from embeddings.recipes.visualness import Visualness
from pipeline.engine.reporter import Reporter
from pipeline.engine.runner import Runner
from pipeline.errors import InputError
from pipeline.plugins.recipes import parts_of, plain_recipe
from pipeline.release.loading import is_release, locate, refuse_forgotten_file
from pipeline.sources.flickr.visualness.table import read_visualness
from pipeline.stages.prototypes import PrototypeOptions, RecipeOptions
from pipeline.store.artifact import Artifact, Input
from pipeline.store.checksums import group_checksum
from pipeline.store.lineage import is_stale
from pipeline.store.manifest import digest
from pipeline.workflows.vector_files import vector_file_input
from pipeline.zeroshot.lookup import Combined, Encoder, Vectors

ENCODER_PREFIX = "hf:"
MAX_COMBINED = 16


def vectors_path(location: str, reporter: Reporter | None = None) -> Path:
    """Where vectors are on this machine. Those of a release are fetched if need be."""
    if not is_release(location):
        refuse_forgotten_file(Path(location))
        return Path(location)
    release = locate(location)
    warning = release.alignment_warning()
    if warning and reporter:
        reporter.warn(warning)
    return release.vectors_folder()


def vectors_input(runner: Runner, location: str | Path) -> Input:
    """A vectors folder, a release, a vector file or an encoder, as a stage's input."""
    if str(location).startswith(ENCODER_PREFIX) and "://" not in str(location):
        return encoder_input(runner, str(location).removeprefix(ENCODER_PREFIX))
    path = vectors_path(str(location), runner.reporter)
    if not path.is_dir():
        return vector_file_input(runner, path)
    vectors = runner.store.input_artifact(path, "vectors")
    warn_if_stale(runner, vectors)
    return vectors


def combined_input(runner: Runner, locations: Sequence[str]) -> Vectors:
    """One set of vectors, or several side by side."""
    if len(locations) > MAX_COMBINED:
        raise InputError(f"at most {MAX_COMBINED} sets of vectors can be combined")
    parts = tuple(vectors_input(runner, location) for location in locations)
    return Combined(parts) if len(parts) > 1 else parts[0]


def warn_if_stale(runner: Runner, vectors: Artifact) -> None:
    """Warn of vectors that were trained before an owner was forgotten."""
    if is_stale(runner.store, vectors.manifest):
        runner.reporter.warn(
            f"{vectors.home} is stale: it was trained on a forgotten owner's records"
        )


def encoder_input(runner: Runner, model: str) -> Encoder:
    """A folder is known by its files, and a model on the hub by its name and its commit."""
    folder = Path(model)
    if not model or not folder.is_dir():
        revision = hub_revision(model)
        return Encoder(model, digest(["encoder", model, revision]), revision)
    files = sorted(path for path in folder.rglob("[!.]*") if path.is_file())
    names = [path.relative_to(folder).as_posix() for path in files]
    return Encoder(model, group_checksum(folder, names, runner.store.local_state("")))


def make_recipe(name: str, options: RecipeOptions, visualness: Visualness | None) -> Recipe:
    """The unfitted recipe of a name such as `name+definition`."""
    parts = parts_of(name)
    if "visualness" not in parts:
        return plain_recipe(name, options.mu)
    if visualness is None:
        raise InputError(f"the recipe {name} needs --visualness, a table from `tagvec visualness`")
    return Recipe(parts, options.mu, options.tau, visualness)


def recipe_from(options: PrototypeOptions) -> Recipe:
    """The one recipe that a command names. A setting that it would ignore is an error."""
    name = options.recipe
    visualness = None
    if options.visualness:
        if {"visualness", "definition"}.isdisjoint(parts_of(name)):
            raise InputError("--visualness weighs definitions; try --recipe name+visualness")
        name = name.replace("definition", "visualness")
        visualness = read_visualness(options.visualness)
    recipe = make_recipe(name, options, visualness)
    for setting, value in options.only(RecipeOptions).items():
        if value is not None and setting not in recipe.settings():
            raise InputError(f"the recipe {name} has no use for --{setting}")
    return recipe
