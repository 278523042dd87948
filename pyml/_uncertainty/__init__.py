"""How sure a model is: intervals, sets of labels and probabilities, learned from held-out rows.

Each part is a record for a model's state, and holds curves and quantiles but no rows.
"""

from pyml._uncertainty.estimators import PredictsIntervals, PredictsSets
from pyml._uncertainty.held_out import HeldOut
from pyml._uncertainty.intervals import Estimate, Intervals
from pyml._uncertainty.label_sets import LabelSets
from pyml._uncertainty.probabilities import ShareCalibration
from pyml._uncertainty.sampling import calibration_sample
from pyml._uncertainty.shares import CalibratedScores

__all__ = [
    "CalibratedScores",
    "Estimate",
    "HeldOut",
    "Intervals",
    "LabelSets",
    "PredictsIntervals",
    "PredictsSets",
    "ShareCalibration",
    "calibration_sample",
]
