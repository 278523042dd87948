"""The progress bar that `verbose=True` shows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(verbose: int, label: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with the number of steps done so far."""
    if not verbose or verbose < 0:  # LightGBM's users ask for silence with -1
        yield lambda done: None
        return
    from tqdm.auto import tqdm  # slow to import, and seldom needed

    with tqdm(desc=label, total=total) as bar:
        yield lambda done: bar.update(done - bar.n)
