"""Every workload, defined once for both asv and `make compare`."""

from . import (
    boosting,
    classification,
    clustering,
    density,
    forests,
    glm,
    maps,
    mixtures,
    neighbors,
    paths,
    reduction,
    regression,
)

RACES = {
    race.name: race
    for module in (
        regression,
        classification,
        glm,
        paths,
        boosting,
        forests,
        clustering,
        mixtures,
        density,
        reduction,
        neighbors,
        maps,
    )
    for race in module.RACES
}
