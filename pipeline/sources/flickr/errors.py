"""How a call to Flickr ends badly, by what to do next."""

from pipeline.errors import InputError


class QueryError(Exception):
    """This query fails; others may not."""


class TransientError(QueryError):
    """The same call may work later."""


class RefusedError(InputError):
    """No call will work with this key and endpoint."""


class StoppedError(Exception):
    """The run may make no more calls."""
