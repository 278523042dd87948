from pyml._core.arrays import Floats, Indices, Matrix

def sweep_gram(
    hessian: Floats,
    gradient: Floats,
    coef: Floats,
    lambda1: Floats,
    positive: bool,
    tol: float,
    max_sweeps: int,
) -> float: ...
def weighted_column_sums(
    starts: Matrix,
    rows: Matrix,
    values: Matrix,
    columns: Indices,
    weights: Floats,
    out: Floats,
    threads: int,
) -> None: ...
def sweep_columns(
    starts: Matrix,
    rows: Matrix,
    values: Matrix,
    columns: Indices,
    weights: Floats,
    total_weight: float,
    means: Floats,
    curvatures: Floats,
    slopes: Floats,
    start: Floats,
    lambda1: Floats,
    lambda2: Floats,
    positive: bool,
    coef: Floats,
    moved: Floats,
) -> float: ...
