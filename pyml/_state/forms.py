"""Holds a value to its annotation, so that no kernel meets a shape that it cannot trust.

An array is annotated with its form, as in `Annotated[Floats, "finite[k, d+1]"]`. The word is a key
of `ELEMENTS`. A letter is a size above zero that is the same throughout one state, where `d` is the
number of the user's columns, and `*` is any size. Several forms are alternatives.
"""

from collections.abc import Callable
from numbers import Integral
from types import UnionType
from typing import Annotated, Any, TypeAlias, Union, get_args, get_origin

import numpy as np
from narwhals.stable.v2 import dependencies
from scipy import sparse

Sizes: TypeAlias = dict[str, int]


def _is_finite(array: Any) -> bool:
    return bool(np.isfinite(array.data if sparse.issparse(array) else array).all())


def _are_labels(array: Any) -> bool:
    labels, pandas = array.tolist(), dependencies.get_pandas()
    objects = str | pandas.Interval if pandas else str
    is_plain = array.dtype.kind in "biufS" or all(isinstance(label, objects) for label in labels)
    return is_plain and len(set(labels)) == len(labels)


ELEMENTS: dict[str, Callable[[Any], Any]] = {
    "float": lambda array: array.dtype == np.float64,
    "finite": lambda array: array.dtype == np.float64 and _is_finite(array),
    "positive": lambda array: ELEMENTS["finite"](array) and (array > 0).all(),
    "matrix": lambda X: X.dtype in (np.float32, np.float64) and _is_finite(X),
    "index": lambda array: array.dtype == np.intp,
    "code": lambda array: array.dtype == np.int32,
    "byte": lambda array: array.dtype == np.uint8,
    "bool": lambda array: array.dtype == np.bool_,
    "struct": lambda array: array.dtype.names is not None,  # the record checks its fields
    "labels": _are_labels,
}
SCALARS: dict[Any, Any] = {int: Integral, float: float | Integral, bool: bool | np.bool_}


def fits(value: Any, hint: Any, sizes: Sizes) -> bool:
    """Whether the value has this type. A letter that is new takes its size from the value."""
    origin, arguments = get_origin(hint), get_args(hint)
    if hint is Any:
        return True
    if origin is Annotated:
        return any(_fits_array(value, form, sizes) for form in arguments[1:])
    if origin in (Union, UnionType):
        return any(fits(value, option, sizes) for option in arguments)
    if origin in (list, tuple):
        return isinstance(value, origin) and all(fits(item, arguments[0], sizes) for item in value)
    if origin is dict:
        return isinstance(value, dict) and all(
            fits(key, arguments[0], sizes) and fits(item, arguments[1], sizes)
            for key, item in value.items()
        )
    if origin is not None:
        raise TypeError(f"A record cannot check {hint}; an array needs a form.")
    if hint is int and isinstance(value, int):
        # NumPy cannot compute with a larger one.
        return not isinstance(value, bool) and abs(value) < 2**63
    return isinstance(value, SCALARS.get(hint, hint))


def within(indices: Any, stop: int, start: int = 0) -> bool:
    """Whether every index lies in range(start, stop)."""
    return bool(np.size(indices) == 0 or start <= np.min(indices) <= np.max(indices) < stop)


def divides(starts: Any, n_items: int, fewest: int) -> bool:
    """Whether these starts cut all the items into runs of at least `fewest`."""
    is_whole = starts[0] == 0 and starts[-1] == n_items and within(starts, 2**31)
    return bool(is_whole and np.diff(starts).min() >= fewest)


def _fits_array(value: Any, form: str, sizes: Sizes) -> bool:
    element, _, listed = form.removesuffix("]").partition("[")
    axes = listed.split(", ")
    is_array = isinstance(value, np.ndarray) or (element == "matrix" and sparse.issparse(value))
    if not is_array or value.ndim != len(axes):
        return False
    found = dict(sizes)  # a form that does not fit must bind no letter
    for axis, length in zip(axes, value.shape, strict=True):
        if axis.isalpha():
            found.setdefault(axis, length)
        terms = (int(term) if term.isdigit() else found.get(term, 1) for term in axis.split("+"))
        if axis != "*" and not 0 < length == sum(terms):
            return False
    if is_fit := bool(ELEMENTS[element](value)):
        sizes.update(found)
    return is_fit
