from pyml._core.arrays import Floats, Indices

def group_quantiles(
    groups: Indices, n_groups: int, values: Floats, weights: Floats | None, share: float
) -> Floats: ...
