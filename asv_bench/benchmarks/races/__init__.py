"""Every workload, defined once for both asv and `make compare`."""

from . import regression

RACES = {race.name: race for module in (regression,) for race in module.RACES}
