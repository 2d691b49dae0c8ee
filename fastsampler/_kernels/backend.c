/* Every kernel, compiled once for each instruction set under the name FS_BACKEND. */
#include "augment.h"
#include "exchange.h"
#include "gather.h"
#include "shuffle.h"
#include "weights.h"

const fs_kernels FS_BACKEND = {
    .draw_slots = draw_slots,
    .shuffle_table = shuffle_table,
    .widen_table = widen_table,
    .encipher = encipher,
    .count_up = count_up,
    .locate = locate,
    .survey = survey,
    .build_alias = build_alias,
    .draw_alias = draw_alias,
    .race = race,
    .exchange = exchange,
    .gather = gather,
    .augment = augment,
};
