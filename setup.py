"""Builds the Cython extensions, and the vector kernels once per instruction set.

PYML_BOUNDSCHECK=1 checks every memoryview index. PYML_OPENMP=0 builds without threads.
"""

import os
import sysconfig
import tempfile
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError

SIMD_DIR = Path("pyml/_core/simd")
SIMD_SOURCES = sorted(str(path) for path in SIMD_DIR.glob("*.[ch]"))
SHARED_RUNTIME = "pyml._core._cython_runtime"
BOUNDSCHECK = os.environ.get("PYML_BOUNDSCHECK") == "1"
GENERATED_DIR = "build/cython-checked" if BOUNDSCHECK else "build/cython"
FLAGS = ["-O3", "-g0", "-ffp-contract=fast", "-fno-math-errno"]

SIMD_LEVELS: dict[str, list[str]] = {"baseline": []}
if sysconfig.get_platform().endswith("x86_64"):  # the target, also in a cross build
    SIMD_LEVELS["avx2"] = ["-mavx2", "-mfma"]
    SIMD_LEVELS["avx512"] = ["-mfma", "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"]


class BuildKernels(build_ext):
    """Adds OpenMP where the compiler has it, and links every kernel table to the dispatcher."""

    def build_extensions(self) -> None:
        openmp = ["-fopenmp"] if self.has_openmp() else []
        for extension in self.extensions:
            extension.extra_compile_args = FLAGS + openmp
            extension.extra_link_args = openmp
        self.parallel = self.parallel or os.cpu_count()
        super().build_extensions()

    def build_extension(self, extension: Extension) -> None:
        if extension.name.endswith("simd.dispatch"):
            extension.extra_objects = [self.compile_level(level) for level in SIMD_LEVELS]
        super().build_extension(extension)

    def compile_level(self, level: str) -> str:
        (compiled,) = self.compiler.compile(
            [str(SIMD_DIR / "kernels.c")],
            output_dir=os.path.join(self.build_temp, level),
            macros=[("KERNEL_TABLE", f"pyml_kernels_{level}")],
            extra_postargs=FLAGS + SIMD_LEVELS[level],
        )
        return compiled

    def has_openmp(self) -> bool:
        if os.environ.get("PYML_OPENMP") == "0":
            return False
        with tempfile.TemporaryDirectory() as folder:
            probe = Path(folder, "probe.c")
            probe.write_text("#include <omp.h>\nint main(void) { return !omp_get_max_threads(); }")
            try:
                objects = self.compiler.compile([str(probe)], folder, extra_postargs=["-fopenmp"])
                self.compiler.link_shared_object(
                    objects, "probe", folder, extra_postargs=["-fopenmp"]
                )
            except (CompileError, LinkError):
                self.warn("this compiler has no OpenMP: pyml will run on one thread")
                return False
        return True


extensions = [
    Extension(
        ".".join(path.with_suffix("").parts),
        [str(path)],
        include_dirs=[str(SIMD_DIR)],
        depends=SIMD_SOURCES if path.parent == SIMD_DIR else [str(SIMD_DIR / "table.h")],
    )
    for path in sorted(Path("pyml").rglob("*.pyx"))
]
# One copy of Cython's memoryview code, instead of one in every extension.
extensions.append(Extension(SHARED_RUNTIME, [f"{GENERATED_DIR}/_cython_runtime.c"]))

setup(
    cmdclass={"build_ext": BuildKernels},
    ext_modules=cythonize(
        extensions,
        build_dir=GENERATED_DIR,
        shared_utility_qualified_name=SHARED_RUNTIME,
        compiler_directives={
            "language_level": 3,
            "boundscheck": BOUNDSCHECK,
            "initializedcheck": BOUNDSCHECK,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    ),
)
