"""An example, keeping each batch that it trains on. Usage: NAME FOLDER LAST_STEP [its options]"""

import importlib
import itertools
import os
import signal
import sys
from pathlib import Path

import torch

example = importlib.import_module(sys.argv.pop(1))
folder, last_step = Path(sys.argv.pop(1)), int(sys.argv.pop(1))
rank, steps, train_step = int(os.environ.get("RANK", 0)), itertools.count(), example.train_step


def watched_step(network, optimizer, *batch):
    step = next(steps)
    if step == last_step:
        torch.distributed.barrier()  # so that how far each rank got does not depend on timing
        os.kill(os.getpid(), signal.SIGKILL)
    torch.save(batch, folder / f"{step:03}-{rank}.pt")
    return train_step(network, optimizer, *batch)


example.train_step = watched_step
example.main()
