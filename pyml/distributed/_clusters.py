"""k-means and mixtures: the usual drivers, with one round for each iteration."""

import hashlib
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from pyml._core.arrays import Codes, Floats, Indices
from pyml._distances.groups import GroupMeans
from pyml.cluster import KMeansPlusPlus
from pyml.cluster._cloud import Cloud, Description, MatrixCloud, label_rows
from pyml.cluster._clusterer import TrainingRows
from pyml.cluster._em import Mixture, Moments
from pyml.cluster._grouping import Grouping, weighted_sum
from pyml.cluster._lloyd import Partition, on_sphere
from pyml.cluster._mixture import _MixtureModel
from pyml.distributed._blocks import Blocks, add
from pyml.distributed._columns import Columns
from pyml.distributed._dataset import Block, Dataset
from pyml.distributed._seeding import Leaders, cloud_of, parallel_start, squares_to


def fit_clusters(model: KMeansPlusPlus | _MixtureModel, data: Dataset) -> None:
    blocks = data.numeric().blocks
    with model._computing(data.names):
        columns = blocks.map(Columns.of).reduce(Columns.merge)
    cloud = partial(BlockCloud, blocks.kept(columns.n_bytes), columns)
    model._fit_rows(TrainingRows(data.n_columns, data.names, columns.is_dense, cloud))


class BlockCloud(Cloud):
    """Rows in blocks, which keep no state between rounds."""

    def __init__(
        self, blocks: Blocks[Block], columns: Columns, normalized: bool, threads: int
    ) -> None:
        self.blocks, self.clouds = blocks, blocks.map(cloud_of, normalized)
        self.columns, self.normalized, self.threads = columns, normalized, threads
        self.n_points, self.total_weight = columns.n_counted, columns.total_weight

    def find_start(self, n_centres: int, rng: np.random.Generator) -> Floats:
        return parallel_start(
            self.blocks, self.columns, self.normalized, n_centres, rng, self.threads
        )

    def group(self, centres: Floats) -> Grouping:
        return _BlockGrouping(self, centres)

    def all_labels(self, partition: Partition) -> Codes:
        return partition.labels

    def hard_moments(self, centres: Floats, is_diagonal: bool) -> Moments:
        return self.clouds.map(MatrixCloud.hard_moments, centres, is_diagonal).reduce(add)

    def soft_moments(self, mixture: Mixture) -> Moments:
        return self.clouds.map(MatrixCloud.soft_moments, mixture).reduce(add)

    def describe(self, mixture: Mixture) -> Description:
        parts = filter(None, self.blocks.map(_describe, mixture).collect())
        labels, densities, weights, inertias = zip(*parts, strict=True)
        return Description(
            np.concatenate(labels),
            np.concatenate(densities),
            None if weights[0] is None else np.concatenate(weights),
            sum(inertias),
        )


class _Groups(NamedTuple):
    """Each group's weight and its weighted sum around its centre, and a hash of the labels."""

    masses: Floats
    sums: Floats
    inertia: float
    fingerprint: bytes

    @classmethod
    def of(cls, cloud: MatrixCloud, centres: Floats, with_inertia: bool) -> Self:
        labels, groups = cloud.nearest(centres), GroupMeans(cloud.points, cloud.weights, centres, 1)
        groups.assign(labels)
        sums = (groups.means() - centres) * groups.masses[:, None]
        inertia = (
            weighted_sum(squares_to(cloud, centres, labels), cloud.weights) if with_inertia else 0
        )
        return cls(groups.masses, sums, inertia, hashlib.sha256(labels.data).digest())

    def merge(self, other: Self) -> Self:
        return type(self)(*add(tuple(self), tuple(other)))


class _BlockGrouping(Grouping):
    def __init__(self, cloud: BlockCloud, centres: Floats) -> None:
        self.cloud, self.centres = cloud, centres
        self.groups = self._regroup(with_inertia=True)

    def first_inertia(self) -> float:
        return self.groups.inertia

    def empty(self) -> Indices:
        return np.flatnonzero(self.groups.masses == 0)

    def step(self) -> tuple[float, bool, bool]:
        old, before = self.centres, self.groups
        means = old + before.sums / np.where(before.masses > 0, before.masses, 1)[:, None]
        self.centres = on_sphere(means, old) if self.cloud.normalized else means
        self.groups = self._regroup(with_inertia=False)
        gain = float(before.masses @ np.square(self.centres - old).sum(axis=1))
        return gain, self.groups.fingerprint != before.fingerprint, not before.masses.all()

    def farthest(self, count: int) -> Floats:
        return self.cloud.clouds.map(_farthest, self.centres, count).reduce(Leaders.merge).points

    def finish(self) -> tuple[Codes, Floats, float]:
        parts = self.cloud.blocks.map(_label, self.centres, self.cloud.normalized).collect()
        labels, inertias = zip(*filter(None, parts), strict=True)
        return np.concatenate(labels), np.array(self.groups.masses), sum(inertias)

    def _regroup(self, with_inertia: bool) -> _Groups:
        return self.cloud.clouds.map(_Groups.of, self.centres, with_inertia).reduce(_Groups.merge)


def _farthest(cloud: MatrixCloud, centres: Floats, count: int) -> Leaders:
    return Leaders.of(cloud, squares_to(cloud, centres, cloud.nearest(centres)), count)


def _label(block: Block, centres: Floats, normalized: bool) -> tuple[Codes, float]:
    """The labels of all rows, and the inertia."""
    labels, cloud = label_rows(block.X, None, centres, normalized, 1), cloud_of(block, normalized)
    if cloud is None:
        return labels, 0.0
    own = labels if block.weights is None else labels[block.weights > 0]
    return labels, weighted_sum(squares_to(cloud, centres, own), cloud.weights)


def _describe(block: Block, mixture: Mixture) -> Description:
    return MatrixCloud(block.X, block.weights, False, 1).describe(mixture)
