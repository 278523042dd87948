from pyml.tree._binning.bin_mapper import BinMapper as Binner

__all__ = ["Binner"]
