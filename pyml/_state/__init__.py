"""Fitted state: immutable, versioned records, which model files and pickles both go through.

Pickles name `pyml._state.restore_record` and `pyml._state.restore_public`, so these two must stay.
"""

from pyml._state.attributes import Fitted, Snapshot
from pyml._state.forms import Sizes, divides, within
from pyml._state.public import Choice, restore_public
from pyml._state.records import Record, State, record, restore_record, row_data

restore_record.__module__ = restore_public.__module__ = __name__

__all__ = [
    "Choice",
    "Fitted",
    "Record",
    "Sizes",
    "Snapshot",
    "State",
    "divides",
    "record",
    "restore_public",
    "restore_record",
    "row_data",
    "within",
]
