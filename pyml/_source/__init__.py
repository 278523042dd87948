"""What a fit asks of its rows, wherever they are: in memory, or in blocks on a cluster.

An estimator has one `_fit(source)`. It takes a statistic of each block and merges those, draws a
sample, gathers the targets, or hands out tasks. Rows in memory are one block with all the threads.
"""

from pyml._source.alignment import computed
from pyml._source.blocks import Block, Blocks, add
from pyml._source.memory import in_memory
from pyml._source.source import Gathered, Report, Source, Worker, overlaps
from pyml._source.summary import ColumnSummary
from pyml._source.training import fit_source, on_one_thread

__all__ = [
    "Block",
    "Blocks",
    "ColumnSummary",
    "Gathered",
    "Report",
    "Source",
    "Worker",
    "add",
    "computed",
    "fit_source",
    "in_memory",
    "on_one_thread",
    "overlaps",
]
