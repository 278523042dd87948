"""Combines members' probabilities, which have shape (n_members, n_rows, n_classes)."""

from typing import Annotated, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from pyml._core.arrays import Codes, Floats
from pyml._state import Record, record

FLOOR = 1e-3  # added before taking logs: a forest's zero is no proof
PRIOR_ROWS = 1.0  # the pull towards an even blend, counted in rows
PRIOR_ROWS_FOR_BIAS = 30.0


def best_weights(probabilities: Floats, codes: Codes, row_weights: Floats) -> Floats:
    """The weights, summing to 1, whose mixture has the least log loss."""
    own = probabilities[:, np.arange(len(codes)), codes] + 1e-15
    shares = row_weights / row_weights.sum()

    def loss(weights: Floats) -> tuple[float, Floats]:
        # The linear term makes the weights sum to 1 at the optimum, without a constraint.
        mixed = weights @ own + 1e-300
        return float(weights.sum() - shares @ np.log(mixed)), 1 - own @ (shares / mixed)

    even = np.full(len(own), 1 / len(own))
    bounds, options = [(1e-12, None)] * len(own), {"ftol": 1e-14, "gtol": 1e-9}
    found: Floats = minimize(loss, even, jac=True, bounds=bounds, options=options).x
    return np.asarray(found / found.sum())


@record("ensemble.stacker")
class Stacker(Record):
    """A multinomial logistic model on the members' log probabilities.

    Class k scores bias[k] + sum over members of coef[m] * log(probability[m, k] + FLOOR). Sharing
    one coefficient across the classes leaves little to overfit, and it includes each member alone.
    """

    coef: Annotated[Floats, "finite[m]"]
    bias: Annotated[Floats, "finite[c]"]

    @classmethod
    def fit(cls, probabilities: Floats, codes: Codes, row_weights: Floats) -> Self:
        n_members, n_rows, n_classes = probabilities.shape
        logs, rows, total = np.log(probabilities + FLOOR), np.arange(n_rows), row_weights.sum()
        even = np.append(np.full(n_members, 1 / n_members), np.zeros(n_classes))
        pull = np.append(np.full(n_members, PRIOR_ROWS), np.full(n_classes, PRIOR_ROWS_FOR_BIAS))
        pull /= n_rows

        def loss(theta: Floats) -> tuple[float, Floats]:
            predicted = log_softmax(
                np.tensordot(theta[:n_members], logs, 1) + theta[n_members:], axis=1
            )
            errors = np.exp(predicted)
            errors[rows, codes] -= 1
            errors *= row_weights[:, None] / total
            gradient = np.append(np.tensordot(logs, errors, 2), errors.sum(axis=0))
            value = pull @ (theta - even) ** 2 / 2 - row_weights @ predicted[rows, codes] / total
            return float(value), gradient + pull * (theta - even)

        theta = minimize(
            loss, even, jac=True, method="L-BFGS-B", options={"ftol": 1e-14, "gtol": 1e-8}
        ).x
        return cls(theta[:n_members], theta[n_members:])

    def predict_proba(self, probabilities: Floats) -> Floats:
        return np.asarray(
            softmax(mix(self.coef, np.log(probabilities + FLOOR)) + self.bias, axis=1)
        )


def mix(weights: Floats, outputs: Floats) -> Floats:
    """The weighted sum of the members, in their order, so that no row depends on its batch."""
    total = np.zeros(outputs.shape[1:])
    for weight, output in zip(weights, outputs, strict=True):
        total += weight * output
    return total
