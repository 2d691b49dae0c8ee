"""Running programs in processes of their own, which talk only over loopback."""

import json
import os
import subprocess
import sys
from itertools import groupby
from pathlib import Path

import psutil

import fastsampler

ROOT = Path(__file__).parents[2]
PROGRAMS = Path(__file__).parent / "programs"
# The first is the copy under test, whether it is installed or built in place.
IMPORT_PATHS = Path(fastsampler.__file__).parents[1], Path(__file__).parent, ROOT / "examples"
PATIENCE = 600  # seconds: only a hang should reach it, however busy the machine

TORCHRUN = (
    "-m torch.distributed.run --nnodes 1 --max-restarts 0 "
    "--rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0 --local-addr 127.0.0.1"
)
ENVIRONMENT = {
    "MASTER_ADDR": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    "CUDA_VISIBLE_DEVICES": "",
    "ACCELERATE_USE_CPU": "1",
    "JAX_PLATFORMS": "cpu",
    "OMP_NUM_THREADS": "1",
    "PYTHONPATH": os.pathsep.join(map(str, IMPORT_PATHS)),
}


def run(program, *arguments, folder, ranks=None, fails=False):
    """Run under `python`, or under torchrun if `ranks` is given. Gives what it printed."""
    launcher = [] if ranks is None else [*TORCHRUN.split(), f"--nproc-per-node={ranks}"]
    with psutil.Popen(
        [sys.executable, *launcher, *map(str, [program, *arguments])],
        cwd=folder,
        env=os.environ | ENVIRONMENT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    ) as process:
        try:
            output, _ = process.communicate(timeout=PATIENCE)
        except BaseException:
            for each in [*process.children(recursive=True), process]:
                each.kill()
            raise
    assert bool(process.returncode) == fails, output
    return output


def reports(program, *arguments, folder, ranks=None):
    """Run one of `programs/`, and give the JSON that each rank left, in rank order."""
    run(PROGRAMS / program, *arguments, folder=folder, ranks=ranks)
    return [json.loads(path.read_text()) for path in sorted(folder.glob("rank*.json"))]


def watched(example, *arguments, folder, ranks=None, killed_at=-1):
    """Run an example until a step. Gives its global batches, and what it printed."""
    import torch

    program = PROGRAMS / "watched_example.py", example, folder, killed_at
    output = run(*program, *arguments, folder=folder, ranks=ranks, fails=killed_at >= 0)
    steps = groupby(sorted(folder.glob("*-*.pt")), lambda path: path.name.split("-")[0])
    fields = (zip(*map(torch.load, shares), strict=True) for _, shares in steps)
    return [list(map(torch.cat, step)) for step in fields], output
