from scipy.sparse import csr_array

from pyml._core.arrays import Floats, Matrix

SAMPLED_ROWS: int

def differing_shares(matrix: Matrix, usual: Floats) -> Floats: ...
def sparse_difference(matrix: Matrix, usual: Floats, threads: int) -> csr_array: ...
