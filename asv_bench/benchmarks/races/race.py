"""What a workload consists of."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

# Takes the data, does any set-up that is not to be timed, and returns the call to time.
Entrant = Callable[..., Callable[[], Any]]


@dataclass(frozen=True)
class Race:
    """pyml against its peers on one job.

    `quality(result, *data)` is lower for a better result, and pyml's may exceed the best peer's by
    the share `slack`. `target` is the wanted ratio of the fastest peer's time to pyml's.
    `flaws(result, *data)` names further figures, in which pyml may not exceed the peer `reference`.
    """

    name: str
    load: Callable[[], tuple[Any, ...]]
    pyml: Entrant
    peers: dict[str, Entrant]
    quality: Callable[..., float]
    slack: float
    target: float
    flaws: Callable[..., dict[str, float]] = lambda *_: {}
    reference: str | None = None


def make(path: str, /, **parameters: Any) -> Any:
    """Construct a class by its dotted name, so that a process imports only the library it times."""
    module, _, name = path.rpartition(".")
    return getattr(import_module(module), name)(**parameters)


def fitting(path: str, **parameters: Any) -> Entrant:
    """Time `fit`. A callable parameter is first applied to the data."""

    def prepare(X: Any, y: Any, *_: Any) -> Callable[[], Any]:
        values = {key: item(X, y) if callable(item) else item for key, item in parameters.items()}
        return lambda: make(path, **values).fit(X, y)

    return prepare


def predicting(fit: Entrant, method: str = "predict", n_rows: int | None = None) -> Entrant:
    """Time a fitted model on the held-out rows, or on the training rows if none are held out."""

    def prepare(*data: Any) -> Callable[[], Any]:
        call, rows = getattr(fit(*data)(), method), data[-2][:n_rows]
        return lambda: call(rows)

    return prepare
