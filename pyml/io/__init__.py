"""Tables in, and model files in and out."""

from pyml.io._csv import read_csv

__all__ = ["read_csv"]
