"""One of several JAX hosts that train one model. Usage: PORT PROCESS PROCESSES"""

import json
import sys
from pathlib import Path

import jax
import numpy as np
from orders import BATCH, EPOCHS, ROWS, shuffled

import fastsampler as fs

port, process, processes = map(int, sys.argv[1:])
if processes > 1:
    address = f"127.0.0.1:{port}"
    jax.distributed.initialize(address, processes, process, coordinator_bind_address=address)

mesh = jax.sharding.Mesh(jax.devices(), "rows")
by_row = jax.NamedSharding(mesh, jax.sharding.PartitionSpec("rows"))
x = np.linspace(0, 1, ROWS, dtype=np.float32)


def make_sampler():
    return fs.Dataset(x, 3 * x**2).shuffle(seed=3).batch(BATCH, remainder="pad").distribute()


@jax.jit
def step(weight, x, y, valid):
    return weight - 0.3 * jax.grad(lambda w: ((w * x - y) ** 2).mean(where=valid))(weight)


@jax.jit
def totals(x, y, valid):
    return y.sum(where=valid), valid.sum()


def train(weight, state=None):
    sampler, steps = make_sampler(), []
    if state:
        sampler.load_state_dict(state)
    while sampler.position.epoch < EPOCHS:
        for batch in sampler:
            weight = step(weight, *jax.make_array_from_process_local_data(by_row, batch))
            steps.append((float(weight), sampler.state_dict()))
    return steps


unbroken = train(np.float32(0))
report = {"unbroken": [weight for weight, _ in unbroken]}
report["resumed"] = [[w for w, _ in train(np.float32(weight), state)] for weight, state in unbroken]
sums = [totals(*jax.make_array_from_process_local_data(by_row, batch)) for batch in make_sampler()]
report["totals"] = np.sum(jax.device_get(sums), axis=0).tolist()
try:
    shuffled().next_batch()
except RuntimeError as error:
    report["undistributed"] = str(error)
Path(f"host{process}of{processes}.json").write_text(json.dumps(report))
