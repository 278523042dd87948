"""How an estimator holds its state, and shows it as attributes with a trailing underscore."""

from dataclasses import replace
from typing import Any, Generic, Self, TypeVar, overload

from sklearn.exceptions import NotFittedError

from pyml._state.records import State

_State = TypeVar("_State", bound=State, covariant=True)
_Value = TypeVar("_Value")


class Snapshot(Generic[_State]):
    """Declares an estimator's `_state`. A fit's one assignment to it hides this descriptor."""

    def __init__(self, state_type: type[_State]) -> None:
        self.state_type = state_type

    @overload
    def __get__(self, model: None, owner: type) -> Self: ...
    @overload
    def __get__(self, model: object, owner: type) -> _State: ...
    def __get__(self, model: object, owner: type) -> Self | _State:
        if model is None:
            return self
        raise NotFittedError(f"This {owner.__name__} is not fitted yet; call fit first.")


class Fitted(Generic[_Value]):
    """Shows the state's `coef` as `coef_`. With `absent`, None raises and gives this reason."""

    def __init__(self, absent: str | None = None) -> None:
        self.absent = absent

    def __set_name__(self, owner: type, name: str) -> None:
        self.field = name.removesuffix("_")

    @overload
    def __get__(self, model: None, owner: type) -> Self: ...
    @overload
    def __get__(self, model: object, owner: type) -> _Value: ...
    def __get__(self, model: Any, owner: type) -> Any:
        if model is None:
            return self
        value = getattr(model._state, self.field)
        if value is None and self.absent:
            raise AttributeError(f"This {owner.__name__} has no {self.field}_: {self.absent}.")
        return value

    def __set__(self, model: Any, value: _Value) -> None:
        state = model._state
        if self.field not in state.__dataclass_fields__:
            raise AttributeError(f"{self.field}_ follows from the fit, and cannot be set.")
        state = replace(state, **{self.field: value})
        state.check()
        model._state = state
