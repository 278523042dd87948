"""Chooses the kernel table: the widest that the CPU runs, or the one that PYML_SIMD names."""

import os


cdef extern from "levels.h":
    const Kernels* baseline_kernels()
    const Kernels* avx2_kernels()
    const Kernels* avx512_kernels()


cdef const Kernels* table_of(str level) noexcept:
    if level == "avx512":
        return avx512_kernels()
    if level == "avx2":
        return avx2_kernels()
    return baseline_kernels() if level == "baseline" else NULL


def available_levels():
    """The instruction sets that this CPU runs, narrowest first."""
    return [level for level in ("baseline", "avx2", "avx512") if table_of(level) != NULL]


def current_level():
    """The instruction set in use."""
    return next(level for level in available_levels() if table_of(level) == kernels)


def select_level(str level):
    """Switch instruction set. No kernel may be running."""
    global kernels
    if table_of(level) == NULL:
        raise ValueError(f"PYML_SIMD={level!r}, but this CPU runs only {available_levels()}.")
    kernels = table_of(level)


select_level(os.environ.get("PYML_SIMD") or available_levels().pop())
