"""Compiles the kernels, for the stable ABI. All else is in pyproject.toml.

With DECIBAN_CHECKED=1, every index is checked and AddressSanitizer is built in, for the tests.
"""

import os
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

CHECKED = bool(os.environ.get("DECIBAN_CHECKED"))
BUILD = "build/checked" if CHECKED else "build"
WINDOWS = sys.platform == "win32"
# Products are never fused with sums, so that every processor rounds alike.
FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-trapping-math", "-fno-math-errno"]
SANITIZER = ["-O1", "-g", "-fsanitize=address"]
DISPATCH_TRIAL = """
#define VECTORISED __attribute__((target_clones("avx512f", "avx2", "default")))
static VECTORISED int zero(void);
int main(void) { return zero(); }
static VECTORISED int zero(void) { return 0; }
"""


def builds(compiler: str, program: str) -> bool:
    """Whether the compiler makes a program of this source."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "trial.c").write_text(program)
        command = [*shlex.split(compiler), "trial.c", "-o", "trial"]
        try:
            return subprocess.run(command, cwd=folder, capture_output=True).returncode == 0
        except OSError:
            return False


def check_headers() -> None:
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        version = sysconfig.get_python_version()
        sys.exit(
            "deciban compiles its kernels, and needs Python's headers (Python.h). Install "
            f"python{version}-dev on Debian or Ubuntu, python{version}-devel on Fedora or RHEL, "
            "or python3-dev on Alpine, and try again."
        )


class BuildKernels(build_ext):
    def finalize_options(self) -> None:
        self.parallel = True
        super().finalize_options()

    def run(self) -> None:
        check_headers()
        if not has_compiler:
            zig = shlex.join([sys.executable, "-m", "ziglang", "cc", "-mcpu=baseline"])
            loose = " -undefined dynamic_lookup" * (sys.platform == "darwin")
            os.environ.update(CC=zig, LDSHARED=f"{zig} -shared{loose}")
        if not (WINDOWS or CHECKED) and builds(os.environ.get("CC", compiler), DISPATCH_TRIAL):
            self.define = [*(self.define or []), ("DISPATCH", "1")]
        super().run()


compiler = os.environ.get("CC") or sysconfig.get_config_var("CC") or "cc"
has_compiler = WINDOWS or builds(compiler, "#include <stdlib.h>\nint main(void) { return 0; }")
kernels = Extension(
    "*",
    ["src/deciban/**/*.pyx"],
    define_macros=[("Py_LIMITED_API", "0x030B0000")],
    py_limited_api=True,
    extra_compile_args=[] if WINDOWS else FLAGS + SANITIZER * CHECKED,
    extra_link_args=SANITIZER * CHECKED,
)
directives = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "initializedcheck": CHECKED,
    "wraparound": False,
    "cdivision": True,
}
setup(
    ext_modules=cythonize(
        [kernels],
        build_dir=f"{BUILD}/c",
        include_path=["src"],
        compiler_directives=directives,
        quiet=True,
    ),
    cmdclass={"build_ext": BuildKernels},
    setup_requires=[] if has_compiler else ["ziglang>=0.17"],
    options={
        "bdist_wheel": {"py_limited_api": "cp311"},
        "build": {"build_base": BUILD},
    },
)
