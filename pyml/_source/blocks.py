"""A list of blocks: take a statistic of each, and merge the statistics in a fixed order."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Data, Floats

_Value = TypeVar("_Value", covariant=True)
_Result = TypeVar("_Result")


class Block(NamedTuple):
    """Some rows, and the threads that work on them may use.

    The weights are checked and keep the user's scale. One block's may all be zero.
    """

    number: int
    X: Data
    y: Data
    weights: Floats | None
    threads: int = 1
    offsets: Floats | None = None  # added to the scores, in their shape

    @property
    def n_counted(self) -> int:
        """The rows of positive weight."""
        return int(self.X.shape[0] if self.weights is None else np.count_nonzero(self.weights))

    @property
    def has_weight(self) -> bool:
        return self.weights is None or bool(self.weights.any())


class Blocks(ABC, Generic[_Value]):
    """One value for each block of rows. None stands for no rows, and no function is given it.

    Whatever `map` derives stays beside its block for later rounds. In memory it is computed once;
    elsewhere it may be computed anew in any round, so it can hold caches but no other state.
    """

    @abstractmethod
    def map(
        self,
        function: Callable[..., _Result | None],
        *arguments: Any,
        each: Sequence[Any] | None = None,
        shared: Any = None,
    ) -> "Blocks[_Result]":
        """`function(value, [shared], [each[i]], *arguments)`. All of these must pickle.

        `shared` is for a large value, which goes to each worker once instead of with each task.
        """

    @abstractmethod
    def collect(self) -> list[_Value | None]:
        """All values, in this process. Their arrays may be read-only."""

    @abstractmethod
    def reduce_lists(self, merge: Callable[[list[Any]], Any], n_values: int) -> _Value:
        """Merge runs of neighbours, as long as is affordable for statistics of `n_values` each.

        The order depends on nothing but the number of blocks. A lone statistic is not merged.
        """

    @abstractmethod
    def kept(self, n_bytes: float) -> "Blocks[_Value]":
        """The same values, held between rounds if there is room for `n_bytes` in all."""

    def reduce(self, merge: Callable[[Any, Any], Any]) -> _Value:
        """Merge neighbours, two at a time."""
        return self.reduce_lists(functools.partial(functools.reduce, merge), 1)

    def concatenate(self) -> NDArray[Any]:
        """The blocks' arrays, one after another."""
        parts: list[Any] = [part for part in self.collect() if part is not None]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


def add(first: Any, second: Any) -> Any:
    """The sum of two numbers or arrays, or of two tuples or lists of them."""
    if isinstance(first, tuple | list):
        sums = map(add, first, second)
        return type(first)(*sums) if hasattr(first, "_fields") else type(first)(sums)
    return first + second
