"""Builds the core. The C kernels are compiled once for each instruction set."""

import os
import sysconfig
from glob import glob
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# Bounds checks, AddressSanitizer and UBSan, for testing.
CHECKED = os.environ.get("FASTSAMPLER_CHECKED") == "1"
SANITIZERS = ["-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"] if CHECKED else []

GNU_FLAGS = [
    *("-O3", "-g0", "-fno-trapping-math", "-fno-strict-aliasing"),
    "-ffp-contract=off",  # no fused multiply-adds: every backend must round alike
    "-fwrapv",  # row arithmetic may wrap on its way to a valid address
    "-fno-tree-slp-vectorize",  # wide reads of fresh struct fields stall behind a batch's stores
]
MSVC_FLAGS = ["/O2", "/std:c11", "/fp:precise"]

GNU_X86 = {
    "avx2": ["-mavx2", "-mbmi2", "-mf16c", "-mprefer-vector-width=256"],
    "avx512": [
        *(f"-mavx512{part}" for part in ("f", "bw", "dq", "vl", "vbmi")),
        *("-mbmi2", "-mf16c", "-mprefer-vector-width=512"),
    ],
}
MSVC_X86 = {"avx2": ["/arch:AVX2"]}


class BuildWithBackends(build_ext):
    def build_extension(self, ext: Extension) -> None:
        msvc = self.compiler.compiler_type == "msvc"
        backends: dict[str, list[str]] = {"baseline": []}
        if sysconfig.get_platform().endswith(("x86_64", "amd64")):
            backends |= MSVC_X86 if msvc else GNU_X86
        ext.extra_compile_args = MSVC_FLAGS if msvc else GNU_FLAGS + SANITIZERS
        for name, flags in backends.items():
            ext.define_macros.append((f"FS_HAS_{name.upper()}", "1"))
            ext.extra_objects += self.compiler.compile(
                ["fastsampler/_kernels/backend.c"],
                output_dir=str(Path(self.build_temp, name)),
                macros=[("FS_BACKEND", f"fs_{name}")],
                extra_postargs=ext.extra_compile_args + flags,
            )
        super().build_extension(ext)


core = Extension(
    "fastsampler._core",
    ["fastsampler/_core.pyx"],
    include_dirs=[numpy.get_include(), "fastsampler/_kernels"],
    define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")],
    extra_link_args=SANITIZERS,
    depends=glob("fastsampler/_kernels/*"),
)

setup(
    ext_modules=cythonize(
        [core],
        build_dir="build/checked" if CHECKED else "build",
        compiler_directives={"boundscheck": CHECKED, "initializedcheck": CHECKED},
    ),
    cmdclass={"build_ext": BuildWithBackends},
)
