# The process that the core runs in: its backend, the GIL, and forks.

cdef enum:
    LONG_BYTES = 1 << 16  # below this, giving up the GIL costs more than the work
    UNKNOWN = -1  # a length or a number of steps

cdef int64_t MOST_PLACES = <int64_t>1 << FS_PARITY_BIT
cdef const fs_kernels* kernels
cdef str backend_name
cdef int forks = 0

cdef dict usable_backends = {
    name: address
    for name, address in [
        ("baseline", <size_t>&fs_baseline),
        ("avx2", <size_t>fs_usable_avx2()),
        ("avx512", <size_t>fs_usable_avx512()),
    ]
    if address
}


def backends():
    """The backends that this processor can run, slowest first."""
    return list(usable_backends)


def backend():
    """The name of the instruction set in use. FASTSAMPLER_BACKEND forces one at import."""
    return backend_name


def use_backend(name):
    global kernels, backend_name
    if name not in usable_backends:
        raise ValueError(
            f"FASTSAMPLER_BACKEND must be one of {backends()} on this processor, got {name!r}"
        )
    kernels = <const fs_kernels*><size_t>usable_backends[name]
    backend_name = name


use_backend(os.environ.get("FASTSAMPLER_BACKEND") or backends().pop())


cdef inline PyThreadState* release_gil_for(int64_t work_bytes) noexcept:
    return PyEval_SaveThread() if work_bytes >= LONG_BYTES else NULL


cdef inline void restore_gil(PyThreadState* released) noexcept:
    if released:
        PyEval_RestoreThread(released)


def _count_fork():
    global forks
    forks += 1


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_count_fork)
