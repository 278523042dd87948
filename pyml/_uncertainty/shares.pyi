from pyml._core.arrays import Floats, Indices
from pyml._linalg import RowStep
from pyml._uncertainty.probabilities import ShareCalibration

class CalibratedScores(RowStep):
    def __init__(self, calibration: ShareCalibration, following: RowStep) -> None: ...

def log_loss(
    shares: Floats, codes: Indices, weights: Floats, calibration: ShareCalibration
) -> tuple[float, Floats]: ...
