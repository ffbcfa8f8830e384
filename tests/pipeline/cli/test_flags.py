from typing import Annotated

import pytest
import typer
from pydantic import Field

from pipeline.cli.flags import Only, with_option_flags
from pipeline.engine.options import Options
from pipeline.errors import InputError
from pipeline.workflows.config import TABLES, Config


class PaintOptions(Options):
    coats: int = Field(default=2, ge=1, description="Layers of paint.")
    prime_first: bool = Field(default=True, description="Start with a primer.")
    gloss: bool = Field(default=False, description="End with a varnish.")


def parsed(annotation, *arguments):
    calls = []

    def paint(wall: str, *, options: annotation):
        calls.append((wall, options))

    app = typer.Typer()
    app.command()(with_option_flags(paint))
    app(list(arguments), standalone_mode=False)
    return calls[0]


def test_each_field_becomes_a_flag():
    given = parsed(PaintOptions, "north", "--coats", "3", "--no-prime-first", "--gloss")
    assert given == ("north", PaintOptions(coats=3, prime_first=False, gloss=True))


def test_a_flag_that_is_not_given_leaves_its_field_unset():
    _, options = parsed(PaintOptions, "north")
    assert (options, options.model_fields_set) == (PaintOptions(), set())


def test_a_bad_value_is_named_by_its_flag():
    with pytest.raises(InputError, match=r"`coats`: .* greater than or equal to 1"):
        parsed(PaintOptions, "north", "--coats", "0")


def test_a_command_can_offer_only_some_fields():
    some = Annotated[PaintOptions, Only("coats")]
    assert parsed(some, "north", "--coats", "1")[1].coats == 1
    with pytest.raises(Exception, match="No such option"):
        parsed(some, "north", "--gloss")


def test_every_config_key_has_its_help():
    for table in (Config, *TABLES.values()):
        fields = table.model_fields
        undescribed = {name for name in fields if not fields[name].description}
        assert undescribed <= (TABLES.keys() if table is Config else set()), table
