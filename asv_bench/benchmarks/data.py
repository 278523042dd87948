"""The data sets of the benchmarks. Large ones are made once and kept in asv_bench/.asv/data."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from scipy import sparse

CACHE = Path(__file__).parent.parent / ".asv" / "data"

Table = tuple[Any, Any]


def cached(make: Callable[[], Table]) -> Callable[[], Table]:
    @functools.wraps(make)
    def load() -> Table:
        path = CACHE / f"{make.__name__}.joblib"
        if not path.exists():
            CACHE.mkdir(parents=True, exist_ok=True)
            joblib.dump(make(), path.with_suffix(".partial"))
            path.with_suffix(".partial").rename(path)
        X, y = joblib.load(path)
        return X, y

    return load


def correlated(rng: np.random.Generator, n_rows: int, n_columns: int) -> np.ndarray:
    """Standard normal columns, plus ten shared factors with loadings of deviation 0.5."""
    X = rng.standard_normal((n_rows, n_columns))
    X += rng.standard_normal((n_rows, 10)) @ rng.normal(0, 0.5, (10, n_columns))
    return X


def linear_problem(n_rows: int, n_columns: int, n_weights: int) -> Table:
    rng = np.random.default_rng(0)
    X, coef = correlated(rng, n_rows, n_columns), np.zeros(n_columns)
    coef[rng.choice(n_columns, n_weights, replace=False)] = rng.standard_normal(n_weights)
    return X, X @ coef + rng.normal(0, 3, n_rows)


@cached
def tall() -> Table:
    return linear_problem(1_000_000, 100, 30)


@cached
def wide() -> Table:
    return linear_problem(2_000, 20_000, 100)


@cached
def concrete() -> Table:
    from pyml.datasets import load_concrete

    X, y = load_concrete(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    return X[order].astype(np.float32), y[order].astype(np.float32)


@cached
def text() -> Table:
    """200,000 x 100,000 like tf-idf: about 50 Zipf-distributed words a row, rows of unit norm."""
    rng = np.random.default_rng(0)
    n_rows, n_words, length = 200_000, 100_000, 54
    frequency = 1 / (np.arange(n_words) + 10)
    words = rng.choice(rng.permutation(n_words), n_rows * length, p=frequency / frequency.sum())
    starts = np.arange(n_rows + 1) * length
    X = sparse.csr_matrix((np.ones(len(words)), words, starts), (n_rows, n_words))
    X.sum_duplicates()
    X.data *= 1 + np.log(n_rows / np.bincount(X.indices)[X.indices])
    X.data /= np.repeat(sparse.linalg.norm(X, axis=1), np.diff(X.indptr))
    coef = rng.normal(0, 10, n_words) * (rng.random(n_words) < 0.1)
    return X, X @ coef + rng.logistic(size=n_rows)
