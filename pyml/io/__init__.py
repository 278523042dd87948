"""Tables in, and model files in and out."""

from pyml.io.csv.reader import read_csv
from pyml.io.model.archive import load, save

__all__ = ["load", "read_csv", "save"]
