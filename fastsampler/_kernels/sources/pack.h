/* Writing packed rows: the sequences in them, or their segments or positions. */
#include "core/shuffle.h"
#include "sources/ragged.h"

/* A piece of a sequence, and where it goes. */
typedef struct {
    char *to;
    const fs_packing *packing;
    const int64_t *row; /* of the sequence */
    int64_t start;      /* in the sequence; -1 for the piece that ends it */
    int64_t length;
    stretch values;
} piece;

/* Pieces wait here, so that each step of looking them up is done for many at once. */
typedef struct {
    piece pieces[STRETCHES_AT_ONCE];
    ptrdiff_t count;
    const fs_output *output;
    int status;
} piece_queue;

FS_NOINLINE void write_pieces(piece_queue *queue) {
    piece *const first = queue->pieces, *const end = first + queue->count;
    const ptrdiff_t ahead = 4;
    queue->count = 0;
    for (piece *p = first; p < end; p++) prefetch_offsets(p->packing->sequences, *p->row);
    for (piece *p = first; p < end; p++) {
        stretch *values = &p->values;
        const int found = find_row(values, p->packing->sequences, *p->row);
        if (!found || (p->start < 0 ? values->length % p->packing->width != p->length
                                    : values->length < p->start + p->length)) {
            queue->status = FS_BAD_OFFSETS;
            return;
        }
        const int64_t start = p->start < 0 ? values->length - p->length : p->start;
        values->start += start * values->owner->value_bytes, values->length = p->length;
        if (p - first < ahead) prefetch_stretch(values);
    }
    for (piece *p = first; p < end; p++) {
        if (end - p > ahead) prefetch_stretch(&p[ahead].values);
        if (write_stretch(p->to, &p->values, queue->output)) queue->status = FS_LOST_VALUE;
    }
}

FS_INLINE void add_piece(piece_queue *queue, char *to, const fs_packing *packing,
                         const int64_t *row, int64_t start, int64_t length) {
    piece *added = queue->pieces + queue->count++;
    FS_PREFETCH(row);
    added->to = to, added->packing = packing, added->row = row;
    added->start = start, added->length = length;
    if (queue->count == STRETCHES_AT_ONCE) write_pieces(queue);
}

/* The last of some ascending numbers that is at most `value`. */
FS_INLINE ptrdiff_t last_up_to(const int64_t *numbers, ptrdiff_t count, int64_t value) {
    ptrdiff_t first = 0;
    for (; count > 1; count -= count / 2)
        first += (count / 2) & -(ptrdiff_t)(numbers[first + count / 2] <= value);
    return first;
}

/* The pieces that one run of a row holds in this deal. */
FS_INLINE void add_run(piece_queue *queue, char *out, const fs_packing *packing, const fs_run *run,
                       int64_t nth_row, int64_t deal) {
    const ptrdiff_t piece_bytes = run->length * queue->output->value_bytes;
    const int64_t *slots = packing->slots + run->class_start;
    const int dealt = packing->shuffled && run->class_size > 1;
    int64_t places[BLOCK];
    fs_cipher cipher;
    if (dealt) {
        const uint64_t key = fs_fold(fs_fold(packing->key, (uint64_t)deal), (uint64_t)run->length);
        fs_set_cipher(&cipher, run->class_size, key, FS_CIPHER_ROUNDS);
    }
    for (ptrdiff_t done = 0; done < run->count; done += BLOCK) {
        const ptrdiff_t count = FS_MIN(run->count - done, BLOCK);
        const int64_t place = run->place + nth_row * run->count + done;
        if (dealt) encipher(places, count, &cipher, place);
        else count_up(places, count, place);
        for (ptrdiff_t i = 0; i < count; i++, out += piece_bytes)
            add_piece(queue, out, packing, slots + places[i], -1, run->length);
    }
}

FS_INLINE void number_run(int32_t *restrict out, int field, int64_t length, int64_t count,
                          int32_t first_segment) {
    for (int32_t piece = 0; piece < count; piece++, out += length) {
        if (field == FS_SEGMENT_IDS) FOR_EACH(length, out[i] = first_segment + piece);
        else FOR_EACH(length, out[i] = (int32_t)i);
    }
}

/* Row r of a part is the packed row r % row_count, in the deal r / row_count. */
static int pack(char *out, const fs_array *array, const fs_batch *batch, const void *parameters) {
    const fs_output *output = parameters;
    const ptrdiff_t size = output->value_bytes;
    piece_queue queue;
    queue.count = 0, queue.output = output, queue.status = FS_OK;
    for (ptrdiff_t i = 0; i < batch->count && !queue.status; i++) {
        const fs_part *part = part_of(array, batch->rows[i]);
        const fs_packing *packing = (const fs_packing *)part->base;
        const int64_t deal = (batch->rows[i] - part->first_row) / packing->row_count;
        const int64_t row = (batch->rows[i] - part->first_row) % packing->row_count;
        const int64_t width = packing->width;
        char *const end = out + width * size;
        if (row < packing->group_rows[0]) { /* one piece of a long sequence fills it */
            if (output->field == FS_VALUES) {
                const ptrdiff_t at = last_up_to(packing->long_starts, packing->long_count, row);
                const int64_t start = (row - packing->long_starts[at]) * width;
                add_piece(&queue, out, packing, packing->long_rows + at, start, width);
            } else {
                number_run((int32_t *)out, output->field, width, 1, 1);
            }
        } else {
            const ptrdiff_t group = last_up_to(packing->group_rows, packing->group_count, row);
            int32_t segment = 1;
            for (int64_t r = packing->group_runs[group]; r < packing->group_runs[group + 1]; r++) {
                const fs_run *run = packing->runs + r;
                if (output->field == FS_VALUES)
                    add_run(&queue, out, packing, run, row - packing->group_rows[group], deal);
                else
                    number_run((int32_t *)out, output->field, run->length, run->count, segment);
                out += run->length * run->count * size, segment += (int32_t)run->count;
            }
            fill_bytes(out, output->fill, end - out);
        }
        out = end;
    }
    write_pieces(&queue);
    return queue.status;
}
