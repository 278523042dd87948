"""Builds the Cython extensions, and the vector kernels once per instruction set.

PYML_BOUNDSCHECK=1 checks every memoryview index. PYML_OPENMP=0 builds without threads.
On macOS, OpenMP_ROOT names a folder with libomp, to be used instead of Homebrew's.
"""

import os
import platform
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext

SIMD_DIR = Path("pyml/_core/simd")
SIMD_SOURCES = sorted(str(path) for path in SIMD_DIR.glob("*.[ch]"))
SHARED_RUNTIME = "pyml._core._cython_runtime"
BOUNDSCHECK = os.environ.get("PYML_BOUNDSCHECK") == "1"
GENERATED_DIR = "build/cython-checked" if BOUNDSCHECK else "build/cython"
FLAGS = ["-O3", "-g0", "-ffp-contract=fast", "-fno-math-errno"]
X86_LEVELS = {
    "avx2": ["-mavx2", "-mfma"],
    "avx512": ["-mfma", "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"],
}

TARGET = sysconfig.get_platform()  # also in a cross build
FOR_WINDOWS, FOR_MACOS = TARGET.startswith("win"), TARGET.startswith("macosx")
WINDOWS_COMPILER = "x86_64-w64-mingw32-clang"
# Python passes these on elsewhere. Its headers work out the last one only for MSVC.
WINDOWS_FLAGS = ["-DNDEBUG", "-fwrapv", "-DMS_WIN64="]
NO_WINDOWS_COMPILER = f"""\
On Windows, pyml is built with Clang for MinGW-w64, and `{{}}` is missing or is another compiler.
Visual Studio will not do: MSVC lacks the vector extensions that the kernels use.

1. Download llvm-mingw-*-ucrt-x86_64.zip from https://github.com/mstorsjo/llvm-mingw/releases.
2. Unpack it, and add its bin folder, which holds {WINDOWS_COMPILER}.exe, to PATH.
3. Leave CC unset, and install again.

A wheel of pyml needs no compiler; see docs/installing.md."""


def compiles(source: str, command: list[str], flags: list[str]) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        probe = Path(folder, "probe.c")
        probe.write_text(source + "\n")
        arguments = [*command, probe, *flags, "-o", probe.with_suffix(".out")]
        return subprocess.run(arguments, capture_output=True).returncode == 0


def always_holds(condition: str, compiler: list[str]) -> bool:
    """Whether the preprocessor finds it true for each architecture that is being built."""
    return compiles(f"#if !({condition})\n#error\n#endif", compiler, ["-c"])


def find_windows_compiler() -> Path:
    """GCC is refused too, since on Windows it does not align the stack for AVX."""
    command = shlex.split(os.environ.setdefault("CC", WINDOWS_COMPILER))
    program = shutil.which(command[0])
    if not program or not always_holds("__clang__ && __MINGW64__", command):
        sys.exit(NO_WINDOWS_COMPILER.format(os.environ["CC"]))
    return Path(program)


def simd_levels(compiler: list[str]) -> dict[str, list[str]]:
    """The flags of each kernel table. The test of the architecture is that of levels.h."""
    if always_holds("!__x86_64__", compiler):
        return {"baseline": []}
    # A universal2 build compiles each file for Arm as well, in the same command.
    prefix = [] if always_holds("__x86_64__", compiler) else ["-Xarch_x86_64"]
    return {"baseline": []} | {
        level: [word for flag in flags for word in (*prefix, flag)]
        for level, flags in X86_LEVELS.items()
    }


def openmp_flags() -> tuple[list[str], list[str]]:
    """For compiling, and for linking."""
    if not FOR_MACOS:
        return ["-fopenmp"], ["-fopenmp"]
    # Apple's Clang refuses -fopenmp and has no runtime, but its front end knows the pragmas.
    homebrew = "/opt/homebrew" if platform.machine() == "arm64" else "/usr/local"
    root = os.environ.get("OpenMP_ROOT", f"{homebrew}/opt/libomp")  # noqa: SIM112 (CMake's name)
    return (
        ["-Xpreprocessor", "-fopenmp", f"-I{root}/include"],
        [f"-L{root}/lib", f"-Wl,-rpath,{root}/lib", "-lomp"],
    )


class BuildKernels(build_ext):
    """Adds OpenMP where the compiler has it, and links every kernel table to the dispatcher."""

    def build_extensions(self) -> None:
        compile_flags, link_flags = openmp_flags() if self.has_openmp() else ([], [])
        for extension in self.extensions:
            extension.extra_compile_args = FLAGS + compile_flags
            extension.extra_link_args = link_flags
        self.parallel = self.parallel or os.cpu_count()
        super().build_extensions()

    def build_extension(self, extension: Extension) -> None:
        if extension.name.endswith("simd.dispatch"):
            levels = simd_levels(self.compiler.compiler_so)
            extension.extra_objects = [self.compile_level(*level) for level in levels.items()]
        super().build_extension(extension)

    def compile_level(self, level: str, flags: list[str]) -> str:
        (compiled,) = self.compiler.compile(
            [str(SIMD_DIR / "kernels.c")],
            output_dir=os.path.join(self.build_temp, level),
            macros=[("KERNEL_TABLE", f"pyml_kernels_{level}")],
            extra_postargs=FLAGS + flags,
        )
        return compiled

    def has_openmp(self) -> bool:
        if os.environ.get("PYML_OPENMP") == "0":
            return False
        compile_flags, link_flags = openmp_flags()
        source = "#include <omp.h>\nint limit(void) { return omp_get_max_threads(); }"
        if compiles(source, self.compiler.linker_so, ["-fPIC", *compile_flags, *link_flags]):
            return True
        self.warn("this compiler has no OpenMP: pyml will run on one thread")
        return False


class WindowsWheel(bdist_wheel):
    """Bundles libomp.dll even for `pip install .`, since Python does not look for DLLs on PATH."""

    def run(self) -> None:
        super().run()
        *_, wheel = self.distribution.dist_files[-1]
        repair = [sys.executable, "-m", "delvewheel", "repair", "--wheel-dir", self.dist_dir]
        subprocess.run([*repair, "--add-path", find_windows_compiler().parent, wheel], check=True)


commands, options = {"build_ext": BuildKernels}, {}
if FOR_WINDOWS:
    find_windows_compiler()  # now, rather than after Cython's minute
    FLAGS += WINDOWS_FLAGS
    commands["bdist_wheel"] = WindowsWheel
    options["build_ext"] = {"compiler": "mingw32"}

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
    cmdclass=commands,
    options=options,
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
