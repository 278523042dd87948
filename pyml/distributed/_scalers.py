"""Scalers."""

from pyml.distributed._columns import Columns
from pyml.distributed._dataset import Dataset
from pyml.distributed._one_pass import _dense
from pyml.preprocessing import MeanRangeScaler
from pyml.preprocessing._scalers import _Scaler


def fit_scaler(model: _Scaler, data: Dataset) -> None:
    blocks = data.numeric().blocks.map(_dense)
    with model._computing(data.names):
        columns = blocks.map(Columns.of, isinstance(model, MeanRangeScaler)).reduce(Columns.merge)
    model._set_scales(columns.mean, columns.variance, columns.extent, data.names)
