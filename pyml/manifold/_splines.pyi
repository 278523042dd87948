from pyml._core.arrays import Singles

def bounds(positions: Singles) -> tuple[tuple[float, float], float]: ...
def spread(
    positions: Singles, origin: tuple[float, float], spacing: float, masses: Singles
) -> None: ...
def read(
    positions: Singles,
    origin: tuple[float, float],
    spacing: float,
    potential: Singles,
    factor: float,
    out: Singles,
    threads: int,
) -> float: ...
