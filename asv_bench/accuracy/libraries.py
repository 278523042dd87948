"""How to fit each library at its defaults. Each is imported only in the process that times it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd


def categories_of(X: pd.DataFrame) -> list[int]:
    return np.flatnonzero(X.dtypes == "category").tolist()


def pyml(X: pd.DataFrame, y: np.ndarray, has_labels: bool) -> Any:
    from pyml import RereXGboost, RereXGboostRegressor

    return (RereXGboost if has_labels else RereXGboostRegressor)().fit(X, y)


def pyml_ensemble(X: pd.DataFrame, y: np.ndarray, has_labels: bool) -> Any:
    from pyml import EnsembleClassifier, EnsembleRegressor

    return (EnsembleClassifier if has_labels else EnsembleRegressor)().fit(X, y)


def catboost(X: pd.DataFrame, y: np.ndarray, has_labels: bool) -> Any:
    from catboost import CatBoostClassifier, CatBoostRegressor

    kind = CatBoostClassifier if has_labels else CatBoostRegressor
    return kind(verbose=False, allow_writing_files=False).fit(X, y, cat_features=categories_of(X))


def lightgbm(X: pd.DataFrame, y: np.ndarray, has_labels: bool) -> Any:
    from lightgbm import LGBMClassifier, LGBMRegressor

    return (LGBMClassifier if has_labels else LGBMRegressor)(verbose=-1).fit(X, y)


def xgboost(X: pd.DataFrame, y: np.ndarray, has_labels: bool) -> Any:
    from xgboost import XGBClassifier, XGBRegressor

    return (XGBClassifier if has_labels else XGBRegressor)(enable_categorical=True).fit(X, y)


def chimeraboost(X: pd.DataFrame, y: np.ndarray, has_labels: bool) -> Any:
    from chimeraboost import ChimeraBoostClassifier, ChimeraBoostRegressor

    kind = ChimeraBoostClassifier if has_labels else ChimeraBoostRegressor
    return kind(random_state=0).fit(X, y, cat_features=categories_of(X))


LIBRARIES: dict[str, Callable[[pd.DataFrame, np.ndarray, bool], Any]] = {
    "CatBoost": catboost,
    "pyml": pyml,
    "pyml ensemble": pyml_ensemble,
    "ChimeraBoost": chimeraboost,
    "LightGBM": lightgbm,
    "XGBoost": xgboost,
}
