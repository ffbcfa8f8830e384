"""Describes what tagvec offers. As a script, writes interface.json for commit 6e7d112:

PYTHONPATH=CHECKOUT_OF_6e7d112 python tests/compatibility/interface.py
"""

import inspect
import json
import re
from importlib import import_module
from pathlib import Path

import typer

import pipeline
from pipeline import cli

RECORD = Path(__file__).with_name("interface.json")
LEFT_TO_STAGE = "left to the stage"


def commands():
    """Each command's arguments, in order, and its flags by every spelling."""
    app = cli.app if hasattr(cli, "app") else cli.make_app()  # 6e7d112 has `app`
    group = typer.main.get_command(app)
    described = {}
    for name, command in {"tagvec": group, **group.commands}.items():
        arguments, flags = [], {}
        for parameter in command.params:
            if parameter.param_type_name == "argument":
                arguments.append({"values": parameter.nargs, "required": parameter.required})
            else:
                for spelling in parameter.opts:
                    flags[spelling] = flag(parameter)
                for spelling in parameter.secondary_opts:
                    flags[spelling] = {"values": 0, "negates": True}
        described[name] = {"arguments": arguments, "flags": flags}
    return described


def flag(option):
    return {
        "values": 0 if option.is_flag else option.nargs,
        "repeatable": option.multiple,
        "required": option.required,
        "default": default_of(option),
    }


def default_of(option):
    """The flag's own default or, if it leaves that to its stage, the one that its help states."""
    if option.secondary_opts and option.default is None:
        return LEFT_TO_STAGE
    if option.is_flag:
        return bool(option.default)
    if isinstance(option.default, str | int | float | Path):
        text = str(option.default)
    elif isinstance(option.show_default, str):
        text = option.show_default
    elif stated := re.search(r"\[default: (\w[^\] ]*)\]", option.help or ""):
        text = stated[1]
    else:
        return None
    try:
        return float(text)
    except ValueError:
        return text


def parameters(function):
    return [
        {"name": each.name, "kind": each.kind.name, "default": default_of_parameter(each)}
        for each in inspect.signature(function).parameters.values()
    ]


def default_of_parameter(parameter):
    return "required" if parameter.default is parameter.empty else repr(parameter.default)


def functions():
    return {name: parameters(getattr(pipeline, name)) for name in pipeline.__all__}


def released_interface():
    """This reaches into modules that only the released commit has."""
    config = import_module("pipeline.runner.config")
    options = import_module("pipeline.runner.options")

    tables = {"": config.Config, **config.TABLES}
    return {
        "commands": commands(),
        "config": {
            table: [key for key in model.model_fields if table or key not in config.TABLES]
            for table, model in tables.items()
        },
        "choices": {
            "models": list(options.MODELS),
            "recipes": [*options.PARTS, options.BEST],
            "trainers": {name: list(engines) for name, engines in options.TRAINERS.items()},
            "formats": list(options.FORMATS),
            "columns": list(options.USUAL_COLUMNS),
            "exports": list(options.EXPORTS),
        },
        "functions": functions(),
    }


if __name__ == "__main__":
    RECORD.write_text(json.dumps(released_interface(), indent=1) + "\n")
