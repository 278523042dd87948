"""Every workload, defined once for both asv and `make compare`."""

from . import boosting, classification, regression

RACES = {
    race.name: race for module in (regression, classification, boosting) for race in module.RACES
}
