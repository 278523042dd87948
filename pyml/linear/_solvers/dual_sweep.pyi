from pyml._core.arrays import Data, Floats, Indices

def sweep_rows(
    csr: tuple[Data, Data, Floats, Floats],
    targets: Floats,
    softness: Floats,
    curvatures: Floats,
    coupling: float,
    dual: Floats,
    coef: Floats,
    order: Indices,
    bias: float,
) -> tuple[float, float]: ...
