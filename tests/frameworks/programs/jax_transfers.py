"""Hand batches to JAX, and keep only its arrays."""

import jax
import numpy as np
from reporting import finish

import fastsampler as fs

images = np.broadcast_to(np.arange(46, dtype=np.uint8)[:, None, None, None], (46, 31, 31, 3))
batches = fs.Dataset(images).batch(8)
samplers = {
    "small": fs.Dataset(np.arange(46, dtype=np.int32)).batch(8),
    "images": batches,
    "augmented": batches.augment(fs.image.RandomFlip(), seed=0).prefetch(threads=2),
    "stream": fs.Stream(lambda: images).batch(8),
}
report = {}
for name, sampler in samplers.items():
    kept, shared = [], []
    for batch in sampler.repeat(3):
        kept.append(jax.device_put(batch))
        shared.append(kept[-1].unsafe_buffer_pointer() == batch.ctypes.data)
    rows = [int(row.max()) for array in kept for row in np.asarray(array)]
    report[name] = {"shared": shared, "rows": rows}
finish(report)
