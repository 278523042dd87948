"""t-SNE and UMAP: lay out a sample, and place the other rows block by block."""

import copy

import numpy as np

from pyml._core.arrays import Floats
from pyml._data import check_integer, check_random_state
from pyml.distributed._apply import on_one_thread
from pyml.distributed._dataset import Block, Dataset
from pyml.distributed._rows import Gathered
from pyml.manifold._map import NeighborMap

SAMPLE_SIZE = 50_000


def fit_map(model: NeighborMap, data: Dataset, sample_size: int = SAMPLE_SIZE) -> None:
    if not isinstance(model.init, str):
        raise ValueError(
            "On blocks, init must be 'pca' or 'random', since only a sample is laid out."
        )
    size, source = check_integer("sample_size", sample_size), Gathered.of(data)
    if source.weights is not None:
        raise ValueError(f"{type(model).__name__} takes no sample_weight.")
    rows = np.arange(min(size, source.n_rows))
    if size < source.n_rows:
        rows = np.sort(check_random_state(model.random_state).choice(source.n_rows, size, False))
    sampled = copy.copy(model).fit(source.take(rows))
    if size < source.n_rows:
        placer = on_one_thread(sampled).set_params(callback=None)
        with model._computing(data.names):
            placed = source.blocks.map(_place, shared=placer).collect()
        embedding = np.concatenate([points for points in placed if points is not None])
        embedding[rows] = sampled.embedding_
        sampled.embedding_ = embedding
    model.__dict__ = vars(sampled)


def _place(block: Block, model: NeighborMap) -> Floats:
    return np.asarray(model.transform(block.X))
