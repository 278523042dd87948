from typing import Any

from numpy.typing import NDArray

from pyml._core.arrays import Floats, Indices
from pyml._loss.links import Link

class Loss:
    name: str
    link: Link
    lowest_target: float
    takes_lowest_target: bool
    n_classes: int
    n_outputs: int
    arguments: tuple[Any, ...]
    is_compiled: bool
    has_trusted_curvature: bool
    is_quadratic: bool
    is_coupled: bool
    max_curvature: float
    margin: float | None
    max_step: float
    quantiles: Floats | None
    quadratic_widths: Floats | None
    def value(self, targets: NDArray[Any], scores: Floats) -> Floats: ...
    def gradient(self, targets: NDArray[Any], scores: Floats) -> Floats: ...
    def derivatives(self, targets: NDArray[Any], scores: Floats) -> tuple[Floats, Floats]: ...
    def predict(self, scores: Floats) -> Floats: ...
    def suited_to(
        self, targets: Floats, weights: Floats | None = None, offsets: Floats | None = None
    ) -> Loss: ...
    def coupling(self, scores: Floats) -> Floats | None: ...
    def least_value(self, targets: NDArray[Any]) -> Floats | float: ...
    def start(
        self, targets: NDArray[Any], weights: Floats | None = None, offsets: Floats | None = None
    ) -> Floats: ...
    def curvature_unit(self, targets: NDArray[Any], weights: Floats | None = None) -> Floats: ...
    def check_targets(
        self, targets: Floats, name: str = "y", rows: Indices | None = None
    ) -> None: ...
    def target_matrix(self, targets: NDArray[Any]) -> Floats: ...

def as_columns(values: NDArray[Any]) -> Floats: ...
def residuals(targets: Floats, offsets: Floats | None) -> Floats: ...
