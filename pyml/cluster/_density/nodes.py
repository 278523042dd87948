"""Numbers the nodes of the condensed tree, and measures how long each one lasts."""

from typing import NamedTuple

import numpy as np

from pyml._core.arrays import Codes, Floats, Indices
from pyml.cluster._density.condense import condense
from pyml.cluster._density.spanning import SpanningTree
from pyml.cluster._density.sweeps import subtree_minima


class Nodes(NamedTuple):
    """The fields of a `ClusterHierarchy`. Distinct row i leaves node homes[i] at exits[i]."""

    parents: Codes
    sizes: Indices
    births: Floats
    deaths: Floats
    stabilities: Floats
    homes: Codes
    exits: Floats


def condensed(tree: SpanningTree, min_size: int) -> Nodes:
    """With distances in the units of the data."""
    parents, sizes, born, homes, left = condense(tree.edges, tree.counts, tree.cores, min_size)
    order = _canonical_order(parents, sizes, homes[tree.places])
    numbers = np.append(np.argsort(order), -1).astype(np.int32)  # the root's parent stays -1
    parents, sizes, homes = numbers[parents[order]], sizes[order], numbers[homes]
    births, exits = tree.index.in_data_units(born[order]), tree.index.in_data_units(left)
    deaths = births.copy()
    np.minimum.at(deaths, homes, exits)
    np.minimum.at(deaths, parents[1:], births[1:])
    # stability = the sum over rows of 1 / exit - 1 / birth; a child's rows exit at its own birth
    own = tree.counts * (1 / exits - 1 / births[homes])
    passed_on = sizes[1:] * (1 / births[1:] - 1 / births[parents[1:]])
    stabilities = np.bincount(np.append(homes, parents[1:]), np.append(own, passed_on))
    return Nodes(parents, sizes, births, deaths, stabilities.astype(np.float64), homes, exits)


def _canonical_order(parents: Codes, sizes: Indices, row_homes: Codes) -> Indices:
    """By falling size, and then by the first row of X that a node holds."""
    firsts = np.full(len(parents), np.inf)
    np.minimum.at(firsts, row_homes, np.arange(float(len(row_homes))))
    return np.lexsort((subtree_minima(parents, firsts), -sizes))
