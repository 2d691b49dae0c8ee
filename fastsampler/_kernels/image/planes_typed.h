/* The plane kernels for one type. planes.h includes this once for each, with its macros defined. */
#include "image/planes_arithmetic.h"
#include "image/planes_filters.h"
#include "image/planes_tones.h"

static const plane_kernels NAMED(kernels) = {
    .scale_about = NAMED(scale_about),
    .to_grey = NAMED(to_grey),
    .saturate = NAMED(saturate),
    .turn_hue = NAMED(turn_hue),
    .solarize = NAMED(solarize),
    .posterize = NAMED(posterize),
    .find_range = NAMED(find_range),
    .sharpen = NAMED(sharpen),
    .blur = NAMED(blur),
    .resize = NAMED(resize),
    .locate = NAMED(locate),
    .interpolate = NAMED(interpolate),
};

#undef PIXEL
#undef IS_BYTES
#undef LOAD
#undef STORE
#undef NAMED
#undef TONE
#undef TONES
#undef TONE_WIDTH
#undef LEAST
#undef MOST
#undef TONES_WHERE_AT_LEAST
