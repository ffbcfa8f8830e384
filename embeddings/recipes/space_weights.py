"""Choosing how much each space counts, so that one more space never lowers the validation score."""

from collections.abc import Callable
from functools import cache

Weights = tuple[float, ...]

# Those tried for a space that joins others. With 0, it leaves their score as it was.
ADDED_WEIGHTS = (0.0, 0.2, 0.5, 1.0)
# Up to this many spaces, each is tried as the one that joins last. More join in their own order.
MAX_IN_ANY_ORDER = 3


def choose_weights(spaces: int, accuracy: Callable[[Weights], float]) -> Weights:
    """A weight for each space, which scores at least as well as those chosen for fewer spaces."""
    accuracy = cache(accuracy)

    @cache
    def best_for(members: tuple[int, ...]) -> Weights:
        if len(members) == 1:
            return tuple(float(space in members) for space in range(spaces))
        joining_last = members if len(members) <= MAX_IN_ANY_ORDER else members[-1:]
        candidates = []
        for added in reversed(joining_last):
            weights = list(best_for(tuple(space for space in members if space != added)))
            for weight in ADDED_WEIGHTS:
                weights[added] = weight
                candidates.append(tuple(weights))
        return max(candidates, key=accuracy)

    return best_for(tuple(range(spaces)))
