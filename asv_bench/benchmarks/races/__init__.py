"""Every workload, defined once for both asv and `make compare`."""

from . import boosting, classification, clustering, forests, reduction, regression

RACES = {
    race.name: race
    for module in (regression, classification, boosting, forests, clustering, reduction)
    for race in module.RACES
}
