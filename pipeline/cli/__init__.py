"""The `tagvec` command."""

import atexit
import gc
import re
import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Annotated

import typer

from embeddings.errors import EmbeddingError
from pipeline.cli.console import say
from pipeline.cli.flags import with_option_flags
from pipeline.errors import InputError, missing_extra
from pipeline.plugins.runs import start_run
from zsl.errors import DatasetError

# Each command's module in this package, and its function there.
COMMANDS = {
    "demo": ("runs", "demo"),
    "run": ("runs", "run"),
    "download": ("downloads", "download"),
    "wiki-queries": ("corpus", "wiki_queries"),
    "collect": ("corpus", "collect"),
    "import": ("corpus", "import_"),
    "pairs": ("corpus", "pairs"),
    "coverage": ("corpus", "coverage"),
    "train": ("training", "train"),
    "export": ("vectors", "export"),
    "neighbours": ("vectors", "neighbours"),
    "resolve": ("classes", "resolve"),
    "imagenet-split": ("classes", "imagenet_split"),
    "visualness": ("scoring", "visualness"),
    "prototypes": ("scoring", "prototypes"),
    "features": ("scoring", "features"),
    "evaluate": ("scoring", "evaluate"),
    "imagenet-500": ("scoring", "imagenet_500"),
    "report": ("runs", "report"),
    "fit": ("classifier", "fit"),
    "classify": ("classifier", "classify"),
    "tag": ("tagging", "tag"),
    "publish": ("releases", "publish"),
    "releases": ("releases", "releases"),
    "diff": ("releases", "diff"),
    "verify": ("releases", "verify"),
    "promote": ("releases", "promote"),
    "rollback": ("releases", "rollback"),
    "withdraw": ("releases", "withdraw"),
    "serve": ("service", "serve"),
    "status": ("service", "status"),
    "forget": ("store", "forget"),
    "clean": ("store", "clean"),
}
# What libraries say, in errors of any type, when the system refuses memory or a thread's stack.
OUT_OF_MEMORY = re.compile(
    r"(?i)out of memory|bad.alloc|(cannot|can't|failed to) (allocate|map segment|start new thread)"
    r"|resource temporarily unavailable|failed to launch worker thread"
)


def make_app(names: Iterable[str] = COMMANDS) -> typer.Typer:
    """The `tagvec` command with these subcommands. Only their modules are imported."""
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_tagvec)
    for name in names:
        module, function = COMMANDS[name]
        command = getattr(import_module(f"pipeline.cli.{module}"), function)
        app.command(name)(with_option_flags(command))
    return app


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"tagvec {version('tagvec')}")
        raise typer.Exit


def _tagvec(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Word vectors from picture tags, class prototypes from the vectors, and zero-shot scores."""


def main(arguments: list[str] | None = None) -> None:
    """Run one command. An error that a user can act on becomes one line and exit code 1."""
    # numba and torch leave a million lasting objects, which the collector would walk repeatedly.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if arguments is None:
        arguments = sys.argv[1:]
    names_a_command = arguments and arguments[0] in COMMANDS
    start_run()
    try:
        # The help and the suggestions for a typo need every command.
        app = make_app(arguments[:1] if names_a_command else COMMANDS)
        app(arguments, prog_name="tagvec")
    except (InputError, EmbeddingError, DatasetError) as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError as error:
        _fail(f"out of memory. {error}")
    except Exception as error:
        if advice := missing_extra(error):
            _fail(advice)
        if not OUT_OF_MEMORY.search(str(error)):
            raise
        _fail(f"out of memory, perhaps under a limit such as `ulimit -v`: {error}")


def _fail(message: str) -> None:
    say(f"error: {' '.join(message.split())}", "red")
    sys.exit(1)
