# cython: language_level=3, wraparound=False, cdivision=True
# cython: auto_pickle=False, freethreading_compatible=True
"""The native core: everything that runs for each batch or for each row.

The parts in `_native/` are one module, so that a step costs one call. Each uses only those above.
"""

include "_native/declarations.pxi"
include "_native/runtime.pxi"
include "_native/memory.pxi"

# place -> row
include "_native/blocks.pxi"
include "_native/cursors.pxi"
include "_native/permutation.pxi"
include "_native/buffer.pxi"
include "_native/weighted.pxi"
include "_native/mix.pxi"
include "_native/stacking.pxi"
include "_native/streams.pxi"

# rows -> arrays
include "_native/plan.pxi"
include "_native/sources.pxi"
include "_native/images.pxi"

# (epoch, step) -> rows
include "_native/planners.pxi"
include "_native/recut.pxi"

# position -> batch
include "_native/reader.pxi"
include "_native/workers.pxi"
include "_native/position.pxi"
include "_native/loop.pxi"
