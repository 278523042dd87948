"""Reports how pyml was built and what it chose on this machine."""

import platform
from importlib.metadata import version

from pyml._core.parallel import has_bounds_checks, openmp_version
from pyml._core.simd.dispatch import available_levels, current_level
from pyml._core.threads import blas_libraries, thread_count


def show_config() -> None:
    """Print the versions, the vector instruction set, the thread count and the BLAS in use."""
    blas = (f"{library.internal_api} {library.version}" for library in blas_libraries())
    facts = {
        "pyml": version("pyml-rere"),
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "SIMD": f"{current_level()} (available: {', '.join(available_levels())})",
        "OpenMP": openmp_version() or "no",
        "threads": thread_count(None),
        "bounds checks": "on" if has_bounds_checks() else "off",
        "BLAS": ", ".join(blas),
        **{name: version(name) for name in ("numpy", "scipy", "scikit-learn")},
    }
    for name, value in facts.items():
        print(f"{name:<14}{value}")
