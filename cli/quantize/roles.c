#include "quantize/roles.h"

#include "quantize/names.h"

#include <string.h>

enum { MIN_SIZE = 32 };

// A matrix this long outside the repeated blocks is taken for a token table, whatever its name.
// Ordinary layers can be as long (T5-11B's are), but those lie inside the blocks.
enum { MIN_TOKENS = 4096, MIN_TOKENS_PER_COLUMN = 8 };

static const char *const TABLE_NAMES[] = {
    "*embed*",
    "*[._]emb",
    "*[._]emb[._]*",
    "*wte.*",
    "*wpe.*",
    "*lm_head*",
    "*.shared.weight",                  // T5 and BART
    "*.relative_attention_bias.weight", // T5 and MPNet
    "*_table",                          // Swin's relative positions
    "*codebook*",
    "*_embd.weight", // GGUF
    NULL,
};

// These two are for the last part of a name.
static const char *const WEIGHT_NAMES[] = {"*weight*", "*kernel*", NULL};
static const char *const SCALE_NAMES[] = {"*[._]scale", "*[._]scales", "*[._]scale_*", NULL};

const char *wk_explain_role(wk_role role) {
    static const char *const REASONS[WK_ROLE_COUNT] = {
        [WK_LAYER] = "a layer's matrix",
        [WK_EMBEDDING_TABLE] = "read by an embedding",
        [WK_NAMED_TABLE] = "named as an embedding or an output layer",
        [WK_TIED_TABLE] = "shaped as the token embedding",
        [WK_TALL_TABLE] = "enough rows for a vocabulary",
        [WK_BARE_PARAMETER] = "not named as a layer's weight",
        [WK_KEPT] = "matched by --keep",
        [WK_SCALES] = "named as the scales of another tensor",
        [WK_POSITIONS] = "looked up by position",
        [WK_OTHER_USE] = "not read by linear layers and embeddings alone",
        [WK_SMALL_MATRIX] = "a side is under 32",
        [WK_NOT_FLOAT] = "not floating-point",
        [WK_MANY_DIMENSIONS] = "over two dimensions",
        [WK_VECTOR] = "under two dimensions",
    };
    return REASONS[role];
}

static wk_role role_of_shape(wk_dtype dtype, size_t ndim, const int64_t *sizes) {
    if (ndim < 2) return WK_VECTOR;
    if (!wk_dtype_is_float(dtype)) return WK_NOT_FLOAT;
    if (ndim > 2) return WK_MANY_DIMENSIONS;
    return sizes[0] < MIN_SIZE || sizes[1] < MIN_SIZE ? WK_SMALL_MATRIX : WK_LAYER;
}

static wk_role role_by_shape(const wk_file *file, size_t index) {
    return role_of_shape(wk_file_dtype(file, index), wk_file_ndim(file, index),
                         wk_file_sizes(file, index));
}

wk_role wk_role_in_program(const wk_value_info *weight, wk_matrix_kind kind) {
    static const wk_role ROLES[] = {[WK_MATRIX_NONE] = WK_OTHER_USE,
                                    [WK_MATRIX_LAYER] = WK_LAYER,
                                    [WK_MATRIX_EMBEDDING] = WK_EMBEDDING_TABLE,
                                    [WK_MATRIX_OUTPUT_LAYER] = WK_TIED_TABLE,
                                    [WK_MATRIX_POSITIONS] = WK_POSITIONS};
    const wk_role role = role_of_shape(weight->dtype, weight->ndim, weight->sizes);
    return role == WK_LAYER ? ROLES[kind] : role;
}

/** A block's own name does not count, or every layer of an "embedding_model" would be a table. */
static bool is_named_as_table(const char *dotted) {
    return wk_matches_any(wk_name_within_block(dotted), TABLE_NAMES);
}

bool wk_is_gguf(const wk_file *file) { return strcmp(wk_file_format(file), "gguf") == 0; }

wk_model wk_survey_model(const wk_file *file) {
    wk_model model = {.file = file};
    for (size_t i = 0; i < wk_file_count(file); i++) {
        if (role_by_shape(file, i) != WK_LAYER) continue;
        wk_dotted_name name = wk_dotted_name_of(file, i);
        const int64_t *sizes = wk_file_sizes(file, i);
        const char *last_part = strrchr(name.chars, '.');
        model.names_its_layers |=
            last_part != name.chars && wk_matches_any(last_part, WEIGHT_NAMES);
        if (is_named_as_table(name.chars) && sizes[0] > sizes[1] &&
            (!model.token_sizes || sizes[0] > model.token_sizes[0]))
            model.token_sizes = sizes;
    }
    return model;
}

wk_role wk_role_of(const wk_model *model, size_t index) {
    wk_role role = role_by_shape(model->file, index);
    if (role != WK_LAYER) return role;

    wk_dotted_name name = wk_dotted_name_of(model->file, index);
    const char *last_part = strrchr(name.chars, '.');
    if (wk_matches_any(last_part, SCALE_NAMES)) return WK_SCALES;
    if (is_named_as_table(name.chars)) return WK_NAMED_TABLE;

    const int64_t *sizes = wk_file_sizes(model->file, index), *tokens = model->token_sizes;
    if (wk_name_within_block(name.chars) == name.chars) {
        if (tokens && sizes[0] == tokens[0] && sizes[1] == tokens[1]) return WK_TIED_TABLE;
        if (model->names_its_layers && sizes[0] >= MIN_TOKENS &&
            sizes[0] / MIN_TOKENS_PER_COLUMN >= sizes[1])
            return WK_TALL_TABLE;
    }
    bool is_bare = model->names_its_layers && !wk_matches_any(last_part, WEIGHT_NAMES);
    return is_bare ? WK_BARE_PARAMETER : WK_LAYER;
}
