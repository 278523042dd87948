"""Training and prediction on Dask arrays and DataFrames, out of core or on a cluster."""

from pyml._optional import require

require("dask.array", "pyml.distributed")

from pyml.distributed._apply import predict, transform  # noqa: E402
from pyml.distributed._fit import fit  # noqa: E402
from pyml.distributed._npy import read_npy  # noqa: E402
from pyml.distributed._runner import WorkerLostError  # noqa: E402

__all__ = ["WorkerLostError", "fit", "predict", "read_npy", "transform"]
