#include "quantize/layout.h"

#include "quantize/names.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

// The names that transformers gives its Conv1D layers. Some models use them for nn.Linear too.
static const char *const CONV1D_NAMES[] = {"*.c_attn.weight", "*.q_attn.weight", "*.c_proj.weight",
                                           "*.c_fc.weight", NULL};

// The Conv1D layers with more outputs than inputs, and those with fewer.
static const char *const WIDENING_NAMES[] = {"*.c_attn.weight", "*.c_fc.weight", NULL};
static const char *const NARROWING_NAMES[] = {"*.mlp.c_proj.weight", NULL};

// As Flax and Keras name a matrix of [inputs, outputs].
static const char *const KERNEL_NAMES[] = {"*.kernel", NULL};

/** The length of the vector NAME.bias beside the matrix NAME.weight; 0 if there is none. */
static int64_t bias_length(const wk_file *file, size_t index) {
    char bias[1024];
    const char *name = wk_file_name(file, index);
    if (fnmatch("*.weight", name, 0) != 0 && strcmp(name, "weight") != 0) return 0;
    snprintf(bias, sizeof bias, "%.*sbias", (int)(strlen(name) - strlen("weight")), name);
    size_t found = (size_t)wk_file_find(file, bias);
    return wk_file_ndim(file, found) == 1 ? wk_file_sizes(file, found)[0] : 0;
}

/** A matrix's layout, where the length of its bias or its name shows which size is the outputs. */
static wk_matrix_layout layout_by_outputs(const wk_file *file, size_t index) {
    const int64_t *sizes = wk_file_sizes(file, index);
    if (wk_file_ndim(file, index) != 2 || sizes[0] == sizes[1]) return WK_EITHER_FIRST;
    int64_t outputs = bias_length(file, index);
    if (outputs && outputs == sizes[0]) return WK_OUTPUTS_FIRST;
    if (outputs && outputs == sizes[1]) return WK_INPUTS_FIRST;

    wk_dotted_name name = wk_dotted_name_of(file, index);
    bool widens = wk_matches_any(name.chars, WIDENING_NAMES);
    if (!widens && !wk_matches_any(name.chars, NARROWING_NAMES)) return WK_EITHER_FIRST;
    return widens == (sizes[0] > sizes[1]) ? WK_OUTPUTS_FIRST : WK_INPUTS_FIRST;
}

/** The number of leading modules that two names share. */
static size_t shared_depth(const char *first, const char *second) {
    size_t depth = 0;
    for (; *first && *first == *second; first++, second++) depth += *first == '.';
    return depth;
}

/** The layouts of a matrix's neighbours, as flags: what layout_by_outputs finds in the innermost
 *  enclosing module where it finds any. 0 if there is no such module. */
static unsigned nearest_layouts(const wk_file *file, const char *name) {
    unsigned found = 0;
    for (size_t i = 0, deepest = 0; i < wk_file_count(file); i++) {
        size_t depth = shared_depth(name, wk_file_name(file, i));
        unsigned layout = depth < deepest ? WK_EITHER_FIRST : layout_by_outputs(file, i);
        if (layout == WK_EITHER_FIRST) continue;
        found = depth > deepest ? layout : found | layout;
        deepest = depth;
    }
    return found;
}

wk_matrix_layout wk_layout_of_matrix(const wk_file *file, size_t index) {
    wk_matrix_layout own = layout_by_outputs(file, index);
    if (own != WK_EITHER_FIRST) return own;
    wk_dotted_name name = wk_dotted_name_of(file, index);
    if (wk_matches_any(name.chars, KERNEL_NAMES)) return WK_INPUTS_FIRST;

    const int64_t *sizes = wk_file_sizes(file, index);
    bool is_named_as_conv1d = wk_matches_any(name.chars, CONV1D_NAMES);
    if (!is_named_as_conv1d && bias_length(file, index) != sizes[0]) return WK_OUTPUTS_FIRST;

    // Neighbours alone do not make a Conv1D: a head or an adapter may be an nn.Linear among them.
    unsigned nearest = nearest_layouts(file, wk_file_name(file, index));
    if (nearest == WK_OUTPUTS_FIRST) return WK_OUTPUTS_FIRST;
    if (is_named_as_conv1d) return nearest == WK_INPUTS_FIRST ? WK_INPUTS_FIRST : WK_EITHER_FIRST;
    return nearest ? WK_EITHER_FIRST : WK_OUTPUTS_FIRST;
}
