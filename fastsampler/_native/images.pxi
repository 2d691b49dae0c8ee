# The image stage's way into its kernel.

cdef dict PIXEL_TYPES = {
    np.dtype(np.uint8): FS_UINT8,
    np.dtype(np.float16): FS_FLOAT16,
    np.dtype(np.float32): FS_FLOAT32,
    np.dtype(np.float64): FS_FLOAT64,
}


@cython.final
cdef class ImageSource(TypedSource):
    """The rows of `images`, passed through a program that was compiled for their type."""

    cdef ArraySource images
    cdef fs_program program
    cdef const double[::1] code
    cdef object description

    def __cinit__(self, ArraySource images not None, program, Pool pool=None):
        self.images, self.description, self.code = images, program, program.code
        self.row_type = RowType(program.made.dtype, program.made.row_shape, pool)
        example = images.arrays[0]
        if (example.dtype, example.shape[1:]) != (program.given.dtype, program.given.row_shape):
            raise TypeError("the program was compiled for other images")
        shape, strides = (*example.shape[1:], 1), (*example.strides[1:], example.itemsize)
        channel, row, column = program.axes
        if program.most_pixels * shape[channel] > 2**40:
            raise ValueError(
                "an image must have at most 2**40 values at each op, "
                f"got {program.most_pixels} pixels of {shape[channel]} channels"
            )
        self.program = fs_program(
            code=&self.code[0], key=program.key, is_mask=program.is_mask,
            channels=shape[channel], height=shape[row], width=shape[column],
            channel_stride=strides[channel], row_stride=strides[row], pixel_stride=strides[column],
            most_pixels=program.most_pixels,
            type=PIXEL_TYPES.get(example.dtype, FS_OPAQUE),
            out_type=PIXEL_TYPES.get(program.made.dtype, FS_OPAQUE),
            out_planar=program.out_planar,
            item=example.itemsize, out_bytes=self.row_type.row_bytes,
        )

    def arguments(self):
        return self.images, self.description

    cdef object take(self, Plan plan):
        plan.check_rows(self.images.length)
        cdef cnp.ndarray out = self.row_type.allocate(plan.job.batch.count)
        plan.submit(
            Task(cnp.PyArray_BYTES(out), self.program.out_bytes, &self.images.layout, &self.program)
        )
        return out

    def take_all(self, Plan plan not None):
        """For images that are a batch already: each gets the draws of its place in `plan`."""
        cdef Py_ssize_t count = plan.job.batch.count
        if self.images.length != count:
            raise ValueError(
                f"augment needs one image for each of the batch's {count} rows, "
                f"got {self.images.length}. Call it before a map that changes their number."
            )
        cdef cnp.ndarray rows = np.arange(count, dtype=np.int64)
        cdef Plan whole = plan_for(window_of(rows, rows, count))
        whole.job.batch = plan.job.batch
        whole.job.batch.rows, whole.job.batch.known = int64_data(rows), count
        return self.take(whole)
