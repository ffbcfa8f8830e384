"""The command `train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pipeline.cli.console import ALL_NAMES, console_runner
from pipeline.engine.options import MachineOptions, PresetOptions
from pipeline.stages.vectors import TrainOptions
from pipeline.vectors.training import train_vectors


def train(
    pairs: Annotated[Path, Argument(help="A folder from `tagvec pairs`.")],
    *,
    out: Annotated[Path, Option(help="The vectors folder to write.")],
    options: TrainOptions,
    defaults: PresetOptions,
    machine: MachineOptions,
) -> None:
    """Train word vectors on pair counts, from scratch or from other vectors."""
    train_vectors(console_runner(machine, ALL_NAMES), pairs, options, defaults.is_thesis, out)
