"""One small fitted model of every class. Run as a module, it writes the files in `format-2`.

Those files stand for models that users have saved. Once released, they are never written again:
a file that exists is left as it is.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.pipeline import make_pipeline

import pyml
from tests.contract.members import respond

FOLDER = Path(__file__).parent / "format-1"
LATEST = FOLDER.with_name("format-2")
SIZES = np.arange(30)
NUMBERS = pd.DataFrame({"a": SIZES * 7 % 11 / 2, "b": SIZES * 5 % 13 - 4.0, "c": SIZES / 8})
TABLE = NUMBERS.assign(
    b=NUMBERS["b"].mask(SIZES % 7 == 3), c=np.take(["red", "绿", "blue"], SIZES * 2 // 5 % 3)
)
TARGET = NUMBERS["a"] + SIZES * 2 // 5 % 3 * 3 + SIZES % 4
LABELS = np.take(["low", "mid", "high"], np.digitize(TARGET, [5, 8]))

ON_NUMBERS = [
    pyml.RereLinearRegression(),
    pyml.RereLasso(),
    pyml.RereRidge(solver="gd", max_iter=3, tol=None),
    pyml.RereLogisticRegression(),
    pyml.RereLinearSVM(),
    pyml.RereGLM("poisson", lambda2="auto"),
    pyml.KMeansPlusPlus(3),
    pyml.GaussianMixtureModel(2),
    pyml.GMMClustering(2, covariance_type="diag"),
    pyml.HDBSCANClustering(3, 1, allow_single_cluster=False),
    pyml.RerePCA(2, whiten=True),
    pyml.RereSVD(2),
    pyml.RereTSNE(perplexity=5, max_iter=150),
    pyml.RereUMAP(n_neighbors=5, metric="cosine", n_epochs=50),
    pyml.LocalOutlierFactor(5),
    pyml.MixtureOutlierDetector(2, contamination=0.1),
    pyml.MeanRangeScaler(),
    pyml.ZScoreScaler(),
]
ON_TABLE = [
    pyml.RereRandomForest(3, max_depth=2),
    pyml.RereRandomForestRegressor(3, max_depth=3),
    pyml.RereXGboost(2, max_depth=2),
    pyml.RereXGboostRegressor(3, max_depth=3, loss="poisson"),
    pyml.TableEncoder(rescale=True),
    make_pipeline(pyml.TableEncoder(), pyml.RereLogisticRegression(0, 0.1)),
    pyml.EnsembleClassifier(
        "stacking", estimators=[pyml.RereXGboost(1), pyml.RereRandomForest(2)], cv=2
    ),
    pyml.EnsembleRegressor(
        member_parameters={"forest__n_estimators": 3, "boosting__n_estimators": 3}
    ),
]
SPECIMENS = {
    type(model).__name__: (model, X, LABELS if is_classifier(model) else TARGET)
    for models, X in ((ON_NUMBERS, NUMBERS), (ON_TABLE, TABLE))
    for model in models
}
IN_FORMAT_1 = [name for name in SPECIMENS if (FOLDER / f"{name}.pyml").exists()]


def fitted(name):
    model, X, y = SPECIMENS[name]
    # Only partial_fit keeps rows.
    return model.partial_fit(X, y) if name == "RereLinearSVM" else model.fit(X, y)


def probe(model, X):
    """The output for a few rows that the model has not seen."""
    return respond(model, X[::6].assign(a=X["a"] + 0.3))


if __name__ == "__main__":
    LATEST.mkdir(exist_ok=True)
    for name, (_, X, _) in SPECIMENS.items():
        if not (path := LATEST / f"{name}.pyml").exists():
            model = fitted(name)
            pyml.save(model, path, include_data=True)
            path.with_suffix(".json").write_text(json.dumps(probe(model, X).tolist()) + "\n")
