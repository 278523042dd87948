"""The families of a GLM. A new one is a subclass of `Family` in its own file, listed here."""

from pyml.linear._families.base import Family
from pyml.linear._families.binomial import Binomial
from pyml.linear._families.gaussian import Gaussian
from pyml.linear._families.negative_binomial import NegativeBinomial
from pyml.linear._families.tweedie import Gamma, Poisson, Tweedie

FAMILIES: dict[str, type[Family]] = {
    family.name: family
    for family in (Gaussian, Binomial, Poisson, Gamma, Tweedie, NegativeBinomial)
}

__all__ = ["FAMILIES", "Family", "NegativeBinomial"]
