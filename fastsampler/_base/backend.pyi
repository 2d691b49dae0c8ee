def backend() -> str:
    """The instruction set that the native code uses: "avx512", "avx2" or "baseline".

    The best one is chosen at import, unless the environment variable FASTSAMPLER_BACKEND names one.

    >>> import fastsampler as fs
    >>> fs.backend() in ("avx512", "avx2", "baseline")
    True
    """

def backends() -> list[str]: ...
def use_backend(name: str) -> None: ...
