"""Two small, real data sets that ship with pyml."""

import csv
from dataclasses import dataclass
from importlib.resources import files
from typing import Literal, overload

import numpy as np

from pyml._core.arrays import Data
from pyml._optional import require

__all__ = ["Dataset", "load_concrete", "load_iris"]


@dataclass(frozen=True)
class Dataset:
    """Features and target, as arrays or as pandas objects, with their names and their source."""

    data: Data
    target: Data
    feature_names: list[str]
    target_name: str
    source: str


@overload
def load_concrete(*, return_X_y: Literal[False] = False, as_frame: bool = False) -> Dataset: ...
@overload
def load_concrete(*, return_X_y: Literal[True], as_frame: bool = False) -> tuple[Data, Data]: ...
def load_concrete(
    *, return_X_y: bool = False, as_frame: bool = False
) -> Dataset | tuple[Data, Data]:
    """The compressive strength in MPa of 1,030 concrete samples.

    The features are seven ingredients in kg per cubic metre, and the age in days.

    Examples
    --------
    >>> X, y = load_concrete(return_X_y=True)
    >>> X.shape
    (1030, 8)
    """
    source = (
        "I-Cheng Yeh, Cement and Concrete Research 28(12), 1998; "
        "UCI Machine Learning Repository, CC BY 4.0"
    )
    return _load("concrete.csv", float, source, return_X_y, as_frame)


@overload
def load_iris(*, return_X_y: Literal[False] = False, as_frame: bool = False) -> Dataset: ...
@overload
def load_iris(*, return_X_y: Literal[True], as_frame: bool = False) -> tuple[Data, Data]: ...
def load_iris(*, return_X_y: bool = False, as_frame: bool = False) -> Dataset | tuple[Data, Data]:
    """Four measurements in cm of 150 iris flowers, labelled with the name of their species.

    Examples
    --------
    >>> load_iris().target[0].item()
    'setosa'
    """
    return _load("iris.csv", str, "E. Anderson, 1935; R. A. Fisher, 1936", return_X_y, as_frame)


def _load(
    file_name: str, target_type: type, source: str, return_X_y: bool, as_frame: bool
) -> Dataset | tuple[Data, Data]:
    (*names, target_name), *rows = csv.reader(
        files(__name__).joinpath(file_name).read_text("utf-8").splitlines()
    )
    X: Data = np.array([row[:-1] for row in rows], dtype=float)
    y: Data = np.array([row[-1] for row in rows], dtype=target_type)
    if as_frame:
        pandas = require("pandas", "as_frame=True")
        X, y = pandas.DataFrame(X, columns=names), pandas.Series(y, name=target_name)
    return (X, y) if return_X_y else Dataset(X, y, names, target_name, source)
