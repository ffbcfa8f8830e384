"""The steps. Each checks its arguments and options, and calls its command's workflow."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, Unpack

import pipeline
from pipeline.classes.reading import ClassListOptions
from pipeline.engine.options import PresetOptions
from pipeline.errors import InputError
from pipeline.labelling.options import ClassifyOptions, TagOptions
from pipeline.plugins.loading import name_of
from pipeline.prototypes.recipes import PrototypeOptions
from pipeline.report.labels import label_format
from pipeline.stages.benchmarks import rows_backbone
from pipeline.stages.corpus import ImportOptions
from pipeline.stages.features import FeatureOptions, FeaturesStage
from pipeline.stages.pairs import PairOptions
from pipeline.stages.scores import EvaluateOptions, ModelOptions
from pipeline.stages.vectors import TrainOptions
from pipeline.store.artifact import open_artifact
from pipeline.vectors.opening import absolute_location, open_vectors, warn_if_stale
from pipeline.vectors.training import train_vectors
from pipeline.workflows import corpora as corpus_workflows
from pipeline.workflows.classifying import classify_images
from pipeline.workflows.config import is_config, load_config
from pipeline.workflows.config.schema import Config
from pipeline.workflows.config.tables import PublishConfig
from pipeline.workflows.fitting import fit_classifier
from pipeline.workflows.publishing import CONFIG_OR_VECTORS, publish_config, publish_vectors
from pipeline.workflows.running import write_report
from pipeline.workflows.scoring import build_prototypes, evaluate_prototypes, extract_features
from pipeline.workflows.tagging import tag_photos
from tagvec.arguments import as_location, as_path, is_path, optional_path
from tagvec.call import Call
from tagvec.keywords import (
    ClassifyKeywords,
    EvaluateKeywords,
    FeatureKeywords,
    FitKeywords,
    ImportKeywords,
    PairKeywords,
    PrototypeKeywords,
    PublishKeywords,
    StoreKeywords,
    TagKeywords,
    ThreadKeywords,
    TrainKeywords,
)
from tagvec.kinds import (
    ClassesLike,
    FeaturesLike,
    Location,
    Matrix,
    RecordsLike,
    Table,
    VectorsLike,
)
from tagvec.results import (
    Classifier,
    Corpus,
    Features,
    Labels,
    Pairs,
    Prototypes,
    Published,
    Release,
    Results,
    Scores,
    Tags,
    Vectors,
)
from tagvec.values import as_ids


def import_corpus(
    files: RecordsLike | Sequence[Location | Table],
    *,
    classes: ClassesLike | None = None,
    out: Location | None = None,
    **options: Unpack[ImportKeywords],
) -> Corpus:
    """Turn files, a table or a list of dicts into a corpus, as `tagvec import` does.

    With `classes`, only records that mention one of them are kept.
    """
    with Call(options, ImportKeywords) as call:
        reading = call.options(ImportOptions).with_preset(call.options(PresetOptions).is_thesis)
        corpus = corpus_workflows.import_corpus(
            call.runner,
            call.files.records(files),
            reading,
            call.files.optional_classes(classes),
            out=optional_path(out, "out"),
        )
        return call.finish(Corpus(corpus))


def count_pairs(
    corpora: Location | Sequence[Location],
    *,
    out: Location | None = None,
    **options: Unpack[PairKeywords],
) -> Pairs:
    """Count each word pair of one or more corpora once per user, as `tagvec pairs` does."""
    with Call(options, PairKeywords) as call:
        given = corpora if isinstance(corpora, list | tuple) and corpora else [corpora]
        folders = [as_path(each, "corpora") for each in given]
        pairs = corpus_workflows.count_pairs(
            call.runner, folders, call.options(PairOptions), optional_path(out, "out")
        )
        return call.finish(Pairs(pairs))


def train(
    pairs: Location, *, out: Location | None = None, **options: Unpack[TrainKeywords]
) -> Vectors:
    """Train word vectors on pair counts, as `tagvec train` does.

    Name a `model`, such as "word2vec", or vectors to `start_from`.
    """
    with Call(options, TrainKeywords) as call:
        if options.get("start_from") is not None:
            start = call.files.vectors(options["start_from"], "start_from")
            call.keywords["start_from"] = call.files.stored(start)
        trained = train_vectors(
            call.runner,
            as_path(pairs, "pairs"),
            call.options(TrainOptions),
            call.options(PresetOptions).is_thesis,
            optional_path(out, "out"),
        )
        return call.finish(pipeline.load_vectors(trained.fetched_folder))


def load_vectors(path: Location, **options: Unpack[StoreKeywords]) -> Vectors:
    """Open a vectors folder, a release's vectors, or a word2vec, GloVe or fastText file.

    It warns if the store knows that they were trained on a forgotten owner's records.
    """
    with Call(options, StoreKeywords) as call:
        return call.finish(open_vectors(call.runner, as_location(path, "path")))


def prototypes(
    classes: ClassesLike,
    *,
    vectors: VectorsLike | Sequence[VectorsLike],
    features: FeaturesLike | None = None,
    labels: Iterable[Any] | None = None,
    out: Location | None = None,
    weights: Location | None = None,
    wordnet: Location | None = None,
    **options: Unpack[PrototypeKeywords],
) -> Prototypes:
    """Build one vector per class, as `tagvec prototypes` does.

    With `features`, the recipe learns from the seen classes. An array of them needs `labels`.
    """
    with Call(options, PrototypeKeywords) as call:
        recipe = call.options(PrototypeOptions)
        built = build_prototypes(
            call.runner,
            call.files.classes(classes),
            call.files.several_vectors(vectors),
            recipe,
            features=call.files.features(features, labels),
            wordnet=optional_path(wordnet, "wordnet"),
            out=optional_path(out, "out"),
            weights=optional_path(weights, "weights"),
        )
        return call.finish(Prototypes(built))


def features(
    images: Location, *, out: Location | None = None, **options: Unpack[FeatureKeywords]
) -> Features:
    """Extract features from a folder with a folder per class, as `tagvec features` does."""
    with Call(options, FeatureKeywords) as call:
        extract_features(
            call.runner,
            as_path(images, "images"),
            call.options(FeatureOptions),
            out=optional_path(out, "out"),
        )
        return call.finish(Features(call.last_artifact(FeaturesStage.KIND)))


def evaluate(
    *,
    features: FeaturesLike | None = None,
    labels: Iterable[Any] | None = None,
    classes: ClassesLike | None = None,
    unseen: Iterable[Any] | None = None,
    prototypes: VectorsLike | Matrix | None = None,
    xlsa17: Location | None = None,
    wordnet: Location | None = None,
    **options: Unpack[EvaluateKeywords],
) -> Scores:
    """Fit a model on the seen classes and score it on the unseen, as `tagvec evaluate` does.

    Give an `xlsa17` folder, or else `features`, `prototypes` and a split. The split is a class
    list with a column `split`, or the ids of the `unseen` classes:

        evaluate(features=X, labels=ids, prototypes={id: vector}, unseen=[ids], model="eszsl")
    """
    with Call(options, EvaluateKeywords) as call:
        model = call.options(ModelOptions).model
        scoring = call.options(EvaluateOptions)
        if features is not None and classes is None and unseen is None:
            raise InputError("say which classes are unseen, with `unseen` or with `classes`")
        class_list = call.files.optional_classes(classes)
        folder = optional_path(xlsa17, "xlsa17")
        prototypes_file = None
        if prototypes is not None:
            prototypes_file = call.files.prototypes(prototypes, class_list or folder)
        scores = evaluate_prototypes(
            call.runner,
            model,
            scoring,
            features=call.files.features(features, labels),
            classes=class_list,
            prototypes=prototypes_file,
            xlsa17=folder,
            thesis=call.options(PresetOptions).is_thesis,
            wordnet=optional_path(wordnet, "wordnet"),
            unseen=None if unseen is None else as_ids(unseen, "unseen"),
        )
        return call.finish(Scores(scores))


def fit(
    images: Location | Matrix,
    *,
    vectors: VectorsLike | Sequence[VectorsLike],
    labels: Iterable[Any] | None = None,
    classes: ClassesLike | None = None,
    out: Location | None = None,
    wordnet: Location | None = None,
    **options: Unpack[FitKeywords],
) -> Classifier:
    """Fit a classifier that can label other classes by their names, as `tagvec fit` does.

    `images` is a folder with a folder per class, or their features. An array needs `labels`.
    """
    with Call(options, FitKeywords) as call:
        model = call.options(ModelOptions).model
        recipe = call.options(PrototypeOptions)
        source = call.files.images(images, labels)
        locations = [call.files.stored(each) for each in call.files.several_vectors(vectors)]
        artifact, fitted = fit_classifier(
            call.runner,
            source,
            locations,
            model,
            recipe,
            call.options(FeatureOptions),
            classes=call.files.optional_classes(classes),
            wordnet=optional_path(wordnet, "wordnet"),
            out=optional_path(out, "out"),
        )
        classifier = Classifier(
            artifact,
            fitted,
            vectors=[absolute_location(location) for location in locations],
            is_proxy=rows_backbone([source]) is not None,
        )
        return call.finish(classifier)


def classify(
    images: Location | Matrix,
    *,
    classes: ClassesLike,
    model: Location | None = None,
    vectors: VectorsLike | Sequence[VectorsLike] | None = None,
    top: int = 5,
    format: str | None = None,
    out: Location | None = None,
    wordnet: Location | None = None,
    **options: Unpack[ClassifyKeywords],
) -> Labels:
    """Label a folder of images, one image or their features, as `tagvec classify` does.

    `model` is what `fit` returned or wrote. Without it, only the classes' names are used.
    """
    with Call(options, ClassifyKeywords) as call:
        if not isinstance(top, Integral) or top < 1:
            raise InputError(f"`top` should be a whole number of 1 or more, not {top!r}")
        given = options.get("plugin") or []
        plugins = given if isinstance(given, list | tuple) else [given]
        call.keywords["plugin"] = [name_of(each) for each in plugins]
        if isinstance(model, Classifier):
            call.keywords["plugin"] += [model.model, model.recipe]  # the user named them in `fit`
            if vectors is None:
                vectors = model.vectors
        labelling = call.options(ClassifyOptions)
        output = optional_path(out, "out")
        labels = classify_images(
            call.runner,
            call.files.unlabelled_images(images),
            optional_path(model, "model"),
            call.files.classes(classes),
            labelling,
            top=top,
            vectors=[] if vectors is None else call.files.several_vectors(vectors),
            wordnet=optional_path(wordnet, "wordnet"),
            format=label_format(format and str(format), as_json=False, out=output),
            out=output,
        )
        return call.finish(labels)


def tag(
    photos: Location | None = None,
    *,
    source: Location,
    given: str | Iterable[str] | None = None,
    format: str | None = None,
    out: Location | None = None,
    **options: Unpack[TagKeywords],
) -> Tags:
    """Suggest keywords for photos, or for the `given` tags, as `tagvec tag` does.

    `source` is the command's `--from`: pair counts, or a release that holds keywords.
    """
    with Call(options, TagKeywords) as call:
        if isinstance(given, str):
            given = [given]
        output = optional_path(out, "out")
        tags = tag_photos(
            call.runner,
            optional_path(photos, "photos"),
            as_location(source, "source"),
            [] if given is None else [str(each) for each in given],
            call.options(TagOptions),
            format=label_format(format and str(format), as_json=False, out=output),
            out=output,
        )
        return call.finish(tags)


def publish(
    source: VectorsLike,
    *,
    classes: ClassesLike | None = None,
    name: str | None = None,
    features: FeaturesLike | None = None,
    labels: Iterable[Any] | None = None,
    quick: bool = False,
    **options: Unpack[PublishKeywords],
) -> Published:
    """Publish vectors and prototypes `to` a target, as `tagvec publish` does.

    `source` is a config, as a TOML file or a dict, or else vectors, which need `classes`.
    """
    with Call(options, PublishKeywords) as call:
        settings = call.options(PublishConfig)
        if settings.to and "://" not in settings.to:  # so that the result is found from anywhere
            settings = settings.model_copy(update={"to": str(Path(settings.to).absolute())})
        names_a_config = isinstance(source, Mapping) or (
            is_path(source) and is_config(as_path(source, "source"))
        )
        if names_a_config and features is None:
            config = call.config(source)
            published = publish_config(
                config if isinstance(config, Config) else load_config(config),
                settings,
                call.machine,
                call.reporter,
                classes=call.files.optional_classes(classes),
                name=name,
                quick=quick,
                lists=call.options(ClassListOptions),
            )
        elif names_a_config or quick:
            raise InputError(CONFIG_OR_VECTORS)
        else:
            published = publish_vectors(
                call.runner,
                call.files.vectors(source, "source"),
                call.files.optional_classes(classes),
                call.files.features(features, labels),
                settings,
                name,
            )
        if not published.promoted:
            call.reporter.warn(published.verdict)
        return call.finish(published)


def load_release(location: Location, **options: Unpack[StoreKeywords]) -> Release:
    """Open TARGET/NAME, which is the latest, or TARGET/NAME/vN, and check its files."""
    with Call(options, StoreKeywords) as call:
        release = pipeline.load_release(as_location(location, "location"), call.reporter.warn)
        warn_if_stale(call.runner, open_artifact(release.vectors.path, "vectors"))
        return call.finish(release)


def run(
    config: Location | Mapping[str, Any],
    *,
    out: Location | None = None,
    **options: Unpack[ThreadKeywords],
) -> Results:
    """Run every stage that a TOML file or a dict asks for, as `tagvec run` does.

    A plug-in that fails gives a warning and an entry in `failures`, and the rest still runs.
    """
    with Call(options, ThreadKeywords) as call:
        checked = call.config(config)
        content = pipeline.run(
            checked,
            store=call.machine.store,
            threads=call.machine.threads,
            reporter=call.reporter,
            out=optional_path(out, "out"),
        )
        return call.finish(Results(content))


def report(
    source: Results | Scores | Location | Mapping[str, Any],
    *,
    out: Location = "tagvec-report",
    **options: Unpack[ThreadKeywords],
) -> Path:
    """Write results as a report or a table, as `tagvec report` does, and return the file to open.

    `source` is what `run` or `evaluate` returned or wrote, or a config, which is run first.
    """
    with Call(options, ThreadKeywords) as call:
        output = as_path(out, "out")
        if isinstance(source, list | tuple):
            raise InputError("`source` is one result; to compare several models, use `run`")
        if isinstance(source, Mapping) and "format_version" not in source:
            config = call.config(source)
            return write_report(config, call.machine, call.reporter, output).path
        if isinstance(source, Results | Scores):
            source = source.to_json()
        given = dict(source) if isinstance(source, Mapping) else as_path(source, "source")
        return write_report(given, call.machine, call.reporter, output).path
