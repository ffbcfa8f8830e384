"""Arguments and flags that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pipeline.cli.flags import Only
from pipeline.engine.options import MachineOptions
from pipeline.workflows.config import Config

StoreFlag = Annotated[MachineOptions, Only("store")]
StoreAndThreads = Annotated[MachineOptions, Only("threads", "store")]
JsonFlag = Annotated[bool, Option("--json", help="Print JSON instead of text.")]
CsvOutFlag = Annotated[Path | None, Option(help="The CSV file to write [default: stdout].")]
WordNetFlag = Annotated[Path | None, Option(help=Config.model_fields["wordnet"].description)]
ClassesArgument = Annotated[
    Path, Argument(help="A class list, imagenet-500, or an ImageNet-500 or xlsa17 folder.")
]
VectorsArgument = Annotated[
    str,
    Argument(
        help="A vectors folder, a release, or a word2vec, GloVe or fastText file or ARCHIVE/MEMBER."
    ),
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
    Option(
        help="An .npz with 'features' and 'labels', or ImageNet-500's .h5; repeatable. "
        "Or rows:TIMM_NAME, a classifier's rows as a proxy for images."
    ),
]
