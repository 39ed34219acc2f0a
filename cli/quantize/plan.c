#include "quantize/plan.h"

#include "commands.h"
#include "quantize/layout.h"

#include <fnmatch.h>

static const char *output_name(const wk_file *file, size_t index) {
    return wk_file_has_names(file) ? wk_file_name(file, index) : "weight";
}

static bool matches(const wk_pattern *pattern, const char *name) {
    return fnmatch(pattern->text, name, 0) == 0;
}

/** The last pattern of either option that matches, or NULL. */
static const wk_pattern *last_match(const wk_quantize_request *r, const char *name,
                                    wk_pattern_option option, wk_pattern_option other) {
    for (size_t i = r->pattern_count; i--;) {
        const wk_pattern *pattern = &r->patterns[i];
        if ((pattern->option == option || pattern->option == other) && matches(pattern, name))
            return pattern;
    }
    return NULL;
}

/** Each pattern must match a tensor: a typing error would quantise what the user meant to keep. */
static bool check_pattern(wk_ctx *c, const wk_model *model, const wk_pattern *pattern) {
    bool has_match = false;
    for (size_t i = 0; i < wk_file_count(model->file); i++) {
        if (!matches(pattern, output_name(model->file, i))) continue;
        if (pattern->option != WK_BITS_OPTION || wk_can_be_quantized(wk_role_of(model, i)))
            return true;
        has_match = true;
    }
    return wk_complain(c, WK_ENAME, "%s '%.300s' matches no %s",
                       wk_pattern_option_name(pattern->option), pattern->text,
                       has_match ? "floating-point matrix of at least 32 x 32" : "tensor");
}

static void choose_bits(const wk_quantize_request *r, wk_tensor_plan *plan) {
    if (!wk_can_be_quantized(plan->role)) return;
    const wk_pattern *pattern = last_match(r, plan->name, WK_KEEP_OPTION, WK_BITS_OPTION);
    if (pattern && pattern->option == WK_KEEP_OPTION) {
        plan->role = WK_KEPT;
    } else if (pattern) {
        plan->bits = pattern->bits;
        if (wk_is_left_alone(plan->role)) plan->role = WK_LAYER;
    } else if (!wk_is_left_alone(plan->role)) {
        plan->bits = wk_is_table(plan->role) ? r->table_bits : r->bits;
    }
}

static bool choose_layout(wk_ctx *c, const wk_quantize_request *r, const wk_file *file,
                          size_t index, wk_tensor_plan *plan) {
    if (plan->bits == 0 || plan->bits == WK_HALF_BITS) return true;
    const wk_pattern *pattern =
        last_match(r, plan->name, WK_TRANSPOSE_OPTION, WK_NO_TRANSPOSE_OPTION);
    if (pattern) {
        plan->is_transposed = pattern->option == WK_TRANSPOSE_OPTION;
        return true;
    }
    wk_matrix_layout layout = wk_layout_of_matrix(file, index);
    plan->is_transposed = layout == WK_INPUTS_FIRST;
    return layout != WK_EITHER_FIRST ||
           wk_complain(c, WK_EVALUE,
                       "cannot tell which way round the matrix '%.300s' is; name it with "
                       "--transpose PATTERN if it is [inputs, outputs] as in GPT-2, or with "
                       "--no-transpose PATTERN if it is [outputs, inputs] as in nn.Linear",
                       plan->name);
}

bool wk_plan_tensors(wk_ctx *c, const wk_quantize_request *r, const wk_file *file,
                     wk_tensor_plan *plans) {
    wk_model model = wk_survey_model(file);
    for (size_t i = 0; i < r->pattern_count; i++)
        if (!check_pattern(c, &model, &r->patterns[i])) return false;

    for (size_t i = 0; i < wk_file_count(file); i++) {
        if (wk_file_is_quantized_part(file, i))
            return wk_complain(c, WK_EVALUE, "'%.300s' is quantised already", r->input);
        if (wk_file_dtype(file, i) == WK_NO_DTYPE)
            return wk_get(c, file, wk_file_name(file, i)); // which fails, and says why
        plans[i] = (wk_tensor_plan){.name = output_name(file, i), .role = wk_role_of(&model, i)};
        choose_bits(r, &plans[i]);
        if (!choose_layout(c, r, file, i, &plans[i])) return false;
    }
    return true;
}
