"""What is raced on each table. Settings and quality figures are those of the races."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from asv_bench.benchmarks.races import boosting, classification, forests, glm, reduction, regression
from asv_bench.benchmarks.races.neighbors import nearest_of_scored_rows, share_missing
from asv_bench.benchmarks.races.race import Entrant, fitting, make

from .tables import Arrays

N_CLUSTERS, N_COMPONENTS = 16, 4
MAP_ROWS, NEIGHBOUR_ROWS = 2500, 25_000  # the peers take minutes on the large tables


@dataclass(frozen=True)
class Job:
    """`quality(model, X, y, X_test, y_test)` is lower for a better model.

    A peer within the share `slack` of pyml's quality, or better, counts as its equal. `method` is
    timed too, on the training rows.
    """

    target: Callable[[Arrays], np.ndarray]
    entrants: dict[str, Entrant]
    quality: Callable[..., float]
    slack: float
    method: str | None = None
    max_rows: int | None = None


def numbers(table: Arrays) -> np.ndarray:
    return table.numbers


def labels(table: Arrays) -> np.ndarray:
    return table.labels


def counts(table: Arrays) -> np.ndarray:
    return table.numbers - table.numbers.min()


def two_classes(table: Arrays) -> np.ndarray:
    return (table.labels == np.bincount(table.labels).argmax()).astype(int)


def on_training_rows(quality: Callable[..., float], **options: Any) -> Callable[..., float]:
    return lambda model, X, y, *_: quality(model, X, y, **options)


def ridge_strength(X: Any, y: Any) -> float:
    return RIDGE * len(y)


def inertia(model: Any, X: Any, *_: Any) -> float:
    from sklearn.metrics import pairwise_distances_argmin_min as nearest

    return float(np.mean(nearest(X, np.asarray(model.cluster_centers_, X.dtype))[1] ** 2))


class Faiss:
    """faiss's k-means with the interface of the others."""

    def fit(self, X: Any, y: Any) -> "Faiss":
        X = np.ascontiguousarray(X, np.float32)
        self.model = make(
            "faiss.Kmeans",
            d=X.shape[1],
            k=N_CLUSTERS,
            niter=25,
            min_points_per_centroid=1,
            max_points_per_centroid=len(X),
        )
        self.model.train(X)
        self.cluster_centers_ = self.model.centroids
        return self

    def predict(self, X: Any) -> Any:
        return self.model.assign(np.ascontiguousarray(X, np.float32))[1]


def residual_energy(model: Any, X: Any, *_: Any) -> float:
    return float(1 - np.square(X @ model.components_.T).sum() / np.square(X).sum())


def neighbours_lost(model: Any, X: Any, *_: Any) -> float:
    """Plus one, so that the slack is in points rather than a share."""
    return 1 + share_missing(*(nearest_of_scored_rows(A, 15) for A in (X, model.embedding_)))


def unlabelled(paths: dict[str, str], **parameters: Any) -> dict[str, Entrant]:
    """y would supervise a map."""
    return {
        name: lambda X, *_, path=path: lambda: make(path, **parameters).fit(X)
        for name, path in paths.items()
    }


def any_result(*_: Any) -> float:
    """For a method whose definition leaves nothing to optimise. Tests check the agreement."""
    return 1.0


def same_settings(paths: dict[str, str], **parameters: Any) -> dict[str, Entrant]:
    return {name: fitting(path, **parameters) for name, path in paths.items()}


RIDGE = 1e-3
SKLEARN_LINEAR = "sklearn.linear_model"
logistic_peer = partial(classification.logistic_peer, strength=RIDGE)
INTELEX_LOGISTIC = "sklearnex.linear_model.LogisticRegression"
BOOSTING = {"n_estimators": 100, "max_depth": 6, "learning_rate": 0.1, "reg_lambda": 1}

JOBS = {
    "ridge": Job(
        numbers,
        {"pyml": fitting("pyml.RereRidge", lambda2=RIDGE)}
        | same_settings(
            {
                "scikit-learn": f"{SKLEARN_LINEAR}.Ridge",
                "intelex": "sklearnex.linear_model.Ridge",
                "aoclda": "aoclda.sklearn._linear_model.Ridge",
            },
            alpha=ridge_strength,
        ),
        on_training_rows(regression.objective, lambda2=RIDGE),
        1e-4,
        "predict",
    ),
    "lasso": Job(
        numbers,
        {"pyml": regression.LASSO}
        | same_settings(
            {"scikit-learn": f"{SKLEARN_LINEAR}.Lasso", "skglm": "skglm.Lasso"},
            alpha=regression.lasso_strength,
        ),
        on_training_rows(regression.lasso_objective),
        1e-4,
    ),
    "logistic": Job(
        labels,
        {
            "pyml": fitting("pyml.RereLogisticRegression", lambda2=RIDGE),
            "scikit-learn": logistic_peer(),
            "scikit-learn newton-cg": logistic_peer(solver="newton-cg"),
            "scikit-learn newton-cholesky": logistic_peer(solver="newton-cholesky"),
            "intelex": logistic_peer(INTELEX_LOGISTIC),
            "intelex newton-cg": logistic_peer(INTELEX_LOGISTIC, solver="newton-cg"),
        },
        on_training_rows(classification.logistic_objective, lambda2=RIDGE),
        2e-3,
        "predict_proba",
    ),
    "SVM": Job(
        two_classes,
        {
            "pyml": fitting("pyml.RereLinearSVM", lambda2=RIDGE),
            "scikit-learn": fitting(
                "sklearn.svm.LinearSVC", C=classification.inverse_strength(RIDGE)
            ),
        },
        on_training_rows(classification.hinge_objective, lambda2=RIDGE),
        2e-3,
    ),
    "Poisson": Job(
        counts,
        {
            "pyml": fitting("pyml.RereGLM", family="poisson", lambda2=RIDGE),
            **{
                f"scikit-learn {solver}": fitting(
                    glm.POISSON_REGRESSOR, alpha=RIDGE, solver=solver, max_iter=1000
                )
                for solver in glm.SOLVERS
            },
            "glum": fitting(
                "glum.GeneralizedLinearRegressor", family="poisson", alpha=RIDGE, l1_ratio=0
            ),
        },
        lambda model, X, y, *_: glm.deviance(model, X, y) + RIDGE * np.sum(model.coef_**2),
        2e-3,
    ),
    "forest": Job(
        labels,
        {
            "pyml": forests.CLASSIFIER,
            "intelex": forests.CLASSIFIERS["intelex"],
            "aoclda": fitting(forests.AOCLDA, histogram=True),
            "fastforest": fitting("fastforest.FastForestClassifier", n_trees=100),
            "scikit-learn": forests.CLASSIFIERS["scikit-learn"],
        },
        forests.held_out_error_rate,
        0.15,  # a few rows of a small table
        "predict",
    ),
    "regression forest": Job(
        numbers,
        {"pyml": fitting("pyml.RereRandomForestRegressor", oob_score=False)}
        | dict(reversed(forests.peers("Regressor").items())),
        boosting.held_out_error,
        0.05,
    ),
    "boosting": Job(
        labels,
        {"pyml": fitting("pyml.RereXGboost", **BOOSTING)} | boosting.peers("Classifier"),
        boosting.held_out_loss,
        0.05,
        "predict_proba",
    ),
    "k-means": Job(
        numbers,
        same_settings(
            {
                "pyml": "pyml.KMeansPlusPlus",
                "intelex": "sklearnex.cluster.KMeans",
                "scikit-learn": "sklearn.cluster.KMeans",
            },
            n_clusters=N_CLUSTERS,
            random_state=0,
        )
        | {"faiss": lambda X, y, *_: lambda: Faiss().fit(X, y)},
        inertia,
        0.02,
        "predict",
    ),
    "mixture": Job(
        numbers,
        same_settings(
            {
                "pyml": "pyml.GaussianMixtureModel",
                "scikit-learn": "sklearn.mixture.GaussianMixture",
            },
            n_components=N_COMPONENTS,
            covariance_type="diag",
            random_state=0,
        ),
        lambda model, X, *_: float(-model.score(X)),
        0.05,
    ),
    "PCA": Job(
        numbers,
        same_settings(
            {
                "pyml": "pyml.RerePCA",
                "aoclda": "aoclda.sklearn._pca.PCA",
                "intelex": "sklearnex.decomposition.PCA",
                "scikit-learn": "sklearn.decomposition.PCA",
            },
            n_components=lambda X, y: min(20, X.shape[1] // 2),
        ),
        reduction.residual_variance,
        2e-3,
        "transform",
    ),
    "SVD": Job(
        numbers,
        same_settings(
            {"pyml": "pyml.RereSVD", "scikit-learn": "sklearn.decomposition.TruncatedSVD"},
            n_components=lambda X, y: min(20, X.shape[1] // 2),
        ),
        residual_energy,
        2e-3,
    ),
    "t-SNE": Job(
        numbers,
        unlabelled({"pyml": "pyml.RereTSNE", "intelex": "sklearnex.manifold.TSNE"}),
        neighbours_lost,
        0.02,
        max_rows=MAP_ROWS,
    ),
    "UMAP": Job(
        numbers,
        unlabelled({"pyml": "pyml.RereUMAP"})
        | unlabelled({"umap-learn": "umap.UMAP"}, compatibility_layout=False),
        neighbours_lost,
        0.02,
        max_rows=MAP_ROWS,
    ),
    "HDBSCAN": Job(
        numbers,
        unlabelled(
            {
                "pyml": "pyml.HDBSCANClustering",
                "fast-hdbscan": "fast_hdbscan.HDBSCAN",
                "hdbscan": "hdbscan.HDBSCAN",
            },
            min_cluster_size=15,
        ),
        any_result,
        0,
        max_rows=NEIGHBOUR_ROWS,
    ),
    "outlier factor": Job(
        numbers,
        unlabelled(
            {
                "pyml": "pyml.LocalOutlierFactor",
                "intelex": "sklearnex.neighbors.LocalOutlierFactor",
                "scikit-learn": "sklearn.neighbors.LocalOutlierFactor",
            },
            n_neighbors=20,
            n_jobs=-1,
        ),
        any_result,
        0,
        max_rows=NEIGHBOUR_ROWS,
    ),
}
