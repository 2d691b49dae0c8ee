"""Chooses the kernels for this processor. They are linked here, and used through `kernels`."""

import os


cdef extern from "dispatch.h":
    const fs_kernels fs_baseline
    const fs_kernels* fs_usable_avx2()
    const fs_kernels* fs_usable_avx512()

cdef str backend_name
cdef dict addresses = {
    "baseline": <size_t>&fs_baseline,
    "avx2": <size_t>fs_usable_avx2(),
    "avx512": <size_t>fs_usable_avx512(),
}


def backends():
    """The backends that this processor can run, slowest first."""
    return [name for name, address in addresses.items() if address]


def backend():
    """The instruction set that the native code uses: "avx512", "avx2" or "baseline".

    The best one is chosen at import, unless the environment variable FASTSAMPLER_BACKEND names one.

    >>> import fastsampler as fs
    >>> fs.backend() in ("avx512", "avx2", "baseline")
    True
    """
    return backend_name


def use_backend(name):
    global kernels, backend_name
    if name not in backends():
        raise ValueError(
            f"FASTSAMPLER_BACKEND must be one of {backends()} on this processor, got {name!r}"
        )
    kernels, backend_name = <const fs_kernels*><size_t>addresses[name], name


def _count_fork():
    global forks
    forks += 1


use_backend(os.environ.get("FASTSAMPLER_BACKEND") or backends().pop())
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_count_fork)
