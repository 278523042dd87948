"""Finds how to combine outputs[member, row, class or target], from rows that were held out."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize, nnls
from scipy.special import log_softmax, softmax

from pyml._core.arrays import Codes, Floats

FLOOR = 1e-3  # added before taking logs: a forest's zero is no proof
PRIOR_ROWS = 1.0  # the pull towards an even blend, counted in rows
PRIOR_ROWS_FOR_BIAS = 30.0
LEAST_WEIGHT = 0.005  # a member with less changes too little to be worth its time in predict
# An error counts up to this many times the 99th centile, so that one wild target decides nothing.
WILD_FACTOR = 5


def mix(weights: Floats, outputs: Floats) -> Floats:
    """The weighted sum of the members, in their order, so that no row depends on its batch."""
    total = np.zeros(outputs.shape[1:])
    for weight, output in zip(weights, outputs, strict=True):
        total += weight * output
    return total


def stack(weights: Floats, biases: Floats, probabilities: Floats) -> Floats:
    """softmax(bias[k] + sum over members of weight[m] * log(probability[m, k] + FLOOR))

    One weight for all classes leaves little to overfit, and includes each member alone.
    """
    return np.asarray(softmax(mix(weights, np.log(probabilities + FLOOR)) + biases, axis=1))


def likeliest_mixture(probabilities: Floats, codes: Codes, row_weights: Floats) -> Floats:
    """The weights, summing to 1, whose mixture has the least log loss."""
    own = probabilities[:, np.arange(len(codes)), codes] + 1e-15
    shares = row_weights / row_weights.sum()

    def loss(weights: Floats) -> tuple[float, Floats]:
        # The linear term makes the weights sum to 1 at the optimum, without a constraint.
        mixed = weights @ own + 1e-300
        return float(weights.sum() - shares @ np.log(mixed)), 1 - own @ (shares / mixed)

    return _as_shares(_minimum(loss, np.full(len(own), 1 / len(own)), [(1e-12, None)] * len(own)))


def likeliest_stack(
    probabilities: Floats, codes: Codes, row_weights: Floats
) -> tuple[Floats, Floats]:
    """The weights and biases for `stack`."""
    n_members, n_rows, n_classes = probabilities.shape
    logs, rows = np.log(probabilities + FLOOR), np.arange(n_rows)
    shares = row_weights / row_weights.sum()
    even = np.append(np.full(n_members, 1 / n_members), np.zeros(n_classes))
    pull = np.append([PRIOR_ROWS] * n_members, [PRIOR_ROWS_FOR_BIAS] * n_classes) * (
        shares @ shares
    )

    def loss(theta: Floats) -> tuple[float, Floats]:
        scores = np.tensordot(theta[:n_members], logs, 1) + theta[n_members:]
        predicted = log_softmax(scores, axis=1)
        errors = np.exp(predicted)
        errors[rows, codes] -= 1
        errors *= shares[:, None]
        gradient = np.append(np.tensordot(logs, errors, 2), errors.sum(axis=0))
        value = pull @ (theta - even) ** 2 / 2 - shares @ predicted[rows, codes]
        return float(value), gradient + pull * (theta - even)

    theta = _minimum(loss, even, None)
    return theta[:n_members], theta[n_members:]


def closest_mixture(predictions: Floats, targets: Floats, row_weights: Floats) -> Floats:
    """The weights, summing to 1, whose mean has the least squared error.

    The u >= 0 with the least |errors @ u|^2 + (sum(u) - 1)^2 is a multiple of them.
    """
    errors = _scaled(_tamed(predictions, targets) - predictions, targets, row_weights)
    errors /= np.linalg.norm(errors, axis=0).min() or 1
    n_members = len(predictions)
    # The faint ridge shares the weight evenly among members that agree.
    design = np.vstack([errors, 1e-4 * np.eye(n_members), np.ones(n_members)])
    return _as_shares(nnls(design, np.arange(len(design)) == len(design) - 1)[0])


def closest_stack(
    predictions: Floats, targets: Floats, row_weights: Floats
) -> tuple[Floats, Floats]:
    """The weights, none negative, and a bias for each target, with the least squared error."""
    values = np.vstack([predictions, [_tamed(predictions, targets)]])
    means = np.average(values, 1, row_weights)
    centred = _scaled(values - means[:, None], targets, row_weights)
    weights = nnls(centred[:, :-1], centred[:, -1])[0]
    return weights, means[-1] - weights @ means[:-1]


def _tamed(predictions: Floats, targets: Floats) -> Floats:
    """The targets, pulled in to near the member that errs least on all but a few rows."""
    sizes = np.quantile(np.abs(targets - predictions), 0.99, axis=1, method="lower")
    best, each = sizes.argmin(axis=0), np.arange(targets.shape[1])
    middle, limit = predictions[best, :, each].T, WILD_FACTOR * sizes[best, each]
    return np.where(limit > 0, targets.clip(middle - limit, middle + limit), targets)


def _scaled(values: Floats, targets: Floats, row_weights: Floats) -> Floats:
    """A column for each member, in which rows count by their weights and all targets alike."""
    spreads = np.abs(targets - np.median(targets, axis=0)).mean(axis=0)
    factors = np.sqrt(row_weights / row_weights.sum())[:, None] / np.where(spreads > 0, spreads, 1)
    return np.asarray((values * factors).reshape(len(values), -1).T)


def _minimum(
    loss: Callable[[Floats], tuple[float, Floats]], start: Floats, bounds: object
) -> Floats:
    options = {"ftol": 1e-14, "gtol": 1e-9}
    found: Floats = minimize(loss, start, (), "L-BFGS-B", True, bounds=bounds, options=options).x
    return found


def _as_shares(weights: Floats) -> Floats:
    weights = np.where(weights >= min(LEAST_WEIGHT * weights.sum(), weights.max()), weights, 0)
    return np.asarray(weights / weights.sum())
