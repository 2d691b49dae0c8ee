/* Every kernel, compiled once for each instruction set under the name FS_BACKEND. */
#include "core/exchange.h"
#include "core/shuffle.h"
#include "image/augment.h"
#include "orders/weights.h"
#include "sources/cells.h"
#include "sources/gather.h"
#include "sources/pack.h"
#include "sources/ragged.h"
#include "transforms/mixup.h"

const fs_kernels FS_BACKEND = {
    .draw_slots = draw_slots,
    .shuffle_table = shuffle_table,
    .widen_table = widen_table,
    .encipher = encipher,
    .count_up = count_up,
    .mask_and_add = mask_and_add,
    .locate = locate,
    .survey = survey,
    .build_alias = build_alias,
    .draw_alias = draw_alias,
    .group_choices = group_choices,
    .race = race,
    .exchange = exchange,
    .measure_ragged = measure_ragged,
    .regroup = regroup,
    .drop_padding = drop_padding,
    .gather = gather,
    .gather_ragged = gather_ragged,
    .pad_ragged = pad_ragged,
    .mask_ragged = mask_ragged,
    .pack = pack,
    .augment = augment,
    .mix_rows = mix_rows,
    .mix_targets = mix_targets,
    .image_ops = image_ops,
};
