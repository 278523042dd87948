"""Tables in, and model files in and out."""

from pyml.io._csv import read_csv
from pyml.io._model_file import load, save

__all__ = ["load", "read_csv", "save"]
