"""Checks for a model of your own."""

from pipeline.plugins.protocols import ModelPlugin

__all__ = ["check_model"]


def check_model(model: str | type[ModelPlugin] | ModelPlugin) -> None:
    """Raise an `AssertionError` that names the first rule for models that this one breaks."""
    from pipeline.errors import InputError
    from pipeline.plugins.contract import broken_rule
    from pipeline.plugins.loading import name_of
    from pipeline.plugins.models import checked_model_name

    try:
        problem = broken_rule(checked_model_name(name_of(model)))
    except InputError as error:
        raise AssertionError(str(error)) from error
    if problem:
        raise AssertionError(problem)
