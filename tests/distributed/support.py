"""Clusters and blocked data for the tests."""

import os
from contextlib import contextmanager
from unittest import mock

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster
from sklearn.base import clone

import pyml

SIZES = (0, 700, 1, 0, 299, 200, 0)  # uneven, with empty blocks and a block of one row
N_ROWS = sum(SIZES)


@contextmanager
def local_cluster(n_workers=2, threads_per_worker=1, **options):
    """A client that is not the default. What starting workers does to os.environ is undone."""
    with (
        mock.patch.dict(os.environ),
        LocalCluster(
            n_workers=n_workers,
            threads_per_worker=threads_per_worker,
            protocol="tcp",
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # else it takes port 8787
            **options,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def blocked(array, sizes=SIZES):
    return None if array is None else da.from_array(array, (sizes, *array.shape[1:]))


def regression(n_rows=N_ROWS, n_columns=5):
    """Rows sorted by the target, so that no block resembles another."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns)) * rng.uniform(0.5, 3, n_columns)
    y = X @ rng.normal(size=n_columns) + 2 * rng.normal(size=n_rows)
    order = np.argsort(y)
    return X[order], y[order]


def classification(n_classes=3, **shape):
    """Text labels. Most blocks lack a class."""
    X, y = regression(**shape)
    return X, np.array(["no", "maybe", "yes"])[np.arange(len(y)) * n_classes // len(y)]


def awkward_weights():
    """Whole numbers, with some zeros, and nothing but zeros in one block."""
    weights = np.random.default_rng(1).integers(0, 4, N_ROWS).astype(float)
    weights[701:1000] = 0
    return weights


def both_fits(model, X, y=None, weights=None, sizes=SIZES, **options):
    """The model as fitted on blocks, and in memory."""
    data = [blocked(array, sizes) for array in (X, y, weights)]
    on_blocks = pyml.distributed.fit(clone(model), *data, **options)
    own = {name: options[name] for name in options.keys() - {"n_shards", "sample_size"}}
    in_memory = clone(model).fit(X, y, weights, **own)
    assert vars(on_blocks).keys() == vars(in_memory).keys()
    return on_blocks, in_memory


def assert_close(first, second, names, tolerance):
    """Attributes agree to a share of their largest entry."""
    for name in names.split():
        expected = getattr(second, name)
        scale = np.nanmax(np.abs(expected), initial=0)
        np.testing.assert_allclose(
            getattr(first, name), expected, 0, tolerance * scale, err_msg=name
        )
