"""Turns models into JSON and arrays, and back.

None, booleans, integers, finite floats, strings and lists are themselves. Any other value is an
object with one key, which names its kind: `{"tuple": [1, 2]}`, `{"RereRidge": {...}}`,
`{"record": [name, version, {...}]}`.
"""

import datetime
import inspect
import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
from narwhals.stable.v2 import dependencies
from numpy.typing import NDArray
from scipy import sparse
from sklearn import model_selection
from sklearn.pipeline import Pipeline

from pyml._base import Estimator
from pyml._data.dates import time_zone, zone_name
from pyml._optional import require
from pyml._state import Record, restore_record
from pyml._state.format_1 import migrate
from pyml._state.public import is_public, public_class
from pyml.io.model.format_1 import PARTS


class Kind(NamedTuple):
    """How a value is taken apart into simpler ones, and built from them."""

    cls: Any
    split: Callable[[Any], Any]
    join: Callable[[Any], Any]


def _by_arguments(cls: type, *names: str) -> Kind:
    return Kind(
        cls,
        lambda value: [getattr(value, name) for name in names],
        lambda parts: cls(**dict(zip(names, parts, strict=True))),
    )


def _join_objects(parts: list[Any]) -> NDArray[np.object_]:
    shape, items = parts
    return np.fromiter(items, object, len(items)).reshape(shape)


def _join_csr(parts: list[Any]) -> Any:
    *arrays, shape = parts
    matrix = sparse.csr_array(tuple(arrays), shape)
    matrix.check_format(full_check=True)
    # SciPy skips its check of the row starts where the last one is zero.
    if (np.diff(matrix.indptr) < 0).any():
        raise ValueError("a sparse matrix has its rows out of order")
    return matrix


def _pandas() -> Any:
    return require("pandas", "This model's labels")


def _join_time(parts: list[Any]) -> Any:
    text, zone = parts
    time = _pandas().Timestamp(text)
    return time if zone is None else time.tz_convert(time_zone(zone))


def _join_random_state(state: Any) -> np.random.RandomState:
    if not 0 <= state[2] <= len(state[1]):  # NumPy trusts this position
        raise ValueError("a RandomState has its position out of range")
    generator = np.random.RandomState(0)
    generator.set_state(state)
    return generator


def _split_generator(generator: np.random.Generator) -> Any:
    if type(generator.bit_generator) is not np.random.PCG64:
        raise ValueError(f"random_state is a {type(generator.bit_generator).__name__} generator")
    return generator.bit_generator.state


def _join_generator(state: Any) -> np.random.Generator:
    bits = np.random.PCG64(0)
    bits.state = state
    return np.random.Generator(bits)


_FOLDS = ("n_splits", "shuffle", "random_state")
_DRAWS = ("n_splits", "test_size", "train_size", "random_state")
SPLITTERS = {
    **dict.fromkeys(["KFold", "StratifiedKFold", "GroupKFold", "StratifiedGroupKFold"], _FOLDS),
    **dict.fromkeys(["ShuffleSplit", "StratifiedShuffleSplit", "GroupShuffleSplit"], _DRAWS),
    **dict.fromkeys(["LeaveOneOut", "LeaveOneGroupOut"], ()),
    "TimeSeriesSplit": ("n_splits", "max_train_size", "test_size", "gap"),
}

# Parameters, labels and categories take these forms. A pipeline's `memory` is only a cache.
KINDS = {
    "float": Kind(float, repr, float),
    "tuple": Kind(tuple, list, tuple),
    "dict": Kind(dict, lambda value: [list(item) for item in value.items()], dict),
    "bytes": Kind(bytes, bytes.hex, bytes.fromhex),
    "range": Kind(range, lambda value: [value.start, value.stop, value.step], lambda p: range(*p)),
    "decimal": Kind(Decimal, str, Decimal),
    "objects": Kind(np.ndarray, lambda array: [array.shape, array.ravel().tolist()], _join_objects),
    "csr": Kind(sparse.csr_array, lambda X: [X.data, X.indices, X.indptr, X.shape], _join_csr),
    "interval": Kind(
        "pandas.Interval",
        lambda value: [value.left, value.right, value.closed],
        lambda parts: _pandas().Interval(*parts),
    ),
    "timestamp": Kind(
        "pandas.Timestamp",
        lambda time: [time.isoformat(), time.tz and zone_name(str(time.tz))],
        _join_time,
    ),
    "timedelta": Kind(
        "pandas.Timedelta", lambda span: span.value, lambda n: _pandas().Timedelta(n)
    ),
    "RandomState": Kind(np.random.RandomState, lambda rng: rng.get_state(), _join_random_state),
    "Generator": Kind(np.random.Generator, _split_generator, _join_generator),
    "Pipeline": _by_arguments(Pipeline, "steps", "verbose"),
    **{name: _by_arguments(getattr(model_selection, name), *SPLITTERS[name]) for name in SPLITTERS},
    **{
        cls.__name__: Kind(cls, cls.isoformat, cls.fromisoformat)
        for cls in (datetime.date, datetime.time, datetime.datetime)
    },
}
KIND_NAMES = {kind.cls: name for name, kind in KINDS.items()}


class Encoder:
    """The JSON refers to `arrays` by number. `models` lists the estimators and pipelines."""

    def __init__(self, include_data: bool) -> None:
        self.include_data = include_data
        self.arrays: list[NDArray[Any]] = []
        self.models: list[Any] = []
        self._numbers: dict[int, int] = {}

    def encode(self, value: Any, place: str) -> Any:
        """`place` names the value in an error."""
        value = _plain(value)
        cls = type(value)
        if value is None or cls in (bool, int, str) or (cls is float and math.isfinite(value)):
            return value
        if cls is list:
            return [self.encode(item, place) for item in value]
        if cls is np.ndarray and value.dtype.kind in "biufUSV":
            if self._numbers.setdefault(id(value), len(self.arrays)) == len(self.arrays):
                self.arrays.append(value)
            return {"array": self._numbers[id(value)]}
        if is_model(value):
            self.models.append(value)
        if isinstance(value, Record):
            stored = (value if self.include_data else value.without_data()).export()
            fields = self._encode_fields(stored, value.record_name)
            return {"record": [value.record_name, value.record_version, fields]}
        if isinstance(value, Estimator) and is_public(cls):
            return {cls.__name__: self._encode_fields(dict(vars(value)), cls.__name__)}
        if isinstance(value, StrEnum) and is_public(cls):
            return {cls.__name__: str(value)}
        name = KIND_NAMES.get(cls) or KIND_NAMES.get(
            f"{cls.__module__.split('.')[0]}.{cls.__name__}"
        )
        if name is None:
            owner = value if inspect.isroutine(value) or inspect.isclass(value) else cls
            raise ValueError(
                f"{place} is or holds {owner.__module__}.{owner.__qualname__}, which is not one of "
                "the classes that a model file may hold"
            )
        return {name: self.encode(KINDS[name].split(value), place if name != "Pipeline" else name)}

    def _encode_fields(self, fields: dict[str, Any], owner: str) -> dict[str, Any]:
        return {name: self.encode(value, f"{owner}.{name}") for name, value in fields.items()}


class Decoder:
    """Builds only `KINDS`, records and pyml's public classes. `models` are still to be checked."""

    def __init__(self, read_array: Callable[[str], NDArray[Any]], is_format_1: bool) -> None:
        self.read_array, self.is_format_1 = read_array, is_format_1
        self.models: list[Any] = []

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        ((name, content),) = value.items()
        built = self._build(name, content)
        if is_model(built):
            self.models.append(built)
        return built

    def _build(self, name: str, content: Any) -> Any:
        if name == "array":
            return self.read_array(str(content))
        if name == "record":
            return restore_record(content[0], content[1], self._decode_fields(content[2]))
        if name in KINDS:
            return KINDS[name].join(self.decode(content))
        if self.is_format_1 and name in PARTS:
            return self._decode_fields(content)
        cls = public_class(name)
        if cls is not None and issubclass(cls, StrEnum):
            return cls(content)
        if cls is not None and issubclass(cls, Estimator):
            model, fields = cls(), self._decode_fields(content)
            # A parameter that is newer than the file keeps its default.
            vars(model).update(migrate(cls, fields) if self.is_format_1 else fields)
            return model
        raise ValueError(f"it holds a {name[:80]!r}, which this pyml does not know")

    def _decode_fields(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {name: self.decode(value) for name, value in fields.items()}


def is_model(value: Any) -> bool:
    return type(value) is Pipeline or (isinstance(value, Estimator) and is_public(type(value)))


def _plain(value: Any) -> Any:
    """NumPy's, SciPy's and pandas' forms of a value, as the plainer one that equals it."""
    if isinstance(value, np.number | np.bool_ | np.character):
        return value.item()
    if sparse.issparse(value):
        return sparse.csr_array(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, np.ndarray):
        return np.asarray(
            value, value.dtype.newbyteorder("=") if not value.dtype.isnative else None
        )
    pandas = dependencies.get_pandas()
    if pandas and isinstance(value, pandas.Index | pandas.Series | pandas.DataFrame):
        return value.to_numpy()
    return value
