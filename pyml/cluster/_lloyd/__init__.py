"""The engine of k-means.

`search` finds good centres: `sampling` and `drawing` pick its rows, `seeding` the first centres,
and `relocation` moves them by the `swaps` that `splitting` and `gaps` propose. `iterations` then
settles a `grouping` of all rows. In memory those are `steps`, whose `assignment` skips most points,
and most centres through `neighbourhoods`. `stream` adds a batch to a fitted model.
"""
