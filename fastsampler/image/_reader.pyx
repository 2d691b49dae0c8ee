"""Lays a program out as the kernel reads it, and has the kernel run it on each batch."""

cimport cython
cimport numpy as cnp

from fastsampler._base cimport kernels as c
from fastsampler._base.backend cimport kernels
from fastsampler._base.memory cimport Pool, Scratch, int64_data
from fastsampler._sources.plans cimport Plan, Task
from fastsampler._sources.ragged_readers cimport SequenceReader
from fastsampler._sources.readers cimport ArrayReader, PartsReader, Reader

import itertools
import math
import struct

import numpy as np

from fastsampler._base.ragged import Ragged
from fastsampler._sources.ownership import HeldArray
from fastsampler._sources.sequence_array import SequenceArray

cnp.import_array()

cdef dict PIXEL_TYPES = {
    np.dtype(np.uint8): c.FS_UINT8,
    np.dtype(np.uint16): c.FS_UINT16,
    np.dtype(np.float16): c.FS_FLOAT16,
    np.dtype(np.float32): c.FS_FLOAT32,
    np.dtype(np.float64): c.FS_FLOAT64,
}


cdef bytes packed(str members, parameters, list kept):
    """The C struct that `members` declares, with each member taken from `parameters` by name."""
    formats, values = "", []
    for declaration in filter(None, members.replace("const ", "").split(";")):
        c_type, names = declaration.split(None, 1)
        for name in names.split(","):
            value = parameters[name.strip(" *")]
            if "*" in name:
                numbers = np.array(value, np.float64)
                kept.append(numbers)
                value = <size_t>cnp.PyArray_DATA(numbers) if len(numbers) else 0
            formats += "P" if "*" in name else {"int64_t": "q", "double": "d"}[c_type]
            values.append(value)
    return struct.pack(formats, *values)


cdef c.fs_instruction* encode(instructions, numbers, list kept) except NULL:
    """The instructions as an array in C, whose memory lives as long as `kept`."""
    cdef Scratch memory = Scratch()
    array = <c.fs_instruction*>memory.room(len(instructions) * sizeof(c.fs_instruction) // 8)
    cdef c.fs_instruction* out = array
    for instruction in instructions:
        out.opcode, out.number = 0, next(numbers)
        while kernels.image_ops[out.opcode].name.decode() != instruction.name:
            out.opcode += 1
            if not kernels.image_ops[out.opcode].name:
                raise KeyError(instruction.name)
        members = kernels.image_ops[out.opcode].members.decode()
        parameters = np.frombuffer(packed(members, instruction.parameters, kept), np.uint8).copy()
        out.parameters, out.inner_count = cnp.PyArray_DATA(parameters), len(instruction.inner)
        out.inner = encode(instruction.inner, numbers, kept)
        kept.append(parameters)
        out += 1
    kept.append(memory)
    return array


@cython.final
cdef class RaggedImages(SequenceReader):
    """Where ragged images lie, and the height and width of each. It reads nothing itself."""

    cdef cnp.ndarray sizes

    def __init__(self, arrays, shapes, axes, dtype):
        SequenceReader.__init__(self, arrays, dtype)
        self.sizes = np.array(shapes[:, axes[1]:axes[2] + 1], np.int64, order="C")
        if len(self.sizes) != self.length:
            raise ValueError(f"{self.length} images need as many shapes, got {len(self.sizes)}")
        self.layout.sizes = int64_data(self.sizes)


@cython.final
cdef class ImageReader(Reader):
    """The images of `inner`, passed through a program that was compiled for their spec.

    With `in_place`, the kernel reads the rows of `inner` where they lie: it is an ArrayReader, or
    RaggedImages. Otherwise `inner` makes a batch first.
    """

    cdef Reader inner
    cdef bint in_place
    cdef object given, axes
    cdef bytes mask_fill
    cdef Pool pool
    cdef c.fs_program program
    cdef list kept

    def __cinit__(self, program, Reader inner, bint in_place):
        self.inner, self.in_place, self.given = inner, in_place, program.given
        self.pool, self.kept = Pool(program.made), []
        # An image with no channel axis has one channel, as if it were the last axis.
        shape, item = [size or 0 for size in (*self.given.shape, 1)], self.given.dtype.itemsize
        if in_place and not self.given.is_ragged:
            strides = (*(<ArrayReader?>inner).arrays[0].strides[1:], item)
        else:
            strides = [item * math.prod(shape[axis + 1:]) for axis in range(3)]
        channel, row, column = self.axes = program.axes
        self.mask_fill = program.mask_fill
        cdef const char* mask_fill = NULL
        if self.mask_fill:
            mask_fill = self.mask_fill
        self.program = c.fs_program(
            root=encode([program.root], itertools.count(), self.kept),
            key=program.key, is_mask=program.is_mask, max_pixels=program.max_pixels,
            mask_fill=mask_fill,
            needs_range=program.needs_range, in_planar=channel == 0,
            channels=shape[channel], height=shape[row], width=shape[column],
            channel_stride=strides[channel], row_stride=strides[row], pixel_stride=strides[column],
            type=PIXEL_TYPES.get(self.given.dtype, c.FS_OPAQUE), item=item,
            out_type=PIXEL_TYPES.get(program.made.dtype, c.FS_OPAQUE),
            out_planar=program.out_planar, out_bytes=self.pool.row_bytes,
            out_height=program.root.canvas.height, out_width=program.root.canvas.width,
        )

    cdef object read(self, Plan plan):
        if not self.in_place:
            return self.apply(self.inner.read(plan), plan)
        (<PartsReader?>self.inner).check_rows(plan)
        return self.submit(<PartsReader>self.inner, plan, &plan.share)

    cpdef apply(self, images, Plan plan):
        """For images that are a batch already, or will be once the plan's earlier tasks have run.
        Each gets the draws of its place."""
        cdef c.fs_batch batch = plan.share
        if len(images) != batch.count:
            raise ValueError(
                f"augment needs one image for each of the batch's {batch.count} rows, "
                f"got {len(images)}. Call it before a map that changes their number."
            )
        cdef PartsReader source
        if isinstance(images, Ragged):
            values = HeldArray(np.ascontiguousarray(images.values, self.given.dtype))
            array = SequenceArray(values, HeldArray(images.offsets))
            source = RaggedImages([array], images.shapes, self.axes, self.given.dtype)
        elif (images.dtype, images.shape[1:]) != self.given:
            raise TypeError(f"images must be of {self.given}, got {images.dtype} {images.shape}")
        else:
            plain = images if cnp.PyArray_ISCARRAY_RO(images) else images.copy()
            source = ArrayReader((plain,), self.given)
        rows = np.arange(batch.count, dtype=np.int64)
        batch.rows, batch.known = int64_data(rows), batch.count
        plan.inputs = plan.inputs, source, rows
        return self.submit(source, plan, &batch)

    cdef submit(self, PartsReader source, Plan plan, const c.fs_batch* batch):
        cdef cnp.ndarray out = self.pool.allocate(batch.count)
        cdef Task task = Task(
            kernels.augment, cnp.PyArray_BYTES(out), self.pool.row_bytes, &source.layout,
            &self.program,
        )
        plan.submit(&task, batch)
        return out
