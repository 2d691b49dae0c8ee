"""The hardware and software that a run's figures belong to."""

import os
import platform
import re
from pathlib import Path

import fastsampler as fs

CORES = os.process_cpu_count() or 1


def describe() -> dict[str, str | int]:
    info = Path("/proc/cpuinfo")
    return {
        "processor": processor(info.read_text() if info.exists() else ""),
        "cores": CORES,
        "backend": fs.backend(),
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
        "fastsampler": fs.__version__,
    }


def processor(cpuinfo: str) -> str:
    facts = dict(re.findall(r"^(.+?)\s*: (.+)", cpuinfo, re.MULTILINE))
    name = facts.get("model name") or platform.processor() or "unknown"
    # Virtual machines often hide the part number, and with it the generation.
    if not re.search(r"\d{3}", name) and {"cpu family", "model"} <= facts.keys():
        name += f" (family {facts['cpu family']}, model {facts['model']})"
    return name
