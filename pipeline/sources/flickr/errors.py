"""How a call to Flickr ends badly, by what to do next."""

from http import HTTPStatus

from pipeline.errors import InputError

# The HTTP statuses under 500 after which the same request may still work.
TRANSIENT_STATUSES = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


class QueryError(Exception):
    """This query fails; others may not."""


class TransientError(QueryError):
    """The same call may work later."""


class RefusedError(InputError):
    """No call will work with this key and endpoint."""


class StoppedError(Exception):
    """The run may make no more calls."""
