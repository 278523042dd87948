"""What a race does not show of the maps: growth with the rows, a cold start, and the pictures.

python -m asv_bench.maps growth RereUMAP 1000000
python -m asv_bench.maps cold "UMAP, Fashion-50, 10k" pyml
python -m asv_bench.maps draw maps.png Fashion
python -m asv_bench.maps draw maps.png helix "swiss roll" circle,500,0.05,2
python -m asv_bench.maps draw maps.png   # every shape

A shape may be followed by its rows, noise and seed. The peers' maps are kept, and made only once.
"""

import resource
import sys
import time
from ast import literal_eval

import numpy as np

from asv_bench.benchmarks import data, shapes
from asv_bench.benchmarks.races import RACES, maps
from asv_bench.benchmarks.races.race import make

SAVED = data.CACHE.parent / "maps"
DRAWN = {
    "pyml UMAP": maps.mapping("pyml.RereUMAP"),
    "umap-learn": maps.UMAP["umap-learn"],
    "pyml t-SNE": maps.mapping("pyml.RereTSNE"),
    "openTSNE": maps.TSNE["openTSNE"],
}
TABLES = {"Fashion": data.fashion, "Fashion-10k": maps.FASHION_10K}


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
    make(f"pyml.{model}").fit(X)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{model}, {len(X):,} rows: {time.perf_counter() - started:.1f} s, {peak:.2f} GB")


def cold(name: str, entrant: str) -> None:
    """The first call in a process, with its imports and any compilation."""
    race = RACES[name]
    X, y = race.load()
    started = time.perf_counter()
    embedding = ({"pyml": race.pyml} | race.peers)[entrant](X, y)()
    seconds = time.perf_counter() - started
    print(f"{name}: {entrant}: {seconds:.1f} s, {describe(embedding, X, y)}")


def describe(embedding: np.ndarray, X: np.ndarray, y: np.ndarray) -> str:
    return (
        f"{maps.tears(embedding, y)} tears, {maps.stretched_edges(embedding, X):.2%} stretched, "
        f"{maps.neighbours_lost(embedding, X):.1%} lost, "
        f"structure {maps.distance_correlation(embedding, X):.2f}"
    )


def draw(path: str, *cases: str) -> None:
    """pyml's maps beside those of the peers: a row of pictures for each case."""
    from matplotlib.figure import Figure

    cases = cases or tuple(shapes.SHAPES)
    figure = Figure((4 * len(DRAWN), 4 * len(cases)), layout="constrained")
    SAVED.mkdir(parents=True, exist_ok=True)
    for case, row in zip(
        cases, figure.subplots(len(cases), len(DRAWN), squeeze=False), strict=True
    ):
        name, *options = case.split(",")
        X, y = (
            TABLES[case]() if case in TABLES else shapes.sample(name, *map(literal_eval, options))
        )
        for (entrant, prepare), axes in zip(DRAWN.items(), row, strict=True):
            file = SAVED / f"{case}; {entrant}.npy"
            if entrant.startswith("pyml") or not file.exists():
                np.save(file, prepare(X, y)())
            embedding = np.load(file)
            title = f"{case}: {entrant}\n{describe(embedding, X, y)}"
            print(title.replace("\n", ": "), flush=True)
            colours = "tab10" if case in TABLES else "turbo"
            axes.scatter(*embedding.T, min(9, 2e4 / len(X)), y, cmap=colours, linewidths=0)
            axes.set_title(title, fontsize=9)
            axes.set_aspect("equal", "datalim")
    figure.savefig(path)


if __name__ == "__main__":
    {"growth": growth, "cold": cold, "draw": draw}[sys.argv[1]](*sys.argv[2:])
