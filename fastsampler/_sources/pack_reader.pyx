"""The reader of packed rows."""

cimport cython
cimport numpy as cnp

from fastsampler._base.backend cimport kernels
from fastsampler._base.kernels cimport (
    FS_POSITION_IDS, FS_SEGMENT_IDS, FS_VALUES, fs_output, fs_packing, fs_run
)
from fastsampler._base.memory cimport Scratch, int64_data
from fastsampler._sources.plans cimport Plan, Task
from fastsampler._sources.ragged_readers cimport SequenceReader, describe_output
from fastsampler._sources.readers cimport PartsReader

cnp.import_array()

cdef dict ADDED_FIELDS = {"segment_ids": FS_SEGMENT_IDS, "position_ids": FS_POSITION_IDS}


@cython.final
cdef class PackReader(PartsReader):
    """One field of some PackedSources end to end, which agree in their spec and fill."""

    cdef list kept
    cdef Scratch descriptions
    cdef fs_output output

    def __init__(self, sources):
        first, parts, checks = sources[0], [], []
        self.kept, self.descriptions = list(sources), Scratch()
        packing = <fs_packing*>self.descriptions.room(len(sources) * sizeof(fs_packing) // 8)
        for source in sources:
            layout = source.layout
            packing[0] = fs_packing(
                sequences=NULL, width=layout.width, row_count=layout.row_count,
                long_rows=int64_data(layout.long_rows), long_starts=int64_data(layout.long_starts),
                group_rows=int64_data(layout.group_rows), group_runs=int64_data(layout.group_runs),
                long_count=len(layout.long_rows), group_count=len(layout.group_rows) - 1,
                runs=<fs_run*>int64_data(layout.runs), slots=int64_data(layout.slots),
                key=source.key or 0, shuffled=source.key is not None,
            )
            if source.arrays:
                sequences = SequenceReader(source.arrays, first.spec.dtype)
                packing.sequences = &sequences.layout
                self.kept.append(sequences)
                checks += sequences.checks
            parts.append((source.length, <size_t>packing, 0))
            packing += 1
        PartsReader.__init__(self, first.spec, parts)
        describe_output(&self.output, first.spec._replace(shape=first.spec.shape[1:]), first.fill)
        self.output.field = ADDED_FIELDS[first.added[0]] if first.added else FS_VALUES
        self.checks = checks

    cdef object read(self, Plan plan):
        self.check_rows(plan)
        cdef cnp.ndarray out = self.pool.allocate(plan.share.count)
        cdef Task task = Task(
            kernels.pack, cnp.PyArray_BYTES(out), self.pool.row_bytes, &self.layout, &self.output
        )
        plan.submit(&task, &plan.share)
        return out
