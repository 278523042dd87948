"""Random forests: 100 full trees, without the out-of-bag score."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import data
from .boosting import held_out_error
from .race import Entrant, Race, fitting, make, predicting

SLACK = 0.05
AOCLDA = "aoclda.sklearn._decision_forest.RandomForestClassifier"


def error_rate(labels: Any, X: Any, y: Any, X_test: Any, y_test: Any) -> float:
    return float(np.mean(labels != y_test[: len(labels)]))


def held_out_error_rate(model: Any, *split: Any) -> float:
    return error_rate(model.predict(split[2]), *split)


class Ydf:
    """YDF with the interface of the others."""

    def fit(self, X: Any, y: Any) -> "Ydf":
        import ydf

        ydf.verbose(0)
        learner = make(
            "ydf.RandomForestLearner",
            label="y",
            num_trees=100,
            max_depth=-1,
            min_examples=1,
            compute_oob_performances=False,
        )
        self.model = learner.train({"x": X, "y": y})
        return self

    def predict(self, X: Any) -> Any:
        return self.model.predict_class({"x": X}).astype(int)


def fitting_ydf(X: Any, y: Any, *_: Any) -> Callable[[], Any]:
    return lambda: Ydf().fit(X, y)


def peers(task: str) -> dict[str, Entrant]:
    return {
        "scikit-learn": fitting(f"sklearn.ensemble.RandomForest{task}", n_jobs=-1),
        "intelex": fitting(f"sklearnex.ensemble.RandomForest{task}", n_jobs=-1),
    }


CLASSIFIER = fitting("pyml.RereRandomForest", oob_score=False)
CLASSIFIERS = peers("Classifier") | {"aoclda histogram": fitting(AOCLDA, histogram=True)}
LETTER, FLIGHTS = data.held_out(data.letter), data.held_out(data.flights)

RACES = [
    Race("Forest fit, letter", LETTER, CLASSIFIER, CLASSIFIERS, held_out_error_rate, SLACK, 2),
    Race("Forest fit, flights", FLIGHTS, CLASSIFIER, CLASSIFIERS, held_out_error_rate, SLACK, 2),
    Race(
        "Forest fit, Fashion 20k",
        data.held_out(data.fashion_20k),
        CLASSIFIER,
        CLASSIFIERS | {"YDF": fitting_ydf},
        held_out_error_rate,
        SLACK,
        2,
    ),
    Race(
        "Forest fit, diamonds",
        data.held_out(data.diamonds),
        fitting("pyml.RereRandomForestRegressor", oob_score=False),
        peers("Regressor"),
        held_out_error,
        SLACK,
        2,
    ),
    Race(
        "Forest predict, flights",
        FLIGHTS,
        predicting(CLASSIFIER),
        {name: predicting(fit) for name, fit in CLASSIFIERS.items()},
        error_rate,
        SLACK,
        2,
    ),
    Race(
        "Forest predict, one row",
        LETTER,
        predicting(CLASSIFIER, n_rows=1),
        {name: predicting(fit, n_rows=1) for name, fit in CLASSIFIERS.items()},
        error_rate,
        SLACK,
        1.5,
    ),
]
