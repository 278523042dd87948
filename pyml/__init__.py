"""Classical machine learning with Cython and OpenMP kernels.

Names are imported on first use. `__init__.pyi` lists them, for type checkers and for the loader.
"""

from importlib import import_module

import_module("pyml._core")  # explains an unbuilt source tree, so it precedes any dependency

__version__ = "0.2.0"
__getattr__, _, __all__ = import_module("lazy_loader").attach_stub(__name__, __file__)
__all__.remove("distributed")  # it needs Dask, and `import *` and `help` fetch every listed name
__dir__ = __all__.copy
