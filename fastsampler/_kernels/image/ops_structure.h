/* The ops that are made of other ops. */
#include "image/run.h"

PARAMETERS(sequence, );
static int run_sequence(run_state *run, const fs_instruction *op) {
    int status = FS_OK;
    for (ptrdiff_t i = 0; i < op->inner_count && !status; i++) status = run_op(run, op->inner + i);
    return status;
}

PARAMETERS(random_order, );
static int run_random_order(run_state *run, const fs_instruction *op) {
    const fs_instruction *waiting[DRAWS_PER_OP];
    int status = FS_OK;
    for (ptrdiff_t i = 0; i < op->inner_count; i++) waiting[i] = op->inner + i;
    for (ptrdiff_t left = op->inner_count; left && !status; left--) {
        const ptrdiff_t chosen = draw_below(run, op, (uint64_t)(op->inner_count - left), left);
        status = run_op(run, waiting[chosen]);
        waiting[chosen] = waiting[left - 1];
    }
    return status;
}

PARAMETERS(random_choice, const double *cumulative; /* probabilities, ending in 1 */);
static int run_random_choice(run_state *run, const fs_instruction *op) {
    const random_choice_parameters *choice = op->parameters;
    const double drawn = draw_uniform(run->key, op);
    ptrdiff_t branch = 0;
    while (drawn >= choice->cumulative[branch]) branch++;
    return run_op(run, op->inner + branch);
}

/* Everything after it makes the draws of one of several views. */
PARAMETERS(view, int64_t number;);
static int run_view(run_state *run, const fs_instruction *op) {
    const uint64_t number = ~(uint64_t)((const view_parameters *)op->parameters)->number;
    run->key = fs_fold(run->key, number), run->row_key = fs_fold(run->row_key, number);
    return FS_OK;
}
