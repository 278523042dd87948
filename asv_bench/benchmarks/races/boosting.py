"""Gradient boosting: 100 rounds of depth 6 at rate 0.1 with an L2 penalty of 1, unless named."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import data
from .race import Entrant, Race, fitting, make, predicting

SLACK = 0.02


def log_loss(probabilities: Any, X: Any, y: Any, X_test: Any, y_test: Any) -> float:
    own = np.asarray(probabilities)[np.arange(len(probabilities)), y_test[: len(probabilities)]]
    return float(-np.log(np.maximum(own, 1e-15)).mean())


def held_out_loss(model: Any, *split: Any) -> float:
    return log_loss(model.predict_proba(split[2]), *split)


def held_out_error(model: Any, X: Any, y: Any, X_test: Any, y_test: Any) -> float:
    return float(np.sqrt(np.mean((model.predict(X_test) - y_test) ** 2)))


def peers(task: str, rounds: int = 100, **xgboost_options: Any) -> dict[str, Entrant]:
    common = {"n_estimators": rounds, "max_depth": 6, "learning_rate": 0.1, "reg_lambda": 1}
    lightgbm = common | {"num_leaves": 64, "verbose": -1}
    return {
        "hessboost": fitting(f"hessboost.sklearn.Hessboost{task}", **common, **xgboost_options),
        "XGBoost": fitting(f"xgboost.XGB{task}", **common, **xgboost_options),
        "LightGBM": fitting(f"lightgbm.LGBM{task}", **lightgbm),
        "LightGBM quantized": fitting(f"lightgbm.LGBM{task}", **lightgbm, use_quantized_grad=True),
    }


def with_categories(path: str, **options: Any) -> Entrant:
    """These peers need the text columns marked. That step is timed, as pyml's own is."""

    def prepare(X: Any, y: Any, *_: Any) -> Callable[[], Any]:
        text = dict.fromkeys(X.select_dtypes(exclude="number"), "category")
        return lambda: make(path, n_estimators=100, max_depth=6, learning_rate=0.1, **options).fit(
            X.astype(text), y
        )

    return prepare


def loss_on_text(model: Any, X: Any, y: Any, X_test: Any, y_test: Any) -> float:
    text = dict.fromkeys(X.select_dtypes(exclude="number"), "category")
    return held_out_loss(model, X, y, X_test.astype(text), y_test)


def explaining(X: Any, y: Any, X_test: Any, y_test: Any) -> Callable[[], Any]:
    model = CLASSIFIER(X, y)()
    return lambda: model.explain(X_test[:2000])


def xgboost_explaining(X: Any, y: Any, X_test: Any, y_test: Any) -> Callable[[], Any]:
    booster = peers("Classifier")["XGBoost"](X, y)().get_booster()
    return lambda: booster.predict(make("xgboost.DMatrix", data=X_test[:2000]), pred_contribs=True)


def explained_loss(values: Any, *split: Any) -> float:
    late = 1 / (1 + np.exp(-values.sum(axis=1)))
    return log_loss(np.column_stack([1 - late, late]), *split)


@data.cached
def mixed() -> data.Table:
    """250,000 rows of 30 flags, 25 counts and 25 amounts, labelled by a random tanh layer."""
    rng = np.random.default_rng(0)
    X = data.correlated(rng, 250_000, 80)
    scores = np.tanh(X @ rng.normal(0, 80**-0.5, (80, 16))) @ rng.standard_normal(16)
    X[:, :30], X[:, 30:55] = X[:, :30] > 1, np.round(np.exp(X[:, 30:55] / 2))
    return X.astype(np.float32), (scores + rng.logistic(size=len(X)) > 0).astype(int)


CLASSIFIER = fitting("pyml.RereXGboost", n_estimators=100, learning_rate=0.1)
REGRESSOR = fitting("pyml.RereXGboostRegressor", n_estimators=100, learning_rate=0.1)
PREDICTORS = {name: peers("Classifier")[name] for name in ("hessboost", "XGBoost")}
NONLINEAR, MIXED = data.held_out(data.nonlinear), data.held_out(mixed)

RACES = [
    Race(
        "Boosting fit, flights",
        data.held_out(data.flights),
        CLASSIFIER,
        peers("Classifier"),
        held_out_loss,
        SLACK,
        2,
    ),
    Race(
        "Boosting fit, nonlinear",
        NONLINEAR,
        CLASSIFIER,
        peers("Classifier"),
        held_out_loss,
        SLACK,
        2,
    ),
    Race(
        "Boosting fit, 80 columns", MIXED, CLASSIFIER, peers("Classifier"), held_out_loss, SLACK, 3
    ),
    Race(
        "Boosting fit, letter",
        data.held_out(data.letter),
        CLASSIFIER,
        peers("Classifier"),
        held_out_loss,
        SLACK,
        2,
    ),
    Race(
        "Boosting fit, diamonds",
        data.held_out(data.diamonds),
        REGRESSOR,
        peers("Regressor"),
        held_out_error,
        SLACK,
        2,
    ),
    Race(
        "Boosting fit, concrete",
        data.held_out(data.concrete),
        REGRESSOR,
        peers("Regressor"),
        held_out_error,
        SLACK,
        2,
    ),
    Race(
        "Boosting fit, Fashion 20k, 10 rounds",
        data.held_out(data.fashion_20k),
        fitting("pyml.RereXGboost", n_estimators=10, learning_rate=0.1),
        peers("Classifier", rounds=10),
        held_out_loss,
        SLACK,
        2,
    ),
    Race(
        "Boosting fit, flights with text",
        data.held_out(data.flights_frame),
        CLASSIFIER,
        {
            "LightGBM": with_categories(
                "lightgbm.LGBMClassifier", reg_lambda=1, num_leaves=64, verbose=-1
            ),
            "CatBoost": with_categories(
                "catboost.CatBoostClassifier",
                cat_features=["carrier", "origin", "dest"],
                verbose=False,
                allow_writing_files=False,
            ),
        },
        loss_on_text,
        SLACK,
        2,
    ),
    Race(
        "Boosting predict, nonlinear",
        NONLINEAR,
        predicting(CLASSIFIER, "predict_proba"),
        {name: predicting(fit, "predict_proba") for name, fit in PREDICTORS.items()},
        log_loss,
        SLACK,
        2,
    ),
    Race(
        "Boosting predict, 80 columns",
        MIXED,
        predicting(CLASSIFIER, "predict_proba"),
        {name: predicting(fit, "predict_proba") for name, fit in PREDICTORS.items()},
        log_loss,
        SLACK,
        3,
    ),
    Race(
        "Boosting predict, one row",
        NONLINEAR,
        predicting(CLASSIFIER, "predict_proba", 1),
        {name: predicting(fit, "predict_proba", 1) for name, fit in PREDICTORS.items()},
        lambda probabilities, *_: float(np.sum(probabilities)),  # the row above judges the models
        SLACK,
        5,
    ),
    Race(
        "Boosting TreeSHAP, flights",
        data.held_out(data.flights),
        explaining,
        {"XGBoost": xgboost_explaining},
        explained_loss,
        SLACK,
        2,
    ),
]
