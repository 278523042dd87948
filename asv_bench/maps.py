"""What a race does not show of the maps: growth with the rows, a cold start, and the pictures.

python -m asv_bench.maps growth RereUMAP 1000000
python -m asv_bench.maps cold "UMAP, Fashion-50, 10k" pyml
python -m asv_bench.maps draw maps.png
"""

import resource
import sys
import time
from pathlib import Path

import numpy as np

from asv_bench.benchmarks import data
from asv_bench.benchmarks.races import RACES, maps

SAVED = data.CACHE.parent / "maps"


def many_images(n_rows: int) -> np.ndarray:
    """Rows of Fashion-50, each moved by a random mix of the steps to its ten neighbours."""
    import pyml

    X, rng = data.fashion_50()[0], np.random.default_rng(0)
    near, out = pyml.neighbor_graph(X, 10).indices, np.empty((n_rows, X.shape[1]), X.dtype)
    for part in np.array_split(out, 100):
        rows = rng.integers(0, len(X), len(part))
        steps = X[near[rows]] - X[rows, None]
        part[:] = X[rows] + np.einsum("ij,ijk->ik", rng.normal(0, 0.25, steps.shape[:2]), steps)
    return out


def growth(model: str, n_rows: str) -> None:
    X = many_images(int(n_rows))
    started = time.perf_counter()
    maps.make(f"pyml.{model}").fit(X)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{model}, {len(X):,} rows: {time.perf_counter() - started:.1f} s, {peak:.2f} GB")


def cold(name: str, entrant: str) -> None:
    """The first call in a process, with its imports and any compilation."""
    race = RACES[name]
    X, y = race.load()
    started = time.perf_counter()
    embedding = ({"pyml": race.pyml} | race.peers)[entrant](X, y)()
    seconds = time.perf_counter() - started
    lost, structure = race.quality(embedding, X), maps.distance_correlation(embedding, X)
    print(f"{name}: {entrant}: {seconds:.1f} s, lost {lost:.3f}, rank correlation {structure:.3f}")
    SAVED.mkdir(exist_ok=True)
    np.save(SAVED / f"{name}; {entrant}.npy", np.column_stack([embedding, y]))


def draw(path: str) -> None:
    """Every map that `cold` has made."""
    from matplotlib.figure import Figure

    files = sorted(SAVED.glob("*.npy"))
    figure = Figure((16, 4 * -(-len(files) // 4)), layout="constrained")
    for position, file in enumerate(files, 1):
        x, y, labels = np.load(file).T
        axes = figure.add_subplot(-(-len(files) // 4), 4, position, title=file.stem)
        axes.scatter(x, y, 2e4 / len(x), labels, cmap="tab10", linewidths=0)
    figure.savefig(Path(path))


if __name__ == "__main__":
    {"growth": growth, "cold": cold, "draw": draw}[sys.argv[1]](*sys.argv[2:])
