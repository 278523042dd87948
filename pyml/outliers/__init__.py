"""Models that find the rows which are unlike the rest."""

from pyml.outliers._detector import OutlierResult
from pyml.outliers._local_factor import LocalOutlierFactor
from pyml.outliers._mixture import MixtureOutlierDetector

__all__ = ["LocalOutlierFactor", "MixtureOutlierDetector", "OutlierResult"]
