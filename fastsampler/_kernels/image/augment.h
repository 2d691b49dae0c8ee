/* Runs an image program on each row of a batch, and stores each image once. */
#include "image/direct.h"
#include "image/ops.h"
#include "sources/ragged.h"

#define PREFETCHED_BYTES (1 << 18)

/* Finishes the image before, and leaves this one to be stored during the next if that will pay. */
static int put_off(picture *p, char *out, int type, int planar, int streaming) {
    backlog *b = &p->behind;
    const ptrdiff_t turns = b->turns;
    if (b->done < b->count) write_backlog(b, b->count, p->later);
    b->turns = 0;
    if (!turns || !streaming || !planar || type != FS_FLOAT32 || p->type != FS_UINT8 ||
        p->stretched || p->channels > MAX_BACKLOG_CHANNELS)
        return 0;
    if (has_frame(p)) settle_frame(p);
    make_dense(p, 1);
    b->to = (float *)out, b->from = p->at.data, b->done = 0;
    b->pixels = pixel_count(p), b->count = value_count(p);
    b->quota = FS_MAX(b->count / turns / 128 + 1, 2) * 128;
    for (ptrdiff_t c = 0; c < p->channels; c++) {
        b->shift[c] = p->normalised ? p->shift[c] : 0;
        b->scale[c] = p->normalised ? p->scale[c] : 1 / p->unit;
    }
    char *const free_now = p->held;
    p->held = p->used, p->used = free_now;
    return 1;
}

static int store(picture *p, char *out, int type, int planar, int streaming) {
    if (put_off(p, out, type, planar, streaming)) return FS_OK;
    if (planar && type == FS_FLOAT32 && (has_frame(p) || !is_dense(p, 1)) &&
        write_directly(p, (float *)out, streaming))
        return FS_OK;
    if (has_frame(p)) settle_frame(p);
    if (p->type == type && !has_arithmetic_left(p) && (type == FS_UINT8 || p->unit == 1)) {
        write_dense(p, out, planar);
        return FS_OK;
    }
    if (white_of(type) > 1 && !is_in_range(p)) return FS_OUT_OF_RANGE;
    make_readable(p, planar);
    write_rescaled(p, out, type, planar, 1 / p->unit, streaming);
    return FS_OK;
}

/* Where a row's image lies. The ragged ones are dense, and have sizes of their own. */
FS_INLINE int find_image(view *found, const fs_program *program, const fs_array *array,
                         int64_t row) {
    *found = (view){NULL, program->height, program->width, program->channel_stride,
                    program->row_stride, program->pixel_stride};
    if (!array->sizes) return found->data = (const char *)row_start(array, row), FS_OK;
    stretch values;
    if (!find_row(&values, array, row)) return FS_BAD_OFFSETS;
    const ptrdiff_t height = array->sizes[2 * row], width = array->sizes[2 * row + 1];
    const ptrdiff_t pixel = program->item * program->channels;
    found->height = height, found->width = width;
    if (height < 1 || width < 1) return FS_BAD_SIZE;
    if ((double)height * (double)width * (double)pixel !=
        (double)(values.length * values.owner->value_bytes))
        return FS_BAD_OFFSETS;
    const ptrdiff_t step = program->in_planar ? program->item : pixel;
    *found = (view){values.start, height,
                    width,        program->in_planar ? height * width * step : program->item,
                    width * step, step};
    return FS_OK;
}

FS_INLINE int begin_picture(picture *p, const fs_program *program, const fs_array *array,
                            int64_t row) {
    const int bytes = program->type == FS_UINT8, status = find_image(&p->at, program, array, row);
    p->item = program->item, p->type = program->type, p->unit = bytes ? BYTE_UNIT : 1;
    p->level = p->unit / white_of(p->type), p->checked = white_of(p->type) > 1;
    p->owned = p->stretched = p->normalised = 0, p->frame.height = 0;
    return status || !array->sizes ? status : make_room(p, p->at.height, p->at.width);
}

FS_INLINE void fetch_image(fetcher *later, const fs_program *program, const fs_array *array,
                           int64_t row) {
    view image;
    if (find_image(&image, program, array, row)) return;
    const ptrdiff_t bytes = image.height * image.width * program->channels * program->item;
    fetch_next(later, (uintptr_t)image.data, FS_MIN(bytes, PREFETCHED_BYTES));
}

static int augment(char *out, const fs_array *array, const fs_batch *batch, const void *compiled) {
    const fs_program *program = compiled;
    const int planar = program->out_planar || program->channels == 1;
    const int streaming = batch->count * program->out_bytes >= STREAMED_BYTES;
    fetcher later = {0};
    run_state run = {
        .image = {.channels = program->channels, .planar = planar, .later = &later,
                  .largest_item = FS_MAX(program->item, 4), .mask_fill = program->mask_fill},
        .program = program,
    };
    picture *p = &run.image;
    const ptrdiff_t table_bytes = table_floats(p->channels) * (ptrdiff_t)sizeof(float);
    char *tables = allocate(p, table_bytes);
    int status = tables ? make_room(p, 1, program->max_pixels) : FS_NO_MEMORY;
    if (!status) use_tables(p, memset(tables, 0, (size_t)table_bytes));

    const uint64_t epoch_key = fs_fold(program->key, batch->epoch);
    const ptrdiff_t ahead = 1 + 4096 / FS_MAX(array->row_bytes, 256);
    int64_t position = batch->offset % batch->real;
    for (ptrdiff_t i = 0; i < batch->count && !status; i++, out += program->out_bytes) {
        if (i + ahead < batch->known) fetch_image(&later, program, array, batch->rows[i + ahead]);
        const uint64_t index = (uint64_t)batch->indices[i];
        run.key = fs_fold(epoch_key, (uint64_t)(batch->first_place + position));
        run.row_key = fs_fold(~program->key, index & ((1ULL << batch->index_bits) - 1));
        run.normalised = 0;
        run.pass = batch->epoch + (index >> batch->index_bits);
        position = position + 1 < batch->real ? position + 1 : 0;
        status = begin_picture(p, program, array, batch->rows[i]);
        const ptrdiff_t height = p->at.height, width = p->at.width;
        if (!status) status = run_op(&run, program->root);
        const frame size = frame_of(p);
        if (!status && (size.height != program->out_height || size.width != program->out_width))
            status = FS_BAD_SIZE;
        if (!status) status = store(p, out, program->out_type, planar, streaming);
        else batch->culprit[0] = height, batch->culprit[1] = width;
    }
    write_backlog(&p->behind, p->behind.count, &later);
    if (streaming) finish_streaming();
    free_scratch(p);
    return status;
}
