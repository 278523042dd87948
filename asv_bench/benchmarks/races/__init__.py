"""Every workload, defined once for both asv and `make compare`."""

from . import classification, regression

RACES = {race.name: race for module in (regression, classification) for race in module.RACES}
