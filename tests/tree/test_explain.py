"""TreeSHAP against the definition of Shapley values."""

from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose

pytestmark = pytest.mark.kernel


def expected_output(tree, row, known, node=0):
    """Follow the row at known columns, and the training weight elsewhere."""
    if tree.is_leaf[node]:
        return tree.value[node]
    children, column = [tree.left[node], tree.right[node]], tree.feature[node]
    if column not in known:
        return (
            sum(tree.weight[c] * expected_output(tree, row, known, c) for c in children)
            / tree.weight[node]
        )
    if np.isnan(row[column]):
        left = tree.missing_goes_left[node]
    elif (levels := tree.left_categories(node)) is not None:
        left = row[column] in levels
    else:
        left = row[column] <= tree.threshold[node]
    return expected_output(tree, row, known, children[not left])


def shapley(tree, row):
    values, orders = [0] * len(row), list(permutations(range(len(row))))
    for order in orders:
        outputs = [expected_output(tree, row, order[:size]) for size in range(len(row) + 1)]
        for column, before, after in zip(order, outputs, outputs[1:], strict=False):
            values[column] += (after - before) / len(orders)
    return np.array(values)


@pytest.fixture
def table(rng):
    X = np.column_stack([rng.normal(size=(300, 2)), rng.integers(0, 5, 300)])
    y = X[:, 0] * X[:, 1] + X[:, 0] + X[:, 2] % 2
    X[::5, 1] = np.nan
    return X, y, rng.integers(1, 4, 300)


def test_brute_force(regressor, table):
    model = regressor(3, max_depth=5, categorical_features=[2])
    model.set_params(**{} if hasattr(model, "bootstrap") else {"learning_rate": 0.1}).fit(*table)
    rows = table[0][:4]
    divisor = 3 if hasattr(model, "bootstrap") else 1
    expected = [sum(shapley(tree, row) for tree in model.trees_) / divisor for row in rows]
    assert_allclose(model.explain(rows)[:, :-1], expected, atol=1e-12)


def test_a_row_is_explained_alike_in_any_batch(classifier, table):
    X, y, _ = table
    model = classifier(5).fit(X, np.digitize(y, [-1, 0, 1]))
    alone = [model.explain(X[[row]])[0] for row in (0, 70, 299)]
    assert_allclose(model.explain(X)[[0, 70, 299]], alone, rtol=0, atol=1e-15)


def test_values_sum_to_the_raw_prediction(regressor, classifier, table):
    X, y, _ = table
    model = regressor(20, max_depth=12).fit(X, y)
    assert_allclose(model.explain(X).sum(axis=1), model.predict(X), atol=1e-10)
    model = classifier(20).fit(X, np.digitize(y, [0, 1]))
    raw = getattr(model, "decision_function", model.predict_proba)(X)
    assert_allclose(model.explain(X).sum(axis=2), raw, atol=1e-10)
