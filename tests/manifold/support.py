"""Data and figures of quality for the tests of the maps."""

import numpy as np
from scipy.spatial import KDTree


def groups(rng, n_groups=6, size=60, n_columns=10, apart=5):
    labels = np.arange(n_groups * size) % n_groups
    centres = apart * rng.normal(size=(n_groups, n_columns))
    return centres[labels] + rng.normal(size=(len(labels), n_columns)), labels


def nearest(A, k):
    return KDTree(A).query(A, k + 1)[1][:, 1:]


def purity(embedding, labels):
    return np.mean(labels[nearest(embedding, 5)] == labels[:, None])


def kept(embedding, X):
    return (nearest(X, 10)[:, :, None] == nearest(embedding, 10)[:, None]).any(axis=2).mean()


def radius(embedding):
    return np.sqrt(embedding.var(axis=0).sum())
