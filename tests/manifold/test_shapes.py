"""Maps of known shapes show no groups that the shapes lack."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from scipy.stats import spearmanr

from pyml import RereUMAP
from tests.manifold.support import groups, nearest, purity, radius


def helix(rng, n_rows=3000, noise=0.02):
    t = np.linspace(0, 1, n_rows)
    X = np.column_stack([np.cos(10 * np.pi * t), np.sin(10 * np.pi * t), 1.5 * t])
    return X + rng.normal(0, noise, X.shape)


def ring(rng, n_rows):
    t = np.linspace(0, 2 * np.pi, n_rows, endpoint=False)
    return np.column_stack([np.cos(t), np.sin(t), 0 * t]) + rng.normal(0, 0.02, (n_rows, 3))


def longest_step(curve):
    """Between runs of five rows along a curve, in units of its radius."""
    means = curve.reshape(-1, 5, curve.shape[1]).mean(axis=1)
    return np.linalg.norm(np.diff(means, axis=0), axis=1).max() / radius(curve)


@pytest.mark.parametrize(("n_rows", "noise"), [(3000, 0.02), (1500, 0.02)])
def test_a_helix_stays_whole(kind, rng, n_rows, noise):
    X, order = helix(rng, n_rows, noise), rng.permutation(n_rows)
    assert longest_step(kind().fit_transform(X[order])[order.argsort()]) < 0.2


def test_the_measure_sees_the_tears_of_a_start_that_ignores_the_graph(rng):
    assert longest_step(RereUMAP(init="pca").fit_transform(helix(rng))) > 0.2


@pytest.mark.parametrize(
    "model", [RereUMAP(init="spectral"), RereUMAP(1), RereUMAP(3), RereUMAP(spread=5)], ids=str
)
def test_a_helix_stays_whole_under_other_settings(model, rng):
    assert longest_step(model.fit_transform(helix(rng))) < 0.2


def test_a_circle_is_a_ring_without_lobes(kind, rng):
    embedding = kind().fit_transform(ring(rng, 2000))
    radii = np.linalg.norm(embedding - embedding.mean(axis=0), axis=1)
    assert radii.std() < 0.08 * radii.mean()
    assert longest_step(np.vstack([embedding, embedding[:5]])) < 0.2


def test_a_swiss_roll_lies_flat(kind, rng):
    t, height = 1.5 * np.pi * (1 + 2 * rng.random(2000)), 21 * rng.random(2000)
    X = np.column_stack([t * np.cos(t), height, t * np.sin(t)])
    embedding, flat = kind().fit_transform(X), np.column_stack([t**2 / 2, height])
    lengths = np.linalg.norm(embedding[nearest(X, 10)] - embedding[:, None], axis=2)
    assert np.mean(lengths > radius(embedding) / 4) < 0.01
    assert spearmanr(pdist(flat[:300]), pdist(embedding[:300])).statistic > 0.95


def test_linked_rings_come_apart(kind, rng):
    X = np.vstack([ring(rng, 800), ring(rng, 800)[:, [0, 2, 1]] + [1, 0, 0]])
    first, second = np.split(kind().fit_transform(X), 2)
    assert max(longest_step(first), longest_step(second)) < 0.25
    assert np.linalg.norm(first.mean(axis=0) - second.mean(axis=0)) > radius(first) + radius(second)


def test_hundreds_of_components_keep_their_arrangement(rng):
    X, labels = groups(rng, 400, 6, 2, apart=1e5)
    embedding = RereUMAP(n_neighbors=4).fit_transform(X)
    assert purity(embedding, labels) > 0.95
    assert spearmanr(pdist(X[:400]), pdist(embedding[:400])).statistic > 0.8


def test_a_small_component_lies_outside_a_large_one_around_it(kind, rng):
    shell = rng.normal(size=(600, 3))
    X = np.vstack([shell / np.linalg.norm(shell, axis=1)[:, None], rng.normal(0, 0.01, (40, 3))])
    embedding = kind().fit_transform(X)
    spacing = np.median(np.sort(cdist(embedding[:600], embedding[:600]))[:, 1])
    assert cdist(embedding[:600], embedding[600:]).min() > 5 * spacing


def test_a_weakly_linked_group_leaves_room_for_the_rest(rng):
    X = rng.normal(size=(2000, 10))
    X[:40] = 0.3 * X[:40] + 12 * np.eye(10)[0]
    X[40] = 7.3 * np.eye(10)[0]  # the one link
    distances = np.linalg.norm((E := RereUMAP().fit_transform(X)) - np.median(E, axis=0), axis=1)
    assert distances.max() < 6 * np.quantile(distances, 0.9)
