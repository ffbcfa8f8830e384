"""Suggesting keywords for a folder of photos, or for some tags, and keeping them."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from pipeline.engine.runner import Runner
from pipeline.errors import InputError
from pipeline.files.photo_keywords import describe_photo
from pipeline.keywords.tagger import Tagger
from pipeline.keywords.tags import Tags
from pipeline.keywords.vocabulary import Vocabulary
from pipeline.labelling.keeping import check_keeping, keep
from pipeline.labelling.labeller import MAX_IMAGES
from pipeline.labelling.options import DEFAULT_IMAGE_TEXT, TagOptions
from pipeline.labelling.photos import PhotoReader, list_photos, shown_name
from pipeline.networks import Networks
from pipeline.release.files import KEYWORDS
from pipeline.release.loading import is_release, locate
from pipeline.report.tags import tags_text
from pipeline.store.output import OutputFile
from pipeline.vectors.keywords import keywords_stage, released_keywords
from pipeline.vectors.opening import encoder_input
from pipeline.vectors.training import refuse_stale_pairs
from zsl.errors import quote_first_few
from zsl.features.listing import ImageFile


def tag_photos(
    runner: Runner,
    photos: Path | None,
    source: str,
    given: Sequence[str],
    options: TagOptions,
    *,
    format: str,
    out: Path | None,
) -> Tags:
    """Suggest keywords from the pairs or the release at `source`, and put them into `format`.

    Each of `given` may hold several tags with commas between them. They count for every photo.
    """
    given = [tag.strip() for text in given for tag in text.split(",") if tag.strip()]
    if not photos and not given:
        raise InputError("name photos, or give tags with `given`")
    output = OutputFile(out, runner.store, photos, source) if out else None
    dropped: Counter[str] = Counter()
    listed = list_photos(photos, dropped) if photos else []
    if len(listed) > MAX_IMAGES:
        raise InputError(f"at most {MAX_IMAGES:,} photos get keywords at once; split {photos}")
    check_keeping(options, photos, listed)

    tagger = Tagger(open_keywords(runner, source))
    unknown = [tag for tag in given if not tagger.known([tag])]
    if not photos and len(unknown) == len(given):
        raise InputError(f"{source} has none of these keywords: {quote_first_few(unknown)}")
    if unknown:
        runner.reporter.warn(f"not among the keywords of {source}: {quote_first_few(unknown)}")

    own = _own_tags(runner, listed) if options.own_tags else {}
    path_of = {shown_name(photo.name): photo.path for photo in listed}
    if photos:
        networks = Networks(encoder_input(runner, DEFAULT_IMAGE_TEXT), None, options.device)
        features, file = networks.read(PhotoReader(runner, listed, dropped))
        assert features.image_text is not None
        tags = Tags(file.names, [])
        for name, row in zip(file.names, features.image_text, strict=True):
            known = given + own.get(path_of[name], [])
            tags.tags.append(tagger.suggest(row, known, options.top, options.min_confidence))
    else:
        tags = Tags([""], [tagger.suggest(None, given, options.top, options.min_confidence)])

    tags.text = tags_text(tags, format, photos, runner.resources.threads)
    if output:
        output.write_text(tags.text)
        runner.reporter.info(f"wrote the keywords to {out}")
    if options.keeps_any:
        keywords = {}
        for name, suggested in zip(tags.images, tags.tags, strict=True):
            if suggested:
                keywords[path_of[name]] = [each.tag for each in suggested]
        keep(keywords, options, runner.reporter)
    return tags


def open_keywords(runner: Runner, source: str) -> Vocabulary:
    """The keywords of a release, or those of a pairs folder, which the store then keeps."""
    if is_release(source):
        return released_keywords(locate(source))
    pairs = runner.store.input_artifact(Path(source), "pairs")
    refuse_stale_pairs(runner, pairs)
    return Vocabulary.load(runner.run(keywords_stage(runner, pairs), "").path / KEYWORDS)


def _own_tags(runner: Runner, photos: Sequence[ImageFile]) -> dict[Path, list[str]]:
    own: dict[Path, list[str]] = {photo.path: [] for photo in photos}
    damaged = []
    for path in own:
        try:
            own[path] = describe_photo(path).keywords
        except InputError:
            damaged.append(shown_name(str(path)))
    if damaged:
        runner.reporter.warn(
            f"photos whose XMP is damaged, so that their keywords are not used ({len(damaged):,}): "
            f"{quote_first_few(damaged)}"
        )
    return own
