from pyml._core.arrays import Floats, Indices

def weighted_quantile(values: Floats, weights: Floats | None, share: float) -> float: ...
def robust_spreads(columns: Floats, weights: Floats | None) -> Floats: ...
def group_quantiles(
    groups: Indices,
    n_groups: int,
    values: Floats,
    weights: Floats | None,
    share: float,
    threads: int = 1,
) -> Floats: ...
