from pyml._core.arrays import Floats, Indices

def choose_swaps(
    gains: Floats, costs: Floats, heirs: Indices, least_gain: float, n_guesses: int
) -> tuple[Indices, bool]: ...
