"""The rule by which a release becomes `latest`, and every other way in which `latest` moves."""

from dataclasses import dataclass

from pipeline.errors import InputError
from pipeline.release.index import FORGOTTEN_NOTE, Entry, Index

DEFAULT_MARGIN = 1.0
DEFAULT_MIN_COVERAGE = 0.65
# A rotation always succeeds. Below this mean cosine, it has not brought the words into the space.
MIN_COSINE = 0.5
MIN_KEPT = 0.5  # a list that only lost more of its classes was probably cut short


@dataclass(frozen=True)
class Gate:
    """What a release must meet to become `latest` with nobody watching."""

    margin: float = DEFAULT_MARGIN
    min_coverage: float = DEFAULT_MIN_COVERAGE
    compare: bool = True  # False if the user has waived the comparison with `latest`
    # A copy of the entry of `latest`, with its score on the new release's task.
    rescored: Entry | None = None
    kept: float = 1  # the share of the classes of `latest` that a list without new ones still has

    def apply(self, index: Index, entry: Entry) -> None:
        """Make the release `latest` if it may be, and note why it is or is not."""
        entry.promoted, entry.note = self._decide(index, entry)
        if index.rollback and not entry.forgotten:
            also = "" if entry.promoted else f", and {entry.note}"
            entry.promoted, entry.note = False, f"a rollback is in force{also}"
        if not entry.promoted:
            return
        entry.rolled_back = False
        index.latest = entry.version
        best = index.get(index.best)
        if not best or not _is_comparable(best, entry) or _top1(best) < _top1(entry):
            index.best = entry.version

    def _decide(self, index: Index, entry: Entry) -> tuple[bool, str]:
        if entry.forgotten:
            return False, FORGOTTEN_NOTE
        if entry.coverage is not None and entry.coverage < self.min_coverage:
            return False, (
                f"it covers {entry.coverage:.0%} of its classes, "
                f"and min_coverage is {self.min_coverage:.0%}"
            )
        latest = index.get(index.latest)
        if latest is None:
            is_first = entry.version == 1
            return True, "first release" if is_first else "there was no latest to compare it with"

        if self.rescored and self.rescored.version == latest.version:
            latest = self.rescored
        if latest.version > entry.version:
            return False, f"v{latest.version} is newer"
        if entry.space != latest.space:
            return False, f"it lies in another space than v{latest.version}"
        if self.kept < MIN_KEPT:
            return False, f"its list has only {self.kept:.0%} of the classes of v{latest.version}"
        return self._compare(entry, latest, index.get(index.best))

    def _compare(self, entry: Entry, latest: Entry, best: Entry | None) -> tuple[bool, str]:
        if not self.compare:
            return True, "not scored: the comparison was waived"
        if entry.validation is None:
            return False, f"it could not be scored, so it was not compared with v{latest.version}"
        if not _is_comparable(latest, entry):
            return False, f"v{latest.version} could not be scored on the same task"
        # An earlier and better release sets the bar, so that small losses do not add up.
        bar = latest
        if best and _is_comparable(best, entry) and _top1(best) > _top1(latest):
            bar = best
        change = _top1(entry) - _top1(bar)
        if change < -self.margin:
            return False, (
                f"more than {self.margin:g} below the {_top1(bar):.1f} of v{bar.version}, "
                f"with a top-1 of {_top1(entry):.1f}"
            )
        if entry.cosine is not None and entry.cosine < MIN_COSINE:
            return False, (
                f"even rotated, its words have a mean cosine of only {entry.cosine:.2f} with "
                f"those of v{entry.parent}, so it is not in that space"
            )
        return True, f"{change:+.1f} against v{bar.version}"


def promote(index: Index, version: int) -> None:
    """Make a release `latest` because a person says so. This lifts a rollback."""
    entry = _choose(index, version)
    index.rollback = False
    entry.note = "promoted by hand"


def roll_back(index: Index, version: int) -> None:
    """Make a release `latest`, and keep it so until a person promotes one."""
    for later in index.releases[version:]:
        if later.promoted:
            later.rolled_back = True
    _choose(index, version)
    index.rollback = True


def retire(index: Index, entry: Entry) -> None:
    """Replace a withdrawn or forgotten release as `latest`, with an earlier one of its space."""
    if index.latest == entry.version:
        earlier = index.get(index.before(entry.version))
        in_its_space = earlier is not None and earlier.space == entry.space
        index.latest = earlier.version if earlier and in_its_space else None
        index.best = index.latest
    if index.best == entry.version:
        index.best = index.latest


def _choose(index: Index, version: int) -> Entry:
    entry = index.releases[version - 1]
    if entry.forgotten:
        raise InputError(f"v{version} cannot become latest: {FORGOTTEN_NOTE}")
    if entry.state != "published":
        raise InputError(f"v{version} cannot become latest: it is {entry.state}")
    entry.promoted = True
    entry.rolled_back = False
    index.latest = version
    index.best = version  # a person has accepted its score
    return entry


def _is_comparable(one: Entry, other: Entry) -> bool:
    if not one.validation or not other.validation:
        return False
    return one.validation.task == other.validation.task


def _top1(entry: Entry) -> float:
    assert entry.validation
    return entry.validation.top1
