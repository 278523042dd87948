"""The inputs of a graph. Their types, and whether one matrix serves, follow from what is read."""

from collections.abc import Collection
from typing import Any

import numpy as np

from pyml.export._graph.protobuf import Port, writable
from pyml.export._graph.table import NUMBERS, Computed, Feed, Table
from pyml.export._graph.values import INPUT, Value, concatenate

MATRIX = "X"


class Inputs:
    """The user's columns. Each read gives a value that is only defined by `connect`."""

    def __init__(self, n_columns: int, names: list[str] | None, is_single: bool) -> None:
        self.n_columns, self.names, self.is_single = n_columns, names, is_single
        self._feeds: dict[int, Feed] = {}
        self._matrices: list[tuple[Value, list[int]]] = []
        self._vectors: list[tuple[Value, int]] = []

    @property
    def table(self) -> Table:
        return Table([(self, j) for j in range(self.n_columns)])

    def numbers(self, positions: list[int]) -> Value:
        for j in positions:
            self._note(j, NUMBERS)
        self._matrices.append((value := Value("Identity"), positions))
        return value

    def vector(self, position: int, feed: Feed) -> Value:
        self._note(position, feed)
        self._vectors.append((value := Value("Identity"), position))
        return value

    def connect(self, reserved: Collection[str]) -> tuple[dict[str, Port], list[dict[str, Any]]]:
        """The inputs by name, and what to tell of each. None takes a `reserved` name."""
        are_numbers = all(feed.dtype is np.float64 for feed in self._feeds.values())
        return self._as_matrix() if self.names is None and are_numbers else self._as_table(reserved)

    def _as_matrix(self) -> tuple[dict[str, Port], list[dict[str, Any]]]:
        port = self._port(NUMBERS, (self.n_columns,))
        matrix = Computed(self._widened(port), self.n_columns, self.is_single)
        for value, positions in self._matrices:
            value.inputs = (matrix.numbers(positions),)
        for value, position in self._vectors:
            value.inputs = (matrix.vector(position, NUMBERS),)
        return {MATRIX: port}, [{"input": MATRIX} | _described(NUMBERS)]

    def _as_table(self, reserved: Collection[str]) -> tuple[dict[str, Port], list[dict[str, Any]]]:
        ports: dict[str, Port] = {}
        described, vectors = [], {}
        labels = {j: self._label(j) for j in sorted(self._feeds)}
        taken = {"", *reserved, *labels.values()}
        for j, label in labels.items():
            name = writable(label)
            if not name or name in reserved or name in ports:
                while name in taken or name in ports:
                    name += "_"
            ports[name] = self._port(self._feeds[j], ())
            vectors[j] = self._widened(ports[name])
            described.append({"input": name, "column": label} | _described(self._feeds[j]))
        columns = {j: vector.unsqueeze() for j, vector in vectors.items()}
        for value, positions in self._matrices:
            value.inputs = (concatenate([columns[j] for j in positions]),)
        for value, position in self._vectors:
            value.inputs = (vectors[position],)
        return ports, described

    def _port(self, feed: Feed, shape: tuple[int, ...]) -> Port:
        dtype = np.float32 if self.is_single and feed is NUMBERS else feed.dtype
        return Port(Value(INPUT), dtype, shape, f"{feed.holds}; a gap is {feed.gap or 'empty'}")

    @staticmethod
    def _widened(port: Port) -> Value:
        return port.value.astype(np.float64) if port.dtype is np.float32 else port.value

    def _label(self, position: int) -> str:
        return f"x{position}" if self.names is None else self.names[position]

    def _note(self, position: int, feed: Feed) -> None:
        """Several members or steps may read one column."""
        known = self._feeds.setdefault(position, feed)
        if known is feed or (feed is NUMBERS and known.dtype is np.float64):
            return
        if known.dtype is not feed.dtype:
            raise ValueError(
                f"Column {self._label(position)!r} is read both as {known.holds} and as "
                f"{feed.holds}, but an ONNX input has one type."
            )
        levels = list(dict.fromkeys([*known.levels, *feed.levels]))
        self._feeds[position] = feed._replace(levels=levels)


def _described(feed: Feed) -> dict[str, Any]:
    levels = {"levels": sorted(feed.levels)} if feed.levels else {}
    return {"holds": feed.holds, "gap": feed.gap} | levels
