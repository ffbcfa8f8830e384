"""Each step's keywords, which are the fields of its command's options.

docs/generate.py writes them into keywords.pyi, where type checkers find them.
"""

from typing import Any, TypedDict

from pipeline.classes.reading import ClassListOptions
from pipeline.engine.options import MachineOptions, Options, PresetOptions
from pipeline.labelling.options import ClassifyOptions, TagOptions
from pipeline.prototypes.recipes import PrototypeOptions
from pipeline.stages.corpus import ImportOptions
from pipeline.stages.features import FeatureOptions
from pipeline.stages.pairs import PairOptions
from pipeline.stages.scores import EvaluateOptions, ModelOptions
from pipeline.stages.vectors import TrainOptions
from pipeline.workflows.config.tables import PublishConfig


def _keywords(*classes: type[Options], machine: tuple[str, ...] = ("threads",)) -> Any:
    fields = {name: MachineOptions.model_fields[name] for name in ("store", *machine)}
    for options in classes:
        fields |= options.model_fields
    types = {name: field.annotation for name, field in fields.items() if name not in CONFIG_ONLY}
    return TypedDict("Keywords", types | {"progress": bool}, total=False)  # type: ignore[operator]


CONFIG_ONLY = ("formats", "terms", "name", "dataset", "corpus", "embedding")
StoreKeywords = _keywords(machine=())
ThreadKeywords = _keywords()
ImportKeywords = _keywords(ImportOptions, PresetOptions, ClassListOptions)
PairKeywords = _keywords(PairOptions, machine=("threads", "memory"))
TrainKeywords = _keywords(TrainOptions, PresetOptions, machine=("threads", "memory"))
PrototypeKeywords = _keywords(PrototypeOptions, ClassListOptions, machine=())
FeatureKeywords = _keywords(FeatureOptions)
EvaluateKeywords = _keywords(
    ModelOptions, EvaluateOptions, PresetOptions, ClassListOptions, machine=()
)
FitKeywords = _keywords(ModelOptions, PrototypeOptions, FeatureOptions, ClassListOptions)
ClassifyKeywords = _keywords(ClassifyOptions, ClassListOptions)
TagKeywords = _keywords(TagOptions)
PublishKeywords = _keywords(PublishConfig, ClassListOptions)
