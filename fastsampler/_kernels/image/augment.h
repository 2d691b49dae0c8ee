/* Runs an image program on each row of a batch, and stores each image once. */
#include <stdlib.h>

#include "image/ops.h"
#include "sources/rows.h"

#define PREFETCHED_BYTES (1 << 18)

static int store(picture *p, char *out, int type, int planar, int streaming) {
    if (p->type == type && !has_arithmetic_left(p) && (type == FS_UINT8 || p->unit == 1)) {
        write_dense(p, out, planar);
        return FS_OK;
    }
    if (white_of(type) > 1 && !is_in_range(p)) return FS_OUT_OF_RANGE;
    make_readable(p, planar);
    write_rescaled(p, out, type, planar, 1 / p->unit, streaming);
    return FS_OK;
}

FS_INLINE void begin_picture(picture *p, const fs_program *program, const char *data) {
    const int bytes = program->type == FS_UINT8;
    p->at = (view){data, program->height, program->width, program->channel_stride,
                   program->row_stride, program->pixel_stride};
    p->item = program->item, p->type = program->type, p->unit = bytes ? BYTE_UNIT : 1;
    p->level = p->unit / white_of(p->type), p->checked = white_of(p->type) > 1;
    p->owned = p->stretched = p->normalised = 0;
}

FS_INLINE ptrdiff_t whole_lines(ptrdiff_t bytes) {
    return (bytes + FS_CACHE_LINE - 1) / FS_CACHE_LINE * FS_CACHE_LINE;
}

static int augment(char *out, const fs_array *array, const fs_batch *batch, const void *compiled) {
    const fs_program *program = compiled;
    const ptrdiff_t channels = program->channels;
    const ptrdiff_t image_bytes =
        whole_lines(program->max_pixels * channels * FS_MAX(program->item, 4));
    const ptrdiff_t table_bytes = table_floats(channels) * (ptrdiff_t)sizeof(float);
    char *memory = malloc((size_t)(2 * image_bytes + table_bytes + FS_CACHE_LINE));
    if (!memory) return FS_NO_MEMORY;
    char *scratch = memory + (0 - (uintptr_t)memory) % FS_CACHE_LINE;
    float *tables = memset(scratch + 2 * image_bytes, 0, (size_t)table_bytes);
    const int planar = program->out_planar || channels == 1;
    const int streaming = batch->count * program->out_bytes >= STREAMED_BYTES;
    fetcher later = {0};
    run_state run = {
        .image = {.channels = channels, .planar = planar, .spare = scratch,
                  .used = scratch + image_bytes, .later = &later},
        .program = program,
    };
    use_tables(&run.image, tables);
    const uint64_t epoch_key = fs_fold(program->key, batch->epoch);
    const ptrdiff_t fetched = FS_MIN(array->row_bytes, PREFETCHED_BYTES);
    const ptrdiff_t ahead = 1 + 4096 / FS_MAX(fetched, 256);
    int64_t position = batch->offset % batch->real;
    int status = FS_OK;
    for (ptrdiff_t i = 0; i < batch->count && !status; i++, out += program->out_bytes) {
        if (i + ahead < batch->known)
            fetch_next(&later, (uintptr_t)row_start(array, batch->rows[i + ahead]), fetched);
        begin_picture(&run.image, program, (const char *)row_start(array, batch->rows[i]));
        run.key = fs_fold(epoch_key, (uint64_t)(batch->first_place + position));
        run.index = (uint64_t)batch->indices[i] & ((1ULL << batch->index_bits) - 1);
        run.pass = batch->epoch + ((uint64_t)batch->indices[i] >> batch->index_bits);
        position = position + 1 < batch->real ? position + 1 : 0;
        status = run_op(&run, program->root);
        if (!status) status = store(&run.image, out, program->out_type, planar, streaming);
    }
    if (streaming) finish_streaming();
    free(memory);
    return status;
}
