"""Grows single trees on given derivatives, and follows them naively."""

from dataclasses import dataclass

import numpy as np

from pyml._source.lockstep import alone
from pyml.tree._binning.bins import Bins
from pyml.tree._binning.feature_matrix import FeatureMatrix
from pyml.tree._boost.growth.binned import BinnedTable
from pyml.tree._boost.growth.grower import Grower
from pyml.tree._boost.growth.grown import GrownTrees
from pyml.tree._boost.growth.settings import TreeSettings
from pyml.tree._model.level_sets import unpack_level_sets


@dataclass
class Tree:
    records: np.ndarray
    level_sets: np.ndarray
    leaves: np.ndarray

    @classmethod
    def of(cls, grower):
        store = GrownTrees()
        store.add(grower)
        records, _, level_sets = store.first(1)
        return cls(records.copy(), level_sets, grower.leaves())

    @property
    def splits(self):
        return self.records[self.records["child"] > 0]

    @property
    def depths(self):
        depths = np.zeros(len(self.records), int)
        for node in np.flatnonzero(self.records["child"]):
            depths[self.records["child"][node] + np.arange(2)] = depths[node] + 1
        return depths


class Problem:
    """The rows of X beyond the gradients are validation rows."""

    def __init__(self, X, gradients, hessians=None, n_levels=None, form=np.asarray):
        self.matrix = FeatureMatrix(form(X))
        self.bins = Bins.learn(self.matrix, None, None, n_levels or {}, 255, 65535, 1)
        self.gradients = np.asarray(gradients, np.float32).astype(float)
        hessians = np.ones(len(gradients)) if hessians is None else hessians
        self.hessians = np.asarray(hessians, np.float32).astype(float)
        self.binned = np.column_stack(
            [
                np.where(np.isnan(X[:, column]), 0, 1 + np.searchsorted(edges, X[:, column]))
                for column, edges in zip(
                    self.bins.columns,
                    np.split(self.bins.edges, np.cumsum(self.bins.n_edges)[:-1]),
                    strict=True,
                )
            ]
        )

    def derivatives(self, rows=slice(None)):
        """The padded gradients and hessians of some rows, and the sums of all."""
        g, h = self.gradients, self.hessians
        sums = np.array([np.abs(g).sum(), h.sum(), g @ g])
        return *(np.pad(values[rows], (0, 16)).astype(np.float32) for values in (g, h)), sums

    def grower(self, threads=1, **settings):
        table = BinnedTable(self.bins, [(self.matrix, None)], 1)
        return Grower(table, TreeSettings(**settings), len(self.gradients), threads=threads)

    def grow(self, seed=0, **settings):
        grower = self.grower(**settings)
        alone(grower.grow(*self.derivatives(), seed))
        return Tree.of(grower)

    def shard(self, start, stop, seed=0, **settings):
        """A grower of some rows, and its steps."""
        rows = np.arange(start, stop)
        table = BinnedTable(self.bins, [(self.matrix, rows)], 1)
        threads = settings.pop("threads", 1)
        grower = Grower(
            table, TreeSettings(**settings), len(rows), None, threads, start, len(self.gradients)
        )
        return grower, grower.grow(*self.derivatives(rows), seed)

    def rows_by_node(self, tree):
        """A mask of the rows in each node."""
        masks = [np.ones(len(self.binned), bool)]
        for node, record in enumerate(tree.records):
            if record["child"]:
                bins, gaps_right = self.binned[:, record["feature"]], bool(record["missing_right"])
                if self.bins.is_categorical[record["feature"]]:
                    _, levels = unpack_level_sets([record["bin"]], tree.level_sets)
                    right = np.isin(bins - 1, levels) != gaps_right
                else:
                    right = np.where(bins == 0, gaps_right, bins > record["bin"])
                masks += [masks[node] & ~right, masks[node] & right]
        return masks

    def gain(self, rows, right, reg_lambda=1, reg_alpha=0, min_child_weight=1e-3, **limits):
        """Of sending some of the rows right; minus infinity if that breaks a limit."""

        def leaf(own):
            gradient, curvature = self.gradients[own].sum(), self.hessians[own].sum() + reg_lambda
            pull = np.sign(gradient) * max(abs(gradient) - reg_alpha, 0)
            return pull**2 / curvature, -pull / curvature

        sides = rows & ~right, rows & right
        if min(side.sum() for side in sides) < limits.get("min_samples_leaf", 1):
            return -np.inf
        if min(self.hessians[side].sum() for side in sides) < min_child_weight:
            return -np.inf
        (low_score, low), (high_score, high) = map(leaf, sides)
        if "directions" in limits and limits["directions"][0] * (high - low) < 0:
            return -np.inf
        return low_score + high_score - leaf(rows)[0]

    def cuts(self, features=None):
        """The rows that each threshold sends right, with the gaps on either side."""
        for bins in self.binned.T[slice(None) if features is None else features]:
            for last in np.unique(bins[bins > 0]):
                yield bins > last
                if not bins.all():
                    yield (bins > last) | (bins == 0)

    def best_cut(self, rows, features=None, **settings):
        gains = ((self.gain(rows, right, **settings), right) for right in self.cuts(features))
        return max(gains, key=lambda pair: pair[0])


def mixed_problem(rng, n_rows, n_validation=0, n_levels=(7, 300), **options):
    """Numbers, a flag, gaps and zeros, then categories."""
    size = n_rows + n_validation
    X = rng.normal(size=(size, 5)) * (rng.random((size, 5)) < 0.8)
    X[:, 1] = X[:, 1] > 0
    X = np.column_stack([X, *(rng.integers(0, count, size) for count in n_levels)])
    signal = X[:, 0] * X[:, 1] + np.sin(X[:, 2:]).sum(axis=1) + rng.normal(0, 0.3, size)
    X[rng.random(X.shape) < 0.05 * (np.arange(X.shape[1]) % 2 == 0)] = np.nan
    X[n_rows::3, 3] = np.nan  # gaps that only the validation rows have
    levels = dict(enumerate(n_levels, 5))
    return Problem(X, signal[:n_rows], rng.uniform(0.2, 1, n_rows), levels, **options)
