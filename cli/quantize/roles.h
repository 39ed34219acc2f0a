/** What each tensor is to its model, as far as names and shapes tell. docs/quant.md gives the
 *  rules. */
#pragma once

#include <wick/wick.h>

typedef enum {
    WK_LAYER,

    // Tables, where low bits hurt most.
    WK_EMBEDDING_TABLE,
    WK_NAMED_TABLE,
    WK_TIED_TABLE,
    WK_TALL_TABLE,
    WK_BARE_PARAMETER,

    // Left as they are.
    WK_KEPT,
    WK_SCALES,
    WK_POSITIONS,
    WK_OTHER_USE,
    WK_SMALL_MATRIX,
    WK_NOT_FLOAT,
    WK_MANY_DIMENSIONS,
    WK_VECTOR,

    WK_ROLE_COUNT,
} wk_role;

/** What a role depends on besides the tensor itself. */
typedef struct {
    const wk_file *file;
    const int64_t *token_sizes; // of the longest table that is named as one, or NULL
    bool names_its_layers;      // some matrix is called a weight or a kernel
} wk_model;

bool wk_is_gguf(const wk_file *file);

wk_model wk_survey_model(const wk_file *file);

/** Never WK_KEPT, which is for the user to say. */
wk_role wk_role_of(const wk_model *model, size_t index);

/** The same for a program's weight, which its graph tells. */
wk_role wk_role_in_program(const wk_value_info *weight, wk_matrix_kind kind);

/** Why a tensor has that role. */
const char *wk_explain_role(wk_role role);

static inline bool wk_is_table(wk_role role) { return role > WK_LAYER && role < WK_KEPT; }
static inline bool wk_is_left_alone(wk_role role) { return role >= WK_KEPT; }

/** Whether it is a floating-point matrix that is large enough, and that no graph needs as it is. */
static inline bool wk_can_be_quantized(wk_role role) { return role < WK_OTHER_USE; }
