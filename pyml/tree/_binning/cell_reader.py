from pyml.tree._binning.feature_matrix import FeatureMatrix as Table

__all__ = ["Table"]
