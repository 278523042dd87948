"""What `save` and `load` both ask of a model, so that neither accepts what the other refuses."""

from typing import Any

from sklearn.pipeline import Pipeline

from pyml._base import check_state, state_of
from pyml.io.model.values import is_model

# Beside the parameters: the fit, and what `set_output` stores.
OTHER_ATTRIBUTES = {"_state", "_sklearn_output_config"}


def check_models(model: Any, innermost_first: list[Any]) -> None:
    """Raise `ValueError` unless all are sound. Parameters are checked where they are used."""
    if not is_model(model):
        raise ValueError(f"a {type(model).__name__} is neither an estimator nor a Pipeline")
    for part in innermost_first:
        (_check_pipeline if type(part) is Pipeline else _check_estimator)(part)


def models_needing_rows(models: list[Any]) -> list[str]:
    """The names of those that would lose a use without their training rows."""
    return [type(m).__name__ for m in models if (state := state_of(m)) and state.needs_rows]


def _check_estimator(model: Any) -> None:
    owner = type(model).__name__
    if unknown := vars(model).keys() - vars(type(model)()).keys() - OTHER_ATTRIBUTES:
        raise ValueError(f"{owner} has attributes that are not pyml's: {sorted(unknown)}")
    if not isinstance(vars(model).get("_sklearn_output_config", {}), dict):
        raise ValueError(f"{owner} has a malformed output format")
    check_state(model)


def _check_pipeline(pipeline: Pipeline) -> None:
    steps = [step for name, step in pipeline.steps if isinstance(name, str)]
    if not 0 < len(steps) == len(pipeline.steps) or not all(map(_is_step, steps)):
        raise ValueError("a step of the Pipeline is not a named pyml estimator")


def _is_step(step: Any) -> bool:
    return is_model(step) or step is None or (isinstance(step, str) and step == "passthrough")
