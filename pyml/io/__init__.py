"""Tables in, and model files in and out."""

from pyml.io.csv.reader import read_csv
from pyml.io.model.archive import load, save
from pyml.io.model.format_1 import load_old_pickle

__all__ = ["load", "load_old_pickle", "read_csv", "save"]
