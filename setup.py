"""Builds each Cython module. The C kernels are compiled once for each instruction set."""

import os
import sysconfig
from glob import glob
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

KERNELS = "fastsampler/_kernels"

# Bounds checks, AddressSanitizer and UBSan, for testing.
CHECKED = os.environ.get("FASTSAMPLER_CHECKED") == "1"
SANITIZERS = ["-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"] if CHECKED else []

GNU_FLAGS = [
    "-O3",
    "-g0",
    "-fno-trapping-math",
    "-fno-math-errno",
    "-fno-strict-aliasing",
    "-ffp-contract=off",  # no fused multiply-adds: every backend must round alike
    "-fwrapv",  # row arithmetic may wrap on its way to a valid address
    "-fno-tree-slp-vectorize",  # wide reads of fresh struct fields stall behind a batch's stores
]
MSVC_FLAGS = ["/O2", "/std:c11", "/fp:precise"]

AVX512 = ["-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-mavx512vbmi"]
GNU_X86 = {
    "avx2": ["-mavx2", "-mbmi2", "-mf16c", "-mprefer-vector-width=256"],
    "avx512": [*AVX512, "-mbmi2", "-mf16c", "-mprefer-vector-width=512"],
}
MSVC_X86 = {"avx2": ["/arch:AVX2"]}


class BuildWithBackends(build_ext):
    def finalize_options(self) -> None:
        super().finalize_options()
        self.parallel = self.parallel or os.cpu_count()

    def build_extension(self, ext: Extension) -> None:
        msvc = self.compiler.compiler_type == "msvc"
        ext.extra_compile_args = MSVC_FLAGS if msvc else GNU_FLAGS + SANITIZERS
        if ext.name == "fastsampler._base.backend":  # the others reach the kernels through it
            self.add_kernels(ext, MSVC_X86 if msvc else GNU_X86)
        super().build_extension(ext)

    def add_kernels(self, ext: Extension, x86_backends: dict[str, list[str]]) -> None:
        backends: dict[str, list[str]] = {"baseline": []}
        if sysconfig.get_platform().endswith(("x86_64", "amd64")):
            backends |= x86_backends
        elif sysconfig.get_platform().endswith("universal2"):  # one command builds both halves
            for name, flags in x86_backends.items():
                backends[name] = [word for flag in flags for word in ("-Xarch_x86_64", flag)]
        for name, flags in backends.items():
            ext.define_macros = [*ext.define_macros, (f"FS_HAS_{name.upper()}", "1")]
            ext.extra_objects += self.compiler.compile(
                [f"{KERNELS}/backend.c"],
                output_dir=str(Path(self.build_temp, name)),
                macros=[("FS_BACKEND", f"fs_{name}")],
                include_dirs=[KERNELS],
                extra_postargs=ext.extra_compile_args + flags,
            )


def extension(source: Path) -> Extension:
    return Extension(
        ".".join(source.with_suffix("").parts),
        [source.as_posix()],
        include_dirs=[numpy.get_include(), KERNELS],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")],
        extra_link_args=SANITIZERS,
        depends=glob(f"{KERNELS}/**/*.[ch]", recursive=True),
    )


setup(
    ext_modules=cythonize(
        [extension(source) for source in sorted(Path("fastsampler").rglob("*.pyx"))],
        build_dir="build/checked" if CHECKED else "build",
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "infer_types": True,
            "auto_pickle": False,
            "freethreading_compatible": True,
        },
    ),
    cmdclass={"build_ext": BuildWithBackends},
)
