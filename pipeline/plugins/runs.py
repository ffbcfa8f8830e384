"""Keeps a plug-in's results from being reused by a later run.

Nothing can tell all that a plug-in reads: other modules, data files, the environment. So its
stages have the id of the run in their fingerprints, where a built-in one has its revision.
"""

import secrets
from contextvars import ContextVar

SETTING = "plugin_run"

_RUN = ContextVar("run", default=secrets.token_hex(8))  # noqa: B039


def start_run(shared_id: str | None = None) -> None:
    """Begin a command or a call. The tasks of one job give the same id, and so share results."""
    _RUN.set(shared_id or secrets.token_hex(8))


def current_run() -> str:
    """The id of the command, call or job that is under way."""
    return _RUN.get()
