from pyml._core.arrays import Floats

def error_sums(
    actual: Floats, predicted: Floats, weights: Floats | None
) -> tuple[float, float, float, float, float]: ...
