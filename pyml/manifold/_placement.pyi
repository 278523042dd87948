from pyml._core.arrays import Codes, Floats, Singles

def place(
    embedding: Floats, neighbours: Codes, weights: Singles, scale: float, threads: int
) -> Floats: ...
