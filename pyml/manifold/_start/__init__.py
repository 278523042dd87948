"""Where the points of a map begin.

An optimiser only improves a map locally. A curve that begins crossed, or with too little room,
tears; so the default start takes its shape from the graph, and its size from the map's forces.
"""

from pyml.manifold._start.balance import Forces, Lengths
from pyml.manifold._start.components import graph_start, room_needed
from pyml.manifold._start.principal import principal_start

__all__ = ["Forces", "Lengths", "graph_start", "principal_start", "room_needed"]
