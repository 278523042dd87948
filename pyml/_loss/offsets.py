"""Known parts of the scores, which a model is added to."""

import numpy as np

from pyml._core.arrays import Data, Floats
from pyml._data import check_targets
from pyml._loss.base import as_columns
from pyml._loss.links import LOG, MULTINOMIAL_LOGIT, Link


def check_offsets(
    offset: Data, exposure: Data, shape: tuple[int, int], link: Link, prefix: str = ""
) -> Floats | None:
    """offset + log(exposure), in the shape of the scores. `prefix` begins their names."""
    if offset is None and exposure is None:
        return None
    total, (n_rows, n_outputs) = np.zeros(shape), shape
    if offset is not None:
        # One number for all classes would change no probability.
        widths = {n_outputs} if link is MULTINOMIAL_LOGIT else {1, n_outputs}
        total += _by_row(prefix + "offset", offset, n_rows, widths)
    if exposure is not None:
        name = prefix + "exposure"
        if link is not LOG:
            raise ValueError(
                f"{name} needs a log link (the poisson, gamma or tweedie loss); use offset."
            )
        exposure = _by_row(name, exposure, n_rows, {1, n_outputs})
        if exposure.min() < 0:
            raise ValueError(f"{name} is negative in row {exposure.min(axis=1).argmin()}.")
        with np.errstate(divide="ignore"):  # no exposure, no events
            total += np.log(exposure)
    return total


def _by_row(name: str, given: Data, n_rows: int, widths: set[int]) -> Floats:
    values = np.full(n_rows, given) if np.isscalar(given) else given
    columns = as_columns(check_targets(values, n_rows, name))
    if columns.shape[1] not in widths:
        expected = " or ".join(map(str, sorted(widths)))
        raise ValueError(f"{name} must have {expected} values per row, not {columns.shape[1]}.")
    return columns
