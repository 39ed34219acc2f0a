#include "cpu/indexing/primitives.h"

const struct wk_indexing_primitives wk_cpu_indexing = {
    .check = wk_cpu_check_indices,
    .gather = wk_cpu_gather,
    .scatter = wk_cpu_scatter,
    .compact = wk_cpu_compact,
    .count = wk_cpu_count,
};
