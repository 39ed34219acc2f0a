/** A checkpoint as a file of tensors, each named by the keys and positions that lead to it. */
#include "io/checkpoint.h"

#include "base/utf8.h"

#include <string.h>

// Shared containers let a small file hold very many paths, or very long ones.
enum { MAX_TENSORS = 1000 * 1000, MAX_NAME_BYTES = 100 * 1000 * 1000 };

typedef struct {
    wk_ctx *c;
    wk_file *file;
    wk_buffer path;
    size_t name_bytes;
    wk_arena scratch;
    wk_name_map uses; // how often each name has been asked for
} lister;

/** Keys such as 1 and "1" spell the same name. The later ones end in #2, #3 and so on. */
static const char *distinct_name(lister *l) {
    wk_ctx *c = l->c;
    const char *spelt = wk_arena_format(c, &l->file->arena, "%.*s", (int)l->path.size,
                                        l->path.size ? l->path.data : "");
    const char *name = spelt;
    while (name && wk_name_map_find(&l->uses, name) >= 0) {
        const int64_t uses = wk_name_map_find(&l->uses, spelt) + 1;
        wk_name_map_set(c, &l->scratch, &l->uses, spelt, uses);
        name = wk_arena_format(c, &l->file->arena, "%s#%" PRId64, spelt, uses);
    }
    return wk_name_map_set(c, &l->scratch, &l->uses, name, 1) ? name : NULL;
}

static void check_limits(lister *l) {
    if (wk_entry_count(l->file) == MAX_TENSORS || l->name_bytes + l->path.size > MAX_NAME_BYTES)
        wk_refuse(l->c, &l->file->input, "it has over %d tensors, or over %d bytes in their names",
                  MAX_TENSORS, MAX_NAME_BYTES);
}

static void add_entry(lister *l, const wk_state *tensor) {
    wk_file *file = l->file;
    l->name_bytes += l->path.size;
    const wk_saved_view *view = wk_node_of(tensor)->view;
    wk_entry entry = {distinct_name(l), view->type, .shape = view->shape, .view = view};
    wk_measure_entry(&entry, &entry.size);
    wk_node_of(tensor)->state.value = wk_arg_int(0, (int64_t)wk_entry_count(file));
    wk_buffer_add(l->c, &file->entries, &entry, sizeof entry);
}

/** A key that is neither text nor an integer is spelt by its position. */
static void add_key(lister *l, const wk_state *key, size_t position) {
    if (key && key->type == WK_STATE_TEXT) {
        const bool is_plain = strlen(key->bytes) == key->count && wk_is_utf8(key->bytes);
        wk_buffer_add_text(l->c, &l->path,
                           is_plain ? key->bytes : wk_quote_bytes(key->bytes, key->count).chars);
        l->name_bytes += is_plain ? 0 : key->count;
    } else if (key && key->type == WK_STATE_VALUE && key->value.kind == WK_KIND_INT) {
        const uint64_t bits = key->value.as.natural;
        if (key->value.as.integer < 0) wk_buffer_add_text(l->c, &l->path, "-");
        wk_buffer_add_decimal(l->c, &l->path, key->value.as.integer < 0 ? -bits : bits);
    } else {
        wk_buffer_add_decimal(l->c, &l->path, position);
    }
}

static void list_tensors(lister *l, const wk_state *state, bool is_root) {
    if (state->type == WK_STATE_TENSOR) {
        add_entry(l, state);
        return;
    }
    const size_t length = l->path.size, step = wk_is_mapping(state) ? 2 : 1;
    for (size_t i = 0; i < state->count && wk_ready(l->c); i++) {
        if (!wk_node_of(state->items[i])->has_tensors) continue;
        if (!is_root) wk_buffer_add_text(l->c, &l->path, ".");
        add_key(l, i % step ? state->items[i - 1] : NULL, i / step);
        check_limits(l);
        list_tensors(l, state->items[i], false);
        l->path.size = length;
    }
    if (state->attributes) list_tensors(l, state->attributes, is_root);
}

static bool read_header(wk_ctx *c, wk_file *file) {
    file->state = wk_read_checkpoint(c, &file->arena, &file->input);
    if (!file->state) return false;
    lister l = {.c = c, .file = file};
    if (wk_node_of(file->state)->has_tensors) list_tensors(&l, file->state, true);
    wk_buffer_free(c->allocator, &l.path);
    wk_arena_free(c->allocator, &l.scratch);
    return wk_ready(c);
}

const wk_codec wk_checkpoint_codec = {
    .name = "checkpoint", .has_names = true, .read_header = read_header};
