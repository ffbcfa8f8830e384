"""Flags that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from embeddings.recipes.recipe import PARTS, Recipe
from pipeline.cli.console import ConsoleReporter
from pipeline.engine.options import PRESETS, MachineOptions
from pipeline.engine.runner import Runner
from pipeline.errors import InputError, one_of
from pipeline.sources.flickr.visualness.table import read_visualness
from pipeline.stages.features import FeatureOptions
from pipeline.stages.prototypes import RecipeOptions, recipe_name
from pipeline.store import open_store
from pipeline.store.artifact import Artifact
from pipeline.store.copies import copy_artifact
from pipeline.store.local import Store
from pipeline.workflows.forgetting import remember_copy
from pipeline.workflows.inputs import make_recipe
from zsl.models import MODELS

StoreFlag = Annotated[
    str | None,
    Option(
        "--store",
        help="Folder or s3:// URL for finished stages [default: $TAGVEC_STORE, or ./tagvec-store].",
    ),
]
ThreadsFlag = Annotated[
    int | None, Option(help="Cores for importing, counting and training [default: all cores].")
]
PresetFlag = Annotated[str, Option(help="'thesis' keeps the thesis's settings.")]
JsonFlag = Annotated[bool, Option("--json", help="Print JSON instead of text.")]
VectorsArgument = Annotated[
    str, Argument(help="A vectors folder, a release, or a word2vec, GloVe or fastText file.")
]
VectorsFlag = Annotated[
    list[str],
    Option(
        help="A vectors folder; a release; a word2vec, GloVe or fastText file; or hf:ENCODER. "
        "Repeat it to combine several."
    ),
]
FeaturesFlag = Annotated[
    list[Path] | None,
    Option(help="An .npz with 'features' and 'labels', or ImageNet-500's .h5. Repeatable."),
]
ModelFlag = Annotated[str, Option(help=f"{', '.join(MODELS)}.")]
SeedFlag = Annotated[int, Option(help="Draws the validation classes; also the model's first seed.")]
RecipeFlag = Annotated[str, Option(help=f"Any of {', '.join(PARTS)}, joined by +; or best.")]
VisualnessFlag = Annotated[Path | None, Option(help="A table from `tagvec visualness`.")]
MuFlag = Annotated[
    float | None, Option(help="The definition's share against the name [default: chosen, or 0.7].")
]
TauFlag = Annotated[float | None, Option(help="Visualness's temperature [default: chosen, or 5].")]
WordNetFlag = Annotated[
    Path | None, Option(help="WordNet 3.0's folder [default: $TAGVEC_WORDNET, or the usual ones].")
]
BackboneFlag = Annotated[
    str | None, Option(help=f"A timm model [default: {FeatureOptions().backbone}].")
]
CropsFlag = Annotated[int | None, Option(help="1 for the centre, or 10 [default: 1].")]
DeviceFlag = Annotated[str | None, Option(help="cpu, cuda, cuda:N or mps [default: the best].")]


def make_runner(store: str | None, threads: int | None = None, memory: str | None = None) -> Runner:
    resources = MachineOptions.from_flags(threads=threads, memory=memory).resources()
    return Runner(open_store(store), resources, ConsoleReporter())


def copy_corpus(store: Store, corpus: Artifact, out: Path) -> None:
    remember_copy(store, out)
    copy_artifact(corpus, out)


def recipe_from(name: str, mu: float | None, tau: float | None, visualness: Path | None) -> Recipe:
    options, name = RecipeOptions.from_flags(mu=mu, tau=tau), recipe_name(name)
    if visualness and "visualness" not in name:
        if "definition" not in name:
            raise InputError("--visualness weighs definitions; try --recipe name+visualness")
        name = name.replace("definition", "visualness")
    recipe = make_recipe(name, options, read_visualness(visualness) if visualness else None)
    if unused := options.model_fields_set - recipe.settings().keys():
        raise InputError(f"the recipe {name} has no use for --{min(unused)}")
    return recipe


def is_thesis(preset: str) -> bool:
    return one_of(preset, PRESETS, "preset") == "thesis"
