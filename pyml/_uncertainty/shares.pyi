from pyml._linalg import RowStep
from pyml._uncertainty.probabilities import ShareCalibration

class CalibratedScores(RowStep):
    def __init__(self, calibration: ShareCalibration, following: RowStep) -> None: ...
