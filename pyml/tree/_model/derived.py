"""Credits features to the user's columns that they come from."""

from pyml._core.arrays import Floats
from pyml._data import Columns
from pyml.tree._features import DerivedFeatures


def feature_sources(columns: Columns, derived: DerivedFeatures | None) -> list[tuple[int, ...]]:
    """The user's columns that each feature comes from."""
    own = columns.sources.tolist()
    others = [] if derived is None else derived.sources
    return [(j,) for j in own] + [tuple(dict.fromkeys(own[k] for k in ks)) for ks in others]


def sum_by_column(
    by_feature: Floats, columns: Columns, derived: DerivedFeatures | None = None
) -> Floats:
    """Give each feature's amount to the user's columns that it comes from, in equal shares."""
    sums = columns.sum_by_source(by_feature[: columns.n_encoded]).copy()
    if derived is not None:
        others = feature_sources(columns, derived)[columns.n_encoded :]
        for amount, sources in zip(by_feature[columns.n_encoded :], others, strict=True):
            sums[list(sources)] += amount / len(sources)
    return sums


def importances(gains: Floats, columns: Columns, derived: DerivedFeatures | None = None) -> Floats:
    """Each column's share of the features' gains."""
    sums = sum_by_column(gains, columns, derived)
    return sums / (sums.sum() or 1)
