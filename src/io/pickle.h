/** Reading the pickles of torch.save into a tree of wk_state. Nothing is imported or called: a
 * fixed list of Python's names is known, each stands for a node to be made, and all others are
 * refused. */
#pragma once

#include "io/payload.h"

#include <wick/io.h>

enum {
    WK_PICKLE_BYTE_LIMIT = 1 << 30,
    WK_PICKLE_DEPTH_LIMIT = 200,
    WK_PICKLE_VALUE_LIMIT = 10 * 1000 * 1000,
    WK_PICKLE_EXPANDED_LIMIT = 50 * 1000 * 1000, // values, with shared ones counted at each use
};

/** A storage that a pickle refers to. Its payload has only a name and a size, until the reader of
 *  the container finds it. */
typedef struct wk_pickled_storage {
    wk_payload payload;
    int64_t item_size;
    struct wk_pickled_storage *next;
} wk_pickled_storage;

/** Each wk_state that was read starts one of these. */
typedef struct {
    wk_state state;
    union {
        size_t capacity;     // of a container's items
        wk_saved_view *view; // of a tensor
        void *detail;        // of a node that is only a step towards another
    };
    // These are set once the whole pickle has been read.
    uint32_t expanded_count;
    uint8_t height;
    bool is_open, is_hashable, has_tensors;
} wk_pickle_node;

WK_INLINE wk_pickle_node *wk_node_of(const wk_state *state) { return (wk_pickle_node *)state; }

WK_INLINE bool wk_is_container(const wk_state *state) { return state->type >= WK_STATE_TUPLE; }
WK_INLINE bool wk_is_mapping(const wk_state *state) { return state->type >= WK_STATE_DICT; }

/** Set the first four, and leave the rest zero. */
typedef struct {
    const wk_input_file *input;
    wk_arena *arena; // receives all that is read
    bool is_big_endian;
    uint64_t position; // of the next pickle
    wk_pickled_storage *storages;
    wk_name_map addresses; // of the storages, by name
} wk_pickle_reader;

/** Reads one pickle. The result has no cycle, and is within the limits above. */
const wk_state *wk_unpickle(wk_ctx *c, wk_pickle_reader *reader);

/** NULL if no pickle has referred to it. */
wk_pickled_storage *wk_pickled_storage_named(const wk_pickle_reader *reader, const char *name);

/** The name of PyTorch's storage class for a dtype, or NULL if it has none. */
const char *wk_storage_class_name(wk_dtype dtype);
