"""Every public operation, on every form of input, at four shapes.

The models are small, so that the checks and conversions around them show.
"""

import functools
import pickle
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .data import correlated
from .races.race import make

SHAPES = {"150": (150, 8), "10k": (10_000, 20), "1M": (1_000_000, 20), "wide": (1000, 5000)}
FORMS: dict[str, Callable[[Any], Any]] = {
    "C float64": lambda X: X,
    "C float32": lambda X: X.astype(np.float32),
    "Fortran float64": np.asfortranarray,
    "Fortran float32": lambda X: np.asfortranarray(X, np.float32),
    "pandas": lambda X: make("pandas.DataFrame", data=X).add_prefix("x"),
    "polars": lambda X: make("polars.DataFrame", data=X, orient="row"),
    "sparse": lambda X: sparse.csr_matrix(X * (np.abs(X) > 3)),
    "text labels": lambda X: X,
}


class Sample(NamedTuple):
    X: Any
    values: Any
    labels: Any
    fitted: dict[str, Any]  # so that each method need not fit again


@functools.lru_cache(2)
def sample(shape: str, form: str) -> Sample:
    rng = np.random.default_rng(1)
    X = correlated(rng, *SHAPES[shape])
    values = X[:, :8] @ rng.normal(size=8) + np.sin(X[:, 0]) + rng.normal(size=len(X))
    labels = np.digitize(values + 2 * rng.logistic(size=len(X)), [-2, 2])
    time.sleep(0.2)  # BLAS's threads spin for a while, and would slow the first calls
    words = np.array(["low", "middle", "high"], object)
    return Sample(FORMS[form](X), values, words[labels] if form == "text labels" else labels, {})


Prepare = Callable[[Sample], Callable[[], Any]]


@dataclass(frozen=True)
class Operation:
    """`entrants` maps a library to its set-up, which returns the call to time."""

    entrants: dict[str, Prepare]
    shapes: tuple[str, ...] = tuple(SHAPES)
    forms: tuple[str, ...] = tuple(FORMS)[:-1]


def family(
    name: str, target: str, methods: str, models: dict[str, dict[str, Any]], **limits: Any
) -> dict[str, Operation]:
    """One operation for each method of some models, which are given by path and parameters."""

    def prepare(path: str, method: str, data: Sample) -> Callable[[], Any]:
        def fit() -> Any:
            data.fitted[path] = make(path, **models[path]).fit(data.X, getattr(data, target))
            return data.fitted[path]

        if method == "fit":
            return fit
        return functools.partial(
            getattr(data.fitted[path] if path in data.fitted else fit(), method), data.X
        )

    if target == "labels":
        limits.setdefault("forms", tuple(FORMS))
    return {
        f"{name} {method}": Operation(
            {path.split(".")[0]: functools.partial(prepare, path, method) for path in models},
            **limits,
        )
        for method in methods.split()
    }


def both(path: str, **parameters: Any) -> dict[str, dict[str, Any]]:
    return {f"sklearn.{path}": parameters, f"sklearnex.{path}": parameters}


def calling(path: str, **getters: Callable[[Sample], Any]) -> Prepare:
    def prepare(data: Sample) -> Callable[[], Any]:
        return functools.partial(make, path, **{key: get(data) for key, get in getters.items()})

    return prepare


def scoring(name: str, data: Sample) -> Callable[[], Any]:
    import pyml

    kind, actual = name.split(), getattr(data, name.split()[1])
    return functools.partial(getattr(pyml, kind[0]).compute, actual, np.roll(actual, 1))


def validating(data: Sample) -> Callable[[], Any]:
    import pyml

    model = pyml.RereLogisticRegression(lambda2=1e-2)
    return lambda: pyml.CrossValidation.k_fold_cross_validation(model, data.X, data.labels, 3)


def explaining(library: str, data: Sample) -> Callable[[], Any]:
    path = "pyml.RereXGboostRegressor" if library == "pyml" else "xgboost.XGBRegressor"
    model = make(path, **BOOSTING).fit(data.X, data.values)
    if library == "pyml":
        return lambda: model.explain(data.X)
    booster = model.get_booster()
    return lambda: booster.predict(make("xgboost.DMatrix", data=data.X), pred_contribs=True)


@functools.cache
def scratch_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory()


def storing(library: str, action: str, data: Sample) -> Callable[[], Any]:
    """A forest of four trees, through a file."""
    path = Path(scratch_folder().name, "model")
    if library == "pyml":
        model = make("pyml.RereRandomForest", n_estimators=4).fit(data.X, data.labels)
        save = functools.partial(make, "pyml.save", model=model, path=path)
        load = functools.partial(make, "pyml.load", path=path)
    else:
        model = make("sklearn.ensemble.RandomForestClassifier", **FOREST).fit(data.X, data.labels)
        save, load = (
            lambda: path.write_bytes(pickle.dumps(model)),
            lambda: pickle.loads(path.read_bytes()),
        )
    save()
    return save if action == "save" else load


def reading(library: str, data: Sample) -> Callable[[], Any]:
    path = Path(scratch_folder().name, "table.csv")
    make("polars.DataFrame", data=data.X, orient="row").write_csv(path, float_precision=4)
    argument = "path" if library == "pyml" else "filepath_or_buffer"
    return functools.partial(make, f"{library}.read_csv", **{argument: path})


FOREST = {"n_estimators": 4, "n_jobs": -1}
BOOSTING = {"n_estimators": 20, "max_depth": 6, "learning_rate": 0.1}
SMALL, ONE_FORM = ("150", "10k", "wide"), ("C float64",)
LINEAR = {"lambda2": 1e-2}

OPERATIONS: dict[str, Operation] = {
    **family(
        "least squares",
        "values",
        "fit predict",
        {"pyml.RereLinearRegression": {}} | both("linear_model.LinearRegression"),
    ),
    **family(
        "lasso",
        "values",
        "fit",
        {"pyml.RereLasso": {"lambda1": 0.1}, "sklearn.linear_model.Lasso": {"alpha": 0.1}},
    ),
    **family(
        "logistic",
        "labels",
        "fit predict predict_proba",
        {"pyml.RereLogisticRegression": LINEAR} | both("linear_model.LogisticRegression", C=0.1),
    ),
    **family(
        "SVM", "labels", "fit", {"pyml.RereLinearSVM": LINEAR, "sklearn.svm.LinearSVC": {"C": 0.1}}
    ),
    **family(
        "forest",
        "labels",
        "fit predict predict_proba",
        {"pyml.RereRandomForest": FOREST | {"oob_score": False}}
        | both("ensemble.RandomForestClassifier", **FOREST),
    ),
    **family(
        "boosting",
        "values",
        "fit predict",
        {
            "pyml.RereXGboostRegressor": BOOSTING,
            "xgboost.XGBRegressor": BOOSTING,
            "hessboost.sklearn.HessboostRegressor": BOOSTING,
        },
    ),
    **family(
        "k-means",
        "values",
        "fit predict transform",
        {"pyml.KMeansPlusPlus": {}} | both("cluster.KMeans", n_init=1, random_state=0),
    ),
    **family(
        "mixture",
        "values",
        "fit predict_proba",
        {
            path: {"n_components": 3, "covariance_type": "diag", "random_state": 0}
            for path in ("pyml.GaussianMixtureModel", "sklearn.mixture.GaussianMixture")
        },
    ),
    **family(
        "PCA",
        "values",
        "fit transform",
        {"pyml.RerePCA": {"n_components": 4}} | both("decomposition.PCA", n_components=4),
    ),
    **family(
        "SVD", "values", "fit", {"pyml.RereSVD": {}, "sklearn.decomposition.TruncatedSVD": {}}
    ),
    **family(
        "t-SNE",
        "values",
        "fit",
        {"pyml.RereTSNE": {}, "sklearnex.manifold.TSNE": {}},
        shapes=("150", "wide"),
        forms=ONE_FORM,
    ),
    **family(
        "z-score",
        "values",
        "fit transform",
        {"pyml.ZScoreScaler": {}, "sklearn.preprocessing.StandardScaler": {}},
    ),
    "boosting explain": Operation(
        {name: functools.partial(explaining, name) for name in ("pyml", "xgboost")}, SMALL
    ),
    "neighbour graph": Operation(
        {
            "pyml": lambda data: lambda: make("pyml.neighbor_graph", X=data.X).indices,
            **{
                name: lambda data, name=name: (
                    lambda: (
                        make(f"{name}.neighbors.NearestNeighbors", n_neighbors=15, n_jobs=-1)
                        .fit(data.X)
                        .kneighbors()
                    )
                )
                for name in ("sklearn", "sklearnex")
            },
        },
        SMALL,
    ),
    "silhouette": Operation(
        {
            name: calling(
                f"{name}.metrics.silhouette_score", X=lambda d: d.X, labels=lambda d: d.labels
            )
            for name in ("pyml", "sklearn")
        },
        SMALL,
    ),
    "regression metrics": Operation(
        {
            "pyml": functools.partial(scoring, "RegressionMetrics values"),
            "sklearn": calling(
                "sklearn.metrics.r2_score", y_true=lambda d: d.values, y_pred=lambda d: -d.values
            ),
        },
        forms=ONE_FORM,
    ),
    "class metrics": Operation(
        {
            "pyml": functools.partial(scoring, "ClassificationMetrics labels"),
            "sklearn": calling(
                "sklearn.metrics.confusion_matrix",
                y_true=lambda d: d.labels,
                y_pred=lambda d: np.roll(d.labels, 1),
            ),
        },
        forms=("C float64", "text labels"),
    ),
    "cross-validation": Operation(
        {
            "pyml": validating,
            "sklearn": calling(
                "sklearn.model_selection.cross_val_score",
                estimator=lambda _: make("sklearn.linear_model.LogisticRegression", C=0.1),
                X=lambda d: d.X,
                y=lambda d: d.labels,
                cv=lambda _: 3,
            ),
        },
        forms=tuple(FORMS),
    ),
    **{
        action: Operation(
            {name: functools.partial(storing, name, action) for name in ("pyml", "sklearn")},
            SMALL,
            ONE_FORM,
        )
        for action in ("save", "load")
    },
    "read_csv": Operation(
        {name: functools.partial(reading, name) for name in ("pyml", "pandas")}, forms=ONE_FORM
    ),
}
