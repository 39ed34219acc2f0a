#include "quantize/plan.h"

#include "commands.h"
#include "quantize/layout.h"

#include <fnmatch.h>
#include <string.h>

static const char *output_name(const wk_file *file, size_t index) {
    return wk_file_has_names(file) ? wk_file_name(file, index) : "weight";
}

static bool matches(const wk_pattern *pattern, const wk_tensor_plan *plan) {
    while (plan && fnmatch(pattern->text, plan->name, 0) != 0) plan = plan->tied;
    return plan != NULL;
}

/** The last pattern of either option that matches, or NULL. */
static const wk_pattern *last_match(const wk_quantize_request *r, const wk_tensor_plan *plan,
                                    wk_pattern_option option, wk_pattern_option other) {
    for (size_t i = r->pattern_count; i--;) {
        const wk_pattern *pattern = &r->patterns[i];
        if ((pattern->option == option || pattern->option == other) && matches(pattern, plan))
            return pattern;
    }
    return NULL;
}

/** Each pattern must match a tensor: a typing error would quantise what the user meant to keep. */
static bool check_pattern(wk_ctx *c, const wk_tensor_plan *plans, size_t count,
                          const wk_pattern *pattern) {
    const char *lacking = "tensor";
    for (size_t i = 0; i < count; i++) {
        if (!matches(pattern, &plans[i])) continue;
        if (pattern->option != WK_BITS_OPTION || wk_can_be_quantized(plans[i].role)) return true;
        lacking = plans[i].role == WK_OTHER_USE
                      ? "matrix that only linear layers and embeddings read"
                      : "floating-point matrix of at least 32 x 32";
    }
    return wk_complain(c, WK_ENAME, "%s '%.300s' matches no %s",
                       wk_pattern_option_name(pattern->option), pattern->text, lacking);
}

static const char *name_in_statistics(const wk_file *statistics, const wk_tensor_plan *plan) {
    while (plan && !wk_has_gram(statistics, plan->name)) plan = plan->tied;
    return plan ? plan->name : NULL;
}

static void choose_bits(const wk_quantize_request *r, wk_tensor_plan *plan) {
    if (!wk_can_be_quantized(plan->role)) return;
    const char *gram_name = name_in_statistics(r->statistics, plan);
    const wk_pattern *pattern = last_match(r, plan, WK_KEEP_OPTION, WK_BITS_OPTION);
    if (pattern && pattern->option == WK_KEEP_OPTION) {
        plan->role = WK_KEPT;
    } else if (pattern) {
        plan->bits = pattern->bits;
        if (wk_is_left_alone(plan->role)) plan->role = WK_LAYER;
    } else if (!wk_is_left_alone(plan->role)) {
        const int64_t table_bits = gram_name ? r->calibrated_table_bits : r->table_bits;
        plan->bits = wk_is_table(plan->role) ? table_bits : r->bits;
    }
    if (plan->bits && plan->bits != WK_HALF_BITS) plan->gram_name = gram_name;
}

bool wk_choose_bits(wk_ctx *c, const wk_quantize_request *r, wk_tensor_plan *plans, size_t count) {
    for (size_t i = 0; i < r->pattern_count; i++)
        if (!check_pattern(c, plans, count, &r->patterns[i])) return false;
    bool uses_statistics = false;
    for (size_t i = 0; i < count; i++) {
        choose_bits(r, &plans[i]);
        uses_statistics |= plans[i].gram_name != NULL;
    }
    return !r->statistics || uses_statistics ||
           wk_complain(c, WK_ENAME,
                       "the calibration '%.300s' is for none of the layers of '%.300s'",
                       r->calibration, r->input);
}

static bool choose_layout(wk_ctx *c, const wk_quantize_request *r, const wk_file *file,
                          size_t index, wk_tensor_plan *plan) {
    if (plan->bits == 0 || plan->bits == WK_HALF_BITS) return true;
    const wk_pattern *pattern = last_match(r, plan, WK_TRANSPOSE_OPTION, WK_NO_TRANSPOSE_OPTION);
    if (pattern) {
        plan->is_transposed = pattern->option == WK_TRANSPOSE_OPTION;
        return true;
    }
    wk_matrix_layout layout =
        wk_is_gguf(file) ? WK_OUTPUTS_FIRST : wk_layout_of_matrix(file, index);
    plan->is_transposed = layout == WK_INPUTS_FIRST;
    return layout != WK_EITHER_FIRST ||
           wk_complain(c, WK_EVALUE,
                       "cannot tell which way round the matrix '%.300s' is; name it with "
                       "--transpose PATTERN if it is [inputs, outputs] as in GPT-2, or with "
                       "--no-transpose PATTERN if it is [outputs, inputs] as in nn.Linear",
                       plan->name);
}

/** GGUF's block types are read as float32, and take fewer bytes. */
static bool is_in_blocks(const wk_file *file, size_t index) {
    return wk_is_gguf(file) && wk_file_dtype(file, index) == WK_FLOAT32 &&
           strcmp(wk_file_stored_type(file, index), wk_dtype_name(WK_FLOAT32)) != 0;
}

bool wk_plan_tensors(wk_ctx *c, const wk_quantize_request *r, const wk_file *file,
                     wk_tensor_plan *plans) {
    wk_model model = wk_survey_model(file);
    for (size_t i = 0; i < wk_file_count(file); i++)
        plans[i] = (wk_tensor_plan){.name = output_name(file, i),
                                    .sizes = wk_file_sizes(file, i),
                                    .former_bytes = wk_file_stored_bytes(file, i),
                                    .role = wk_role_of(&model, i)};
    if (!wk_choose_bits(c, r, plans, wk_file_count(file))) return false;

    for (size_t i = 0; i < wk_file_count(file); i++) {
        if (wk_file_is_quantized_part(file, i) || is_in_blocks(file, i))
            return wk_complain(c, WK_EVALUE, "'%.300s' is quantised already", r->input);
        if (wk_file_dtype(file, i) == WK_NO_DTYPE)
            return wk_get(c, file, wk_file_name(file, i)); // which fails, and says why
        if (!choose_layout(c, r, file, i, &plans[i])) return false;
    }
    return true;
}
