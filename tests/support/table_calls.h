/** Valid arguments for any operator, worked out from its parameters. */
#pragma once

#include "samples.h"

#include <stdio.h>

enum { MAX_ARGUMENTS = 16 };

typedef struct {
    const char *type, *name;
} parameter;

/** The required parameters, and the optional tensors or size that follow. Returns their count. */
static inline int parameters_of(const wk_op *op, parameter *found) {
    int count = 0;
    for (size_t i = 0; wk_op_parameter_name(op, i); i++) {
        const parameter next = {wk_op_parameter_type(op, i), wk_op_parameter_name(op, i)};
        const uint32_t flags = wk_op_parameter_flags(op, i);
        const bool is_wanted =
            flags & WK_PARAMETER_REQUIRED || !strcmp(next.type, "Tensor") ||
            !strcmp(next.type, "Operand") || !strcmp(next.name, "size") ||
            !strcmp(next.name, "hop_length") ||
            (!strcmp(next.name, "output_size") && strstr(wk_op_name(op), "frac"));
        if (!is_wanted || flags & WK_PARAMETER_KEYWORD_ONLY) break;
        found[count++] = next;
    }
    return count;
}

static inline bool has_optional(const wk_op *op, const char *name) {
    for (size_t i = 0; wk_op_parameter_name(op, i); i++)
        if (!strcmp(wk_op_parameter_name(op, i), name)) return wk_op_parameter_default(op, i);
    return false;
}

static inline bool takes_type(const wk_op *op, const char *type) {
    for (size_t i = 0; wk_op_parameter_type(op, i); i++)
        if (!strcmp(wk_op_parameter_type(op, i), type)) return true;
    return false;
}

static inline bool is_mask(const parameter *p) {
    return !strcmp(p->name, "mask") || !strcmp(p->name, "condition");
}

static inline bool holds_positions(const parameter *p) {
    return !strcmp(p->name, "index") || strstr(p->name, "indices") || !strcmp(p->name, "repeats");
}

typedef struct {
    const wk_op *op;
    wk_dtype dtype;
    size_t ndim;        // of each tensor, whose sizes are all 2, or 3 for `cross`
    wk_dtype out_dtype; // WK_NO_DTYPE for no out=
    bool read_only;
    wk_tensor *weight; // unless NULL, a factor of each floating-point or complex tensor
} recipe;

/** Whether it is that parameter of an operator whose name starts so. */
static inline bool is_parameter(const char *op_name, const char *name, const recipe *r,
                                const parameter *p) {
    return !strncmp(wk_op_name(r->op), op_name, strlen(op_name)) && !strcmp(p->name, name);
}

static inline size_t ndim_for(const recipe *r, const parameter *p) {
    static const struct {
        const char *op, *name;
        size_t ndim;
    } fixed[] = {
        {"", "bias", 1},
        {"", "vec", 1},
        {"", "mat", 2},
        {"", "running_mean", 1},
        {"", "running_var", 1},
        {"addbmm", "self", 2},
        {"addr_", "self", 2},
        {"batch_norm", "weight", 1},
        {"conv3d", "weight", 5},
        {"conv_transpose3d", "weight", 5},
        {"group_norm", "weight", 1},
        {"instance_norm", "weight", 1},
        {"", "tau", 1},
        {"orgqr", "input2", 1},
        {"ormqr", "input2", 1},
        {"prelu", "weight", 1},
        {"diagonal_scatter", "src", 1},
        {"select_scatter", "src", 1},
        {"tensor_split", "tensor_indices_or_sections", 1},
        {"layer_norm", "weight", 1},
        {"rms_norm", "weight", 1},
        {"cross_entropy", "weight", 1},
        {"nll_loss", "weight", 1},
        {"nll_loss", "target", 1},
        {"bilinear", "weight", 3},
        {"cosine_embedding_loss", "target", 1},
        {"embedding_bag", "weight", 2},
        {"histogramdd", "weight", 1},
        {"histogram", "bins", 1},
        {"index_reduce", "index", 1},
        {"multi_margin_loss", "weight", 1},
        {"gradient", "spacing", 1},
    };
    for (size_t i = 0; i < sizeof fixed / sizeof *fixed; i++)
        if (is_parameter(fixed[i].op, fixed[i].name, r, p)) return fixed[i].ndim;
    return r->ndim;
}

static inline wk_tensor *sample_tensor(wk_ctx *c, const recipe *r, wk_dtype dtype, size_t ndim) {
    static const uint8_t nonzero[512] __attribute__((aligned(16))) = {[0 ... 511] = 1};
    static const int64_t ones[32] = {[0 ... 31] = 1}; // an int64 may be a size
    const int64_t side = ndim <= 2 && !strcmp(wk_op_name(r->op), "cross") ? 3 : 2;
    const int64_t sizes[] = {side, side, side, side, side};
    const void *constant = dtype == WK_INT64 ? (const void *)ones : nonzero;
    if (r->read_only)
        return wk_from_blob(c, (void *)constant, dtype, sizes, ndim, NULL, WK_READ_ONLY, NULL,
                            NULL);
    wk_tensor *made = wk_ones(c, sizes, ndim, WK_DTYPE(dtype));
    if (r->weight && dtype >= WK_FLOAT16) wk_mul_(c, made, r->weight);
    return wk_T(c, made); // a view makes some operators copy
}

static inline wk_tensor *sample_positions(wk_ctx *c, size_t ndim) {
    static const int64_t sizes[] = {2, 2, 2, 2};
    return wk_ones(c, sizes, ndim, WK_DTYPE(WK_INT64));
}

/** An argument of the low-bit operators, or WK_END for a parameter that needs nothing special. */
static inline wk_arg low_bit_argument(wk_ctx *c, const recipe *r, const parameter *p) {
    const wk_key key = WK_KEY_POSITIONAL;
    const bool is_image = !strcmp(p->name, "image");
    if (is_image || !strcmp(p->type, "Quantized")) {
        wk_quantized *weight = wk_quantize(c, wk_ones(c, WK_LIST(2, 2)), 4, WK_RULE("asymmetric"));
        return is_image ? wk_arg_tensor(key, wk_quantized_image(c, weight))
                        : wk_arg_quantized(key, weight);
    }
    if (!strcmp(p->name, "bits")) return wk_arg_int(key, 4);
    if (!strcmp(p->name, "block")) return wk_arg_int(key, 2);
    if (is_parameter("pack", "values", r, p) || is_parameter("unpack", "packed", r, p) ||
        is_parameter("quantized", "codes", r, p))
        return wk_arg_tensor(key, sample_tensor(c, r, WK_UINT8, r->ndim));
    if (is_parameter("quantized", "scales", r, p))
        return wk_arg_tensor(key, wk_ones(c, WK_LIST(2, 1)));
    if (is_parameter("quantized", "zeros", r, p)) return wk_arg_tensor(key, NULL);
    if (is_parameter("quantized_linear", p->name, r, p)) // it refuses tensors that require grad
        return wk_arg_tensor(key, wk_detach(c, sample_tensor(c, r, r->dtype, ndim_for(r, p))));
    return WK_END;
}

/** Likewise for linear algebra, where a matrix of ones would be singular. */
static inline wk_arg linalg_argument(wk_ctx *c, const recipe *r, const parameter *p) {
    static const float square[] = {1, 0, 0, 1}, cube[16] = {[0] = 1, [5] = 1, [10] = 1, [15] = 1};
    static const int64_t sizes[] = {2, 2, 2, 2};
    const wk_key key = WK_KEY_POSITIONAL;
    if (strstr(p->name, "pivots"))
        return wk_arg_tensor(key, wk_ones(c, sizes, 1, WK_DTYPE(WK_INT32)));
    if (is_parameter("matrix_norm", "ord", r, p) && !strcmp(p->type, "Scalar"))
        return wk_arg_int(key, 2);
    if (!strcmp(p->name, "rcond") || !strcmp(p->name, "tol")) return wk_arg_float(key, 0.1);
    const bool is_cube =
        is_parameter("tensorinv", "self", r, p) || is_parameter("tensorsolve", "self", r, p);
    if (!is_cube && strcmp(p->name, "A") != 0 && !is_parameter("cholesky", "self", r, p) &&
        !is_parameter("inverse", "self", r, p) && !is_parameter("lu", "self", r, p))
        return WK_END;
    wk_tensor *made = wk_from_blob(c, (void *)(is_cube ? cube : square), WK_FLOAT32, sizes,
                                   is_cube ? 4 : 2, NULL, WK_READ_ONLY, NULL, NULL);
    made = wk_to_dtype(c, made, r->dtype);
    return wk_arg_tensor(key,
                         r->weight && r->dtype >= WK_FLOAT16 ? wk_mul(c, made, r->weight) : made);
}

/** An argument of a recurrent network with two directions, or of a cell; otherwise WK_END. */
static inline wk_arg recurrent_argument(wk_ctx *c, const recipe *r, const parameter *p,
                                        wk_tensor **room) {
    const wk_key key = WK_KEY_POSITIONAL;
    const char *op = wk_op_name(r->op), *name = p->name;
    const int64_t gates = !strncmp(op, "lstm", 4) ? 4 : !strncmp(op, "gru", 3) ? 3 : 1;
    if (!strcmp(name, "bidirectional")) return wk_arg_bool(key, true);
    if (!strcmp(name, "data")) return wk_arg_tensor(key, sample_tensor(c, r, r->dtype, 2));
    if (!strcmp(name, "batch_sizes"))
        return wk_arg_tensor(key, wk_from_data(c, (int64_t[]){2}, WK_INT64, WK_LIST(1)));
    const bool is_bias = !strncmp(name, "b_", 2), is_list = !strcmp(name, "params");
    if (!is_bias && !is_list && strncmp(name, "w_", 2) != 0) return WK_END;
    wk_tensor *one_gate = sample_tensor(c, r, r->dtype, is_bias ? 1 : 2);
    wk_tensor *all = wk_repeat_interleave_evenly(c, one_gate, gates, WK_DIM(0));
    for (int i = 0; i < 4; i++) room[i] = all;
    return is_list ? wk_arg_tensors(key, room, 4) : wk_arg_tensor(key, all);
}

/** An argument of the other layers that need special ones, or WK_END. */
static inline wk_arg layer_argument(wk_ctx *c, const recipe *r, const parameter *p) {
    static const int64_t ones[] = {1, 1}, twos[] = {2, 2, 2, 2};
    const wk_key key = WK_KEY_POSITIONAL;
    const char *name = p->name;
    const bool is_list = !strcmp(p->type, "int[]");
    if (is_list && (strstr(name, "lengths") || !strcmp(name, "bins")))
        return wk_arg_ints(key, ones, 2);
    if (strstr(name, "lengths") || is_parameter("embedding_bag", "self", r, p) ||
        is_parameter("multi_margin", "target", r, p) ||
        is_parameter("linear_cross", "target", r, p))
        return wk_arg_tensor(key, sample_positions(c, 1));
    if (!strcmp(name, "targets") || is_parameter("multilabel_margin", "target", r, p))
        return wk_arg_tensor(key, sample_positions(c, 2));
    if (!strcmp(name, "offsets")) return wk_arg_tensor(key, wk_zero_(c, sample_positions(c, 1)));
    if (is_parameter("fractional", "kernel_size", r, p)) return wk_arg_ints(key, ones, 1);
    if (!strcmp(name, "random_samples")) {
        const int64_t dims = strstr(wk_op_name(r->op), "3d") ? 3 : 2;
        return wk_arg_tensor(key, wk_zeros(c, WK_LIST(1, 2, dims)));
    }
    if (is_parameter("affine_grid", "size", r, p)) return wk_arg_ints(key, twos, 4);
    if (is_parameter("affine_grid", "theta", r, p))
        return wk_arg_tensor(key, wk_pad(c, sample_tensor(c, r, r->dtype, 3), WK_LIST(0, 1)));
    if (is_parameter("gradient", "spacing", r, p) && !strcmp(p->type, "float[]"))
        return wk_arg_ints(key, twos, 2);
    return WK_END;
}

/** Lists point into `room`. A parameter that needs some other value gets a line here. */
static inline wk_arg sample_argument(wk_ctx *c, const recipe *r, const parameter *p,
                                     wk_tensor **room) {
    const char *type = p->type, *name = p->name;
    static const int64_t twos[] = {2, 2}, order[] = {1, 0}, ones[] = {1, 1}, row_major[] = {2, 1};
    static const double halves[] = {0.5, 0.5};
    static const wk_subscript first = {.kind = WK_SUBSCRIPT_AT};
    const wk_key key = WK_KEY_POSITIONAL;
    const wk_arg low_bit = low_bit_argument(c, r, p);
    if (low_bit.key) return low_bit;
    const wk_arg recurrent = recurrent_argument(c, r, p, room), layer = layer_argument(c, r, p);
    if (recurrent.key || layer.key) return recurrent.key ? recurrent : layer;
    const wk_arg for_matrices = linalg_argument(c, r, p);
    if (for_matrices.key) return for_matrices;
    if (!strcmp(name, "low") || is_parameter("slice_scatter", "start", r, p))
        return wk_arg_int(key, 0);
    if (is_parameter("slice_scatter", "end", r, p)) return wk_arg_int(key, 2);
    if (is_parameter("as_strided_scatter", "stride", r, p)) return wk_arg_ints(key, row_major, 2);
    if (is_parameter("fold", "output_size", r, p)) return wk_arg_ints(key, twos, 2);
    if (is_parameter("fold", "kernel_size", r, p)) return wk_arg_ints(key, row_major, 2);
    bool is_attended = is_parameter("scaled_dot_product_attention", "value", r, p);
    if ((!strcmp(name, "value") && !is_attended) || !strcmp(type, "Scalar"))
        return wk_arg_int(key, strcmp(name, "start") ? 3 : 0);
    if (!strcmp(type, "Tensor") && !strcmp(name, "q")) return wk_arg_tensor(key, wk_float(c, 0.5));
    if (!strcmp(name, "actual") && !strcmp(wk_op_name(r->op), "assert_not_close"))
        return wk_arg_tensor(key, wk_add(c, sample_tensor(c, r, r->dtype, r->ndim), wk_int(c, 9)));
    size_t ndim = ndim_for(r, p);
    bool holds_classes =
        is_parameter("embedding", "self", r, p) || is_parameter("nll_loss", "target", r, p);
    if (!strcmp(type, "Tensor") && (holds_positions(p) || holds_classes))
        return wk_arg_tensor(key, sample_positions(c, ndim));
    bool is_running = !strncmp(name, "running_", strlen("running_"));
    if (is_running && r->read_only && is_parameter("instance_norm", name, r, p))
        return wk_arg_tensor(key, NULL); // it would write to them
    if (is_running && r->weight)
        return wk_arg_tensor(key, wk_detach(c, sample_tensor(c, r, r->dtype, ndim)));
    if (!strcmp(type, "Tensor") || !strcmp(type, "Operand"))
        return wk_arg_tensor(key, sample_tensor(c, r, is_mask(p) ? WK_BOOL : r->dtype, ndim));
    if (!strcmp(type, "Tensor[]")) {
        room[0] = room[1] =
            holds_positions(p) ? sample_positions(c, ndim) : sample_tensor(c, r, r->dtype, ndim);
        return wk_arg_tensors(key, room, 2);
    }
    if (!strcmp(name, "sizes") || !strcmp(name, "shifts") || !strcmp(name, "normalized_shape") ||
        !strcmp(name, "kernel_size") || !strcmp(name, "output_size"))
        return wk_arg_ints(key, twos, 1);
    if (!strcmp(name, "size") || !strcmp(name, "shape"))
        if (!strcmp(type, "int[]")) return wk_arg_ints(key, twos, 2);
    if (!strcmp(type, "int[]"))
        return wk_arg_ints(key, strcmp(name, "split_sizes") ? order : ones, 2);
    if (!strcmp(name, "n_fft")) return wk_arg_int(key, 2);
    if (!strcmp(type, "float[]")) return wk_arg_floats(key, halves, 2);
    if (!strcmp(type, "int")) return wk_arg_int(key, strncmp(name, "dim", 3) != 0);
    if (!strcmp(type, "float")) return wk_arg_float(key, 0.5);
    if (!strcmp(name, "reduce")) return wk_arg_text(key, "mean");
    if (!strcmp(name, "equation")) return wk_arg_text(key, "ij,jk");
    if (!strcmp(type, "str")) return wk_arg_text(key, "fro");
    if (!strcmp(type, "bool")) return wk_arg_bool(key, false);
    if (!strcmp(type, "dtype")) return wk_arg_of(key, WK_KIND_DTYPE, WK_INT32);
    if (!strcmp(type, "Subscript[]")) return wk_arg_subscripts(key, &first, 1);
    fail_msg("no sample for '%s %s' of %s", type, name, wk_op_signature(r->op));
    return WK_END;
}

static inline wk_arg sample_out(wk_ctx *c, const recipe *r, wk_tensor **room) {
    size_t count = 0;
    do
        room[count++] = r->read_only ? sample_tensor(c, r, r->out_dtype, r->ndim)
                                     : wk_empty(c, WK_LIST(0), WK_DTYPE(r->out_dtype));
    while (wk_op_result_name(r->op, count));
    return count > 1 ? wk_arg_tensors(WK_KEY_OUT, room, count) : WK_OUT(room[0]);
}

static inline bool takes_out(const wk_op *op) { return has_optional(op, "out"); }

/** Calls the operator on samples. Returns its first result, or NULL. */
static inline void *call_sample(wk_ctx *c, const recipe *r) {
    wk_arg args[MAX_ARGUMENTS], results[WK_MAX_RESULTS];
    wk_tensor *room[MAX_ARGUMENTS][WK_MAX_RESULTS];
    parameter parameters[MAX_ARGUMENTS];
    int count = parameters_of(r->op, parameters);
    for (int i = 0; i < count; i++) args[i] = sample_argument(c, r, &parameters[i], room[i]);
    args[count] = r->out_dtype ? sample_out(c, r, room[count]) : WK_END;
    args[count + 1] = WK_END;
    if (!wk_call(c, r->op, args, results)) return NULL;
    if (results[0].kind == WK_KIND_BOOL) return wk_bool(c, results[0].as.integer);
    if (results[0].kind == WK_KIND_QUANTIZED) return wk_dequantize(c, wk_quantized_in(results));
    return results[0].kind == WK_KIND_LIST ? (void *)results[0].as.list : results[0].as.tensor;
}

/** Fails if no recipe works, so that a new operator cannot go untested. The recipe has no `op`
 *  if the operator needs LAPACK and there is none, as in a cross build. */
static inline recipe find_recipe(wk_ctx *c, const wk_op *op, bool with_out) {
    static const wk_dtype dtypes[] = {WK_FLOAT32, WK_INT64, WK_COMPLEX64, WK_BOOL, WK_FLOAT64};
    static const size_t ndims[] = {2, 1, 0, 3, 4};
    enum { NDIMS = sizeof ndims / sizeof *ndims };
    char why[300] = "";
    for (size_t i = 0; i < NDIMS * sizeof dtypes / sizeof *dtypes; i++) {
        recipe r = {op,
                    dtypes[i / NDIMS],
                    ndims[i % NDIMS],
                    with_out ? dtypes[i / NDIMS] : WK_NO_DTYPE,
                    false,
                    NULL};
        if (call_sample(c, &r)) return r;
        if (i == 0) snprintf(why, sizeof why, "%.290s", wk_message(c));
        wk_clear(c);
        r.out_dtype = WK_COMPLEX128; // which takes any result
        if (with_out && call_sample(c, &r)) return r;
        wk_clear(c);
    }
    if (!strstr(why, "needs LAPACK, and found none"))
        fail_msg("no sample arguments suit %s: %s", wk_op_signature(op), why);
    return (recipe){0};
}
