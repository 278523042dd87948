"""K-fold cross-validation of classifiers and regressors."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from pyml._core.arrays import Data, Floats, Indices
from pyml._data import check_targets, check_weights, encode_labels, open_table
from pyml._folds import fit_copy, indexable, make_folds, take_rows
from pyml._scoring import class_probabilities
from pyml._source import computed
from pyml.metrics import ClassificationMetrics, RegressionMetrics
from pyml.model_selection._results import CrossValidationResult, ModelComparison
from pyml.model_selection._scoring import HeldOut, check_scoring

COVERAGE = 0.9  # of the intervals that are scored, as in `predict_interval`


class CrossValidation:
    """Cross-validation of any scikit-learn classifier or regressor."""

    @staticmethod
    def k_fold_cross_validation(
        model: Any,
        X: Data,
        y: Data,
        k: Any = 5,
        *,
        scoring: Any = None,
        sample_weight: Data = None,
        groups: Data = None,
        offset: Data = None,
        exposure: Data = None,
        pos_label: Any = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> CrossValidationResult:
        """Fit a clone of `model` on all folds but one and score it on that one, for each in turn.

        The folds run one after another, so each has the model's own threads and no more.

        Parameters
        ----------
        k : int, splitter, or iterable of (train, test) row numbers
            A count gives shuffled folds, stratified for a classifier. It shrinks, with a warning,
            to the size of the largest class, or for a regressor to half the rows.
        scoring : str or callable, optional
            Accuracy or R² by default. A name is that of a figure in `ClassificationMetrics` or
            `RegressionMetrics`, such as "log_loss", "rmse" or "interval_score", or scikit-learn's
            name for it. A function takes `(y_true, y_pred)` or `(model, X, y)`, and
            `sample_weight` if there are weights.
        sample_weight : array of shape (n_rows,), optional
            Reaches both the fit and the score.
        groups : array of shape (n_rows,), optional
            Is passed to the splitter.
        offset, exposure : array of shape (n_rows,), optional
            Are passed to the model's `fit` and `predict`.
        pos_label : optional
            As in `ClassificationMetrics.compute`.

        Examples
        --------
        >>> import pyml
        >>> X, y = pyml.datasets.load_concrete(return_X_y=True)
        >>> result = CrossValidation.k_fold_cross_validation(pyml.RereLinearRegression(), X, y)
        >>> round(result.mean_score, 1)
        0.6
        """
        vectors = {"sample_weight": sample_weight, "offset": offset, "exposure": exposure}
        options = {"groups": groups, "pos_label": pos_label, "random_state": random_state}
        return _Validation([model], X, y, k, scoring, **vectors, **options).run(model)

    @staticmethod
    def compare(
        models: Mapping[str, Any] | Sequence[Any], X: Data, y: Data, k: Any = 5, **options: Any
    ) -> ModelComparison:
        """Cross-validate several models, in a dict or a list, on the same folds, and rank them.

        The options are those of `k_fold_cross_validation`. A function of `(y_true, y_pred)` counts
        as lower-is-better if its name has "loss", "error" or "deviance" in it.

        Examples
        --------
        >>> import pyml
        >>> X, y = pyml.datasets.load_concrete(return_X_y=True)
        >>> models = {"ridge": pyml.RereRidge(), "forest": pyml.RereRandomForestRegressor()}
        >>> CrossValidation.compare(models, X, y, scoring="rmse").best
        'forest'
        """
        named = dict(models) if isinstance(models, Mapping) else _by_name(models)
        validation = _Validation(list(named.values()), X, y, k, **options)
        results = {str(name): validation.run(model) for name, model in named.items()}
        n_train, n_test = np.sum([list(map(len, fold)) for fold in validation.folds], axis=0)
        sign = 1 if validation.scoring.higher_is_better else -1
        return ModelComparison.of(results, sign, n_test / n_train)


class _Validation:
    """Checked data, folds and a score, on which any number of models can be run."""

    def __init__(
        self,
        models: list[Any],
        X: Data,
        y: Data,
        k: Any,
        scoring: Any = None,
        *,
        sample_weight: Data = None,
        groups: Data = None,
        offset: Data = None,
        exposure: Data = None,
        pos_label: Any = None,
        random_state: Any = 0,
    ) -> None:
        classifies = _are_classifiers(models)
        if pos_label is not None and not classifies:
            raise ValueError("pos_label has no meaning for a regressor.")
        X, y, sample_weight, groups, offset, exposure = computed(
            X, y=y, sample_weight=sample_weight, groups=groups, offset=offset, exposure=exposure
        )
        table = open_table(X)
        self.X, n_rows = indexable(table), table.shape[0]
        labels = encode_labels(y, n_rows) if classifies else None
        self.y = check_targets(y, n_rows) if labels is None else labels.classes[labels.codes]
        self.classes: Any = labels.classes if labels else None
        codes = labels.codes if labels else None
        self.weights, self.pos_label = check_weights(sample_weight, n_rows), pos_label
        given = {"offset": offset, "exposure": exposure}
        self.vectors = {n: check_targets(v, n_rows, n) for n, v in given.items() if v is not None}
        self.scoring = check_scoring(scoring, classifies)
        self.folds = make_folds(k, self.X, self.y, codes, self.weights, groups, random_state)
        if not self.folds:
            raise ValueError("k yields no folds.")

    def run(self, model: Any) -> CrossValidationResult:
        outputs, reports, scores = [], [], []
        for train, test in self.folds:
            fitted = fit_copy(model, self.X, self.y, self.weights, train, **self._vectors(train))
            X = take_rows(self.X, test)
            predicted, more = self._predict(fitted, X, test)
            outputs.append((test, predicted, more))
            reports.append(self._report(model, test, predicted, more))
            fold = HeldOut(fitted, X, self.y[test], self._weights(test), predicted, reports[-1])
            scores.append(self.scoring.measure(fold))
        rows, predicted, more = (_joined(parts) for parts in zip(*outputs, strict=True))
        overall = self._report(model, rows, predicted, more)
        return CrossValidationResult(reports, overall, np.array(scores), self.scoring.name)

    def _predict(self, model: Any, X: Any, rows: Indices) -> tuple[Any, Floats | None]:
        """The predictions, and any probabilities or intervals."""
        predicted = model.predict(X, **self._vectors(rows))
        if self.classes is not None:
            return predicted, class_probabilities(model, X, self.classes, **self._vectors(rows))
        if not self.scoring.needs_interval:
            return predicted, None
        if not hasattr(model, "predict_interval"):
            raise ValueError(f"{self.scoring.name} needs a model that has predict_interval.")
        return predicted, model.predict_interval(X, coverage=COVERAGE, **self._vectors(rows))

    def _report(self, model: Any, rows: Indices, predicted: Any, more: Floats | None) -> Any:
        y, weights = self.y[rows], self._weights(rows)
        if self.classes is not None:
            options = {"labels": self.classes, "pos_label": self.pos_label}
            return ClassificationMetrics.compute(
                y, predicted, more, sample_weight=weights, **options
            )
        last = model[-1] if hasattr(model, "steps") else model
        own = last.get_params()
        settings: dict[str, Any] = {"sample_weight": weights, "quantile": own.get("quantile")}
        if "pinball" in self.scoring.name and own.get("quantile") is None:
            settings["quantile"] = 0.5
        if "tweedie" in self.scoring.name:
            settings["power"] = own.get("power") or 1.5
        if more is not None:
            settings |= {"interval": more, "coverage": COVERAGE}
        return RegressionMetrics.compute(y, predicted, **settings)

    def _weights(self, rows: Indices) -> Floats | None:
        return None if self.weights is None else self.weights[rows]

    def _vectors(self, rows: Indices) -> dict[str, Floats]:
        return {name: vector[rows] for name, vector in self.vectors.items()}


def _are_classifiers(models: list[Any]) -> bool:
    for model in models:
        if not (is_classifier(model) or is_regressor(model)):
            raise ValueError(f"{type(model).__name__} is neither a classifier nor a regressor.")
    if len(kinds := set(map(is_classifier, models))) != 1:
        raise ValueError("models must hold one or more, all classifiers or all regressors.")
    return bool(kinds.pop())


def _by_name(models: Sequence[Any]) -> dict[str, Any]:
    """Named by their classes, and numbered where those repeat."""
    names = [type(model).__name__ for model in models]
    return {
        name if names.count(name) == 1 else f"{name} {names[:i].count(name) + 1}": model
        for i, (name, model) in enumerate(zip(names, models, strict=True))
    }


def _joined(parts: Sequence[Any]) -> Any:
    return None if parts[0] is None else np.concatenate(parts)
