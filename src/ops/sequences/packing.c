/** Packed sequences, which hold the steps of sequences of several lengths without padding. */
#include "ops/sequences/recurrent.h"

#include <wick/ops.h>

wk_ints wk_read_counts(wk_ctx *c, wk_tensor *counts, const char *name) {
    if (counts->ndim > 1 || wk_category_of(counts->dtype) != WK_INTEGRAL)
        wk_report(c, WK_EDTYPE, "%s must be a vector of integers, not %s of shape %s", name,
                  wk_dtype_name(counts->dtype), wk_shape_text(counts).chars);
    const size_t count = (size_t)wk_tensor_numel(counts);
    wk_tensor *dense = wk_dense_on(c, counts, WK_CPU, WK_INT64); // fails if the size overflows
    int64_t *items = dense ? wk_scratch(c, count * sizeof *items) : NULL;
    return items && wk_read(c, dense, WK_INT64, items, count * sizeof *items)
               ? (wk_ints){items, count}
               : (wk_ints){0};
}

/** Reads counts that are positive and do not increase. */
static wk_ints read_falling(wk_ctx *c, wk_tensor *tensor, const char *name) {
    const wk_ints counts = wk_read_counts(c, tensor, name);
    if (!counts.count) wk_report(c, WK_EVALUE, "%s is empty", name);
    for (size_t i = 0; i < counts.count; i++)
        if (counts.items[i] < 1 || (i && counts.items[i] > counts.items[i - 1]))
            wk_report(c, WK_EVALUE,
                      "%s must be positive and not increase, but item %zu is %" PRId64, name, i,
                      counts.items[i]);
    return wk_ready(c) ? counts : (wk_ints){0};
}

wk_ints wk_read_batch_sizes(wk_ctx *c, wk_tensor *batch_sizes, const wk_tensor *data) {
    const wk_ints counts = read_falling(c, batch_sizes, "batch_sizes");
    wk_int128 rows = 0;
    for (size_t i = 0; i < counts.count; i++) rows += counts.items[i];
    if (!data->ndim || rows != data->sizes[0])
        wk_report(c, WK_ESHAPE, "batch_sizes do not add up to the rows of shape %s",
                  wk_shape_text(data).chars);
    return wk_ready(c) ? counts : (wk_ints){0};
}

/** Whether each position is under each count, [positions, counts], on the CPU. */
static wk_tensor *under(wk_ctx *c, wk_ints counts) {
    wk_tensor *places = wk_arange(c, wk_int(c, 0), wk_int(c, counts.items[0]), WK_DEVICE(WK_CPU));
    return wk_lt(c, wk_unsqueeze(c, places, 1),
                 wk_from_data(c, counts.items, WK_INT64, WK_LIST((int64_t)counts.count)));
}

wk_tensor *wk_op_pack_padded_sequence(wk_ctx *c, wk_tensor *input, wk_tensor *lengths,
                                      bool batch_first, wk_tensor **batch_sizes) {
    const wk_ints counts = read_falling(c, lengths, "lengths");
    if (!counts.items) return NULL;
    if (input->ndim < 2 || (size_t)input->sizes[!batch_first] != counts.count ||
        input->sizes[batch_first] < counts.items[0])
        return wk_fail(c, WK_ESHAPE,
                       "shape %s does not hold %zu sequences of up to %" PRId64 " steps",
                       wk_shape_text(input).chars, counts.count, counts.items[0]);
    wk_tensor *is_used = under(c, counts);
    *batch_sizes = wk_sum(c, is_used, WK_DIM(1));
    is_used = wk_dense_on(c, is_used, wk_device_of(input), WK_BOOL);
    input = wk_narrow(c, wk_transpose(c, input, 0, batch_first), 0, 0, counts.items[0]);
    return wk_index(c, input, WK_INDEX(WK_BY(is_used)));
}

wk_tensor *wk_op_pad_packed_sequence(wk_ctx *c, wk_tensor *data, wk_tensor *batch_sizes,
                                     bool batch_first, const wk_number *padding_value,
                                     int64_t total_length, wk_tensor **lengths) {
    const wk_ints counts = wk_read_batch_sizes(c, batch_sizes, data);
    if (!counts.items || !wk_check_ndim(c, (size_t)data->ndim + 1)) return NULL;
    const int64_t steps = (int64_t)counts.count;
    if (total_length > 0 && total_length < steps)
        return wk_fail(c, WK_EVALUE, "total_length is %" PRId64 ", but there are %" PRId64 " steps",
                       total_length, steps);
    int64_t sizes[WK_MAX_DIMS] = {wk_imax(total_length, steps), counts.items[0]};
    for (int d = 1; d < data->ndim; d++) sizes[d + 1] = data->sizes[d];
    wk_tensor *padded =
        wk_new_full(c, data, sizes, (size_t)data->ndim + 1, wk_number_tensor(c, padding_value));
    wk_tensor *is_used = under(c, counts);
    *lengths = wk_sum(c, is_used, WK_DIM(1));
    is_used = wk_dense_on(c, wk_t(c, is_used), wk_device_of(data), WK_BOOL);
    wk_index_put_(c, wk_narrow(c, padded, 0, 0, steps), &is_used, 1, data);
    return wk_transpose(c, padded, 0, batch_first);
}
