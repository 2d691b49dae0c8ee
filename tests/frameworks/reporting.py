"""How a program ends, for `launching.reports` to read its results."""

import json
import os
import sys
import time
from pathlib import Path

# A child can hang if it is forked just as one of gloo's threads takes the GIL, as those do
# right after a collective. So let them finish before a DataLoader starts its workers.
os.register_at_fork(before=lambda: time.sleep(0.03))


def finish(report):
    group = sys.modules.get("torch.distributed")
    grouped = group is not None and group.is_initialized()
    Path(f"rank{group.get_rank() if grouped else 0}.json").write_text(json.dumps(report))
    if grouped:
        group.barrier()  # Lightning's rank 0 launches the others, and must not leave first
        leave()


def leave():
    """Skip Python's shutdown, in which gloo's threads can abort a process on a busy machine."""
    sys.stdout.flush()
    os._exit(0)
