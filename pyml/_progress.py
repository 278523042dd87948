"""The progress bar that `verbose=True` shows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Real


@contextmanager
def progress(verbose: int, label: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with the number of steps done so far."""
    # LightGBM's users ask for silence with -1.
    if not verbose or (isinstance(verbose, Real) and verbose < 0):
        yield lambda done: None
        return
    from tqdm.auto import tqdm  # slow to import, and seldom needed

    with tqdm(desc=label, total=total) as bar:
        yield lambda done: bar.update(done - bar.n)
