"""Making word vectors: from scratch, on from a start, or not at all."""

from pathlib import Path
from typing import Any

from embeddings.trainers import BLEND, FROM_SCRATCH
from embeddings.vectors.table import ORIGINALS
from pipeline.engine.runner import Runner
from pipeline.errors import InputError
from pipeline.pairs.files import StoredPairs
from pipeline.release.loading import locate
from pipeline.release.provenance import ROTATION
from pipeline.release.series import Series
from pipeline.stages.start import LATEST, Start, share_of_older_records, usable_start
from pipeline.stages.vectors import TrainOptions, TrainStage
from pipeline.store.artifact import Artifact
from pipeline.store.lineage import is_stale, mark_current
from pipeline.store.output import check_destination, write_artifact
from pipeline.vectors.starts import open_start, rests_on_forgotten

# A stage to run, or vectors that have learnt these pairs already.
Training = TrainStage | Artifact
# A warm start has other values for these than a full training, and is still the same model.
FREE_SETTINGS = ("epochs", "device")
# Counts with a smaller share of the start's records are refused.
MIN_RECORDS_SHARE = 0.8


def train_vectors(
    runner: Runner, pairs: Path, options: TrainOptions, thesis: bool, out: Path | None
) -> Artifact:
    """Train on a pairs folder."""
    if options.start_from == LATEST:
        raise InputError(f"only a config knows its {LATEST}; name it as TARGET/NAME/{LATEST}")
    if not options.start_from and (options.tag_dim is not None or options.model == BLEND):
        what = "a blend" if options.model == BLEND else "`tag_dim` is for a blend, which"
        raise InputError(f"{what} needs vectors to start from; name general ones with `start_from`")
    if not options.model and not options.start_from:
        raise InputError(f"name a `model`; choose from {', '.join(FROM_SCRATCH)}")
    if out:
        check_destination(out, "vectors")
    counts = runner.store.input_artifact(pairs, "pairs")
    training = plan_training(runner, counts, options, thesis)
    label = training.options.model if isinstance(training, TrainStage) else ""
    vectors = run_training(runner, training, str(label))
    if out and vectors.home.resolve() != out.resolve():
        write_artifact(vectors, out)
    return vectors


def plan_training(
    runner: Runner,
    pairs: Artifact,
    options: TrainOptions,
    thesis: bool,
    series: Series | None = None,
) -> Training:
    """Plan a training from scratch, or from the vectors that the options name.

    A blend for a `series` has the dimension of its latest release, however large the corpus grows.
    """
    options.check_start()
    if not options.start_from:
        return TrainStage(pairs, options, thesis)
    start = open_start(runner, options.start_from, options.start_license)
    if rests_on_forgotten(runner.store, start):
        raise InputError(
            f"{options.start_from} is stale: it was trained on a forgotten owner's records; "
            "start from other vectors, or from scratch"
        )
    options = options.model_copy(update={"model": options.model or start.default_model})
    if series and options.model == BLEND and options.tag_dim is None and not options.dim:
        options = options.model_copy(update={"tag_dim": _released_tag_dim(series, start)})
    return _from_start(runner, TrainStage(pairs, options, thesis, start))


def plan_refresh(
    runner: Runner, pairs: Artifact, options: TrainOptions, thesis: bool, series: Series | str
) -> Training:
    """Plan a training on from a series' latest release, or from scratch if that does not suit.

    In place of a series, `series` may say why there is none.
    """
    found = series if isinstance(series, str) else _latest_start(runner, series, options, thesis)
    if isinstance(found, Start):
        return _from_start(runner, TrainStage(pairs, options, thesis, found))
    if options.model == BLEND:
        raise InputError(
            f'a blend cannot start from "{LATEST}", since {found}; name general vectors instead'
        )
    runner.reporter.info(f"{options.model} is trained from scratch, since {found}")
    return TrainStage(pairs, options, thesis)


def run_training(runner: Runner, training: Training, label: str) -> Artifact:
    """Carry out a plan, unless its counts include a forgotten owner."""
    if isinstance(training, Artifact):
        return training
    refuse_stale_pairs(runner, training.pairs)
    vectors = runner.run(training, label)
    mark_current(runner.store, vectors.manifest)  # the counts may be the same without that owner
    return vectors


def refuse_stale_pairs(runner: Runner, pairs: Artifact) -> None:
    """Refuse counts that include a forgotten owner."""
    if is_stale(runner.store, pairs.manifest):
        raise InputError(
            f"{pairs.home} is stale: it counts a forgotten owner; run `tagvec pairs` again"
        )


def _latest_start(
    runner: Runner, series: Series, options: TrainOptions, thesis: bool
) -> Start | str:
    """The vectors of the latest release, or why training cannot go on from them."""
    index = series.find_index()
    if not index or not index.latest:
        return f"{series.name} has no release yet"
    start = open_start(runner, f"{series}/v{index.latest}", options.start_license)
    if rests_on_forgotten(runner.store, start):
        return f"{start.name} was trained on a forgotten owner's records"
    wanted = {"model": options.model, "engine": options.engine}
    wanted |= options.trainer(thesis).settings()
    if options.model == BLEND and not options.dim:
        del wanted["dim"]  # a blend has that of its first start
    for name, value in wanted.items():
        is_automatic = not value and name != "seed"
        if name not in FREE_SETTINGS and not is_automatic and start.trained_with.get(name) != value:
            return f"{start.name} was not trained with the {name} {value}"
    return start


def _released_tag_dim(series: Series, start: Start) -> int | None:
    """How many dimensions the series' blend added to this start, if it holds one."""
    index = series.find_index()
    if not index or not index.possible_parents() or start.trained_with.get("model") == BLEND:
        return None
    version = index.possible_parents()[0].version
    released = locate(f"{series}/v{version}", even_if_forgotten=True).about()["vectors"]
    if released["settings"].get("model") != BLEND:
        return None
    added = released["dimensions"] - start.vectors.manifest.facts["dimensions"]
    return added if added >= 0 else None


def _from_start(runner: Runner, stage: TrainStage) -> Training:
    """The stage, or its start if that is what these pairs and settings gave."""
    start = stage.start
    assert start
    settings = stage.settings()  # which also refuses those that conflict with the start
    if not _gave_start(stage, start, settings):
        _refuse_unsuitable(stage, start)
        return stage
    runner.reporter.info(f"{start.name} was trained on these pairs, so its vectors are kept")
    if stage.options.start_from == LATEST:
        return _before_rotation(runner, start.vectors)
    return start.vectors


def _gave_start(stage: TrainStage, start: Start, settings: dict[str, Any]) -> bool:
    """Whether the start was trained on the stage's pairs, with the settings that were given."""
    if start.trained_on != stage.pairs.checksum:
        return False
    given = stage.options.model_dump(exclude_none=True)
    for name, value in start.trained_with.items():
        if name in given and name not in FREE_SETTINGS and settings.get(name) != value:
            return False
    # Tagvec 0.1 kept a start's words whatever their number of users.
    _, dropped = usable_start(start, StoredPairs(stage.pairs), stage.options.model == BLEND)
    return not dropped


def _refuse_unsuitable(stage: TrainStage, start: Start) -> None:
    """Refuse a training that would give worse vectors than its start."""
    blends = stage.options.model == BLEND
    is_blend = start.trained_with.get("model") == BLEND
    if blends and is_blend and ORIGINALS not in start.vectors.manifest.files:
        raise InputError(
            f"{start.name} holds an exported blend, which lacks the general vectors of its words, "
            "so they would move twice; start from the blend's folder or from the general vectors"
        )
    if blends and not is_blend:
        return  # the start serves as general vectors, and may be of any corpus
    share = share_of_older_records(start, StoredPairs(stage.pairs))
    if share < MIN_RECORDS_SHARE:
        raise InputError(
            f"these pairs hold at most {share:.0%} of the records that {start.name} was trained "
            "on, so its words would lose what the others taught them; count the older records "
            "too, or train without this start; a start of another corpus needs `model` blend"
        )


def _before_rotation(runner: Runner, released: Artifact) -> Artifact:
    """A release's vectors as they were trained, if stored, so that their scores are reused."""
    checksum = released.manifest.facts.get(ROTATION, {}).get("from", released.checksum)
    for stored in runner.store.all("vectors"):
        if stored.checksum == checksum and not is_stale(runner.store, stored.manifest):
            return stored
    return released
