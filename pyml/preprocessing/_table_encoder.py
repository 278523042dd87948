"""Turns a raw table into numbers for the models that need them."""

from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from pyml._base import Estimator, with_parameters
from pyml._core.arrays import Data, Floats, Matrix
from pyml._data import Categories, check_choice, check_features, check_flag, check_integer
from pyml._errors import require_finite
from pyml._linalg import CodedMatrix
from pyml._source import Source, in_memory
from pyml._state import Snapshot
from pyml._terms import Coding, Profile, Terms
from pyml.preprocessing._decoding import decode
from pyml.preprocessing._scalers import varies
from pyml.preprocessing._state import EncoderState


@with_parameters
class TableEncoder(TransformerMixin, Estimator):
    """One-hot encodes categories and fills gaps. It reads columns as the tree models do.

    A numeric column has its gaps filled with its training mean, and is followed by a 0/1 column if
    it had gaps in training. A categorical column becomes one 0/1 column for each level; gaps, and
    levels that are rare or unseen, are zero in all of them. A date is a number, and also
    gives its day of the year, and a 0/1 column for each weekday, month and hour that training saw
    if it saw several; these come last. Sparse input stays sparse.

    Parameters
    ----------
    max_categories : int, default 100
        The commonest levels to keep for each column.
    categorical_features : names, positions or a mask, optional
        Columns to take as categories, besides those with text or a categorical type.
    drop : "first", optional
        Leave out the column of each category's reference level, as a model without a penalty needs.
        That is the commonest level, or the first of an ordered category. Rare and unseen levels
        then count as the reference, and gaps get a column.
    rescale : bool, default False
        Divide the numeric columns by their standard deviations, so that penalties treat them alike.
        They are not centred, which would fill in sparse data.
    n_jobs : int, optional
        Accepted for uniformity; the encoder runs on one thread.

    Attributes
    ----------
    categories_ : dict
        The levels of each categorical column, by position.
    reference_levels_ : dict
        The dropped levels, by the name of their column.
    mean_, scale_ : ndarray of shape (n_features,)
    had_gaps_ : ndarray of bool

    Examples
    --------
    >>> encoder = TableEncoder().fit([["red", 1.0], ["blue", None], ["red", 3.0]])
    >>> encoder.get_feature_names_out().tolist()
    ['x0=red', 'x0=blue', 'x1', 'x1 missing']
    >>> encoder.transform([["blue", None]])
    array([[0., 1., 2., 1.]])
    """

    _: KW_ONLY
    max_categories: int = 100
    categorical_features: Any = None
    drop: str | None = None
    rescale: bool = False
    n_jobs: int | None = None

    _state = Snapshot(EncoderState)

    @property
    def categories_(self) -> Categories:
        state = self._state
        known = state.coding.known_values
        return {j: state.terms.levels(j, known(j)) for j in state.columns.categories}

    @property
    def reference_levels_(self) -> dict[str, Any]:
        return self._state.terms.references

    @property
    def mean_(self) -> Floats:
        return self._state.coding.mean[: self.n_features_in_]

    @property
    def scale_(self) -> Floats:
        return self._state.coding.scale[: self.n_features_in_]

    @property
    def had_gaps_(self) -> NDArray[np.bool_]:
        return self._state.coding.flags_gaps[: self.n_features_in_]

    def _amend_tags(self, tags: Tags) -> None:
        tags.input_tags.allow_nan = True

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Learn the levels, and the mean and spread of each numeric column.

        Only the ratios of the weights matter.
        """
        self._fit(in_memory(X, None, sample_weight, self.n_jobs))
        return self

    def _fit(self, source: Source) -> None:
        limit = check_integer("max_categories", self.max_categories)
        rescale = check_flag("rescale", self.rescale)
        if self.drop is not None:
            check_choice("drop", self.drop, ["first"])
        source = source.tables()
        columns = source.learn_columns(self.categorical_features)
        profile = Profile.of(source, columns)
        indicated = {j: profile.commonest(j)[:limit] for j in columns.n_levels}
        is_kept = {j: np.isin(np.arange(n), indicated[j]) for j, n in columns.n_levels.items()}
        for part in profile.value_counts.keys() - indicated.keys():
            indicated[part] = seen if len(seen := profile.seen(part)) > 1 else []
        is_number = ~np.isin(np.arange(columns.n_encoded), list(indicated))
        mean, deviation = profile.mean, profile.deviation
        scale = np.where(rescale & is_number & varies(deviation, mean), deviation, 1.0)
        coding = Coding(mean, scale, profile.has_gaps & is_number, dict(sorted(indicated.items())))
        if self.drop is not None:
            coding = profile.with_references(coding, columns, list(coding.indicated))
        self._state = EncoderState(columns.keep_levels(is_kept), coding)

    def transform(self, X: Data) -> Matrix:
        """A float64 matrix without gaps."""
        terms = self._state.terms.encode(X, type(self).__name__)
        return terms.toarray() if isinstance(terms, CodedMatrix) else terms.astype(np.float64)

    def inverse_transform(self, X: Data) -> Matrix:
        """The table that these columns stand for: floats, or objects unless it held only numbers.

        A gap is NaN among numbers, and None otherwise. A level without a column comes back as the
        reference, if there is one, and else as None. Dates with a time zone come back in it.
        """
        terms, (matrix, _) = self._state.terms, check_features(X)
        if matrix.shape[1] != terms.n_columns:
            raise ValueError(
                f"X has {matrix.shape[1]} columns, but transform gives {terms.n_columns}."
            )
        require_finite(matrix, terms.labels)
        return decode(matrix, terms)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """`name` and `name missing` for a numeric column, and `name=level` for a category."""
        state = self._state
        return np.array(
            Terms(state.columns.relabelled(input_features), state.coding).labels, object
        )
