from pyml._core.arrays import Floats, Matrix

def project_singles(
    matrix: Matrix, origin: Floats, axes: Floats, threads: int
) -> tuple[Matrix, bool]: ...
