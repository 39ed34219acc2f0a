/** What the pickle reader's opcodes (pickle.c) and its objects (pickle_objects.c) share. */
#pragma once

#include "io/pickle.h"

/** The opcodes of protocols 2 to 5, under the names that Python's pickletools gives them. */
// clang-format off
enum {
    OP_MARK = '(', OP_STOP = '.', OP_POP = '0', OP_POP_MARK = '1', OP_BINFLOAT = 'G',
    OP_BININT = 'J', OP_BININT1 = 'K', OP_BININT2 = 'M', OP_NONE = 'N', OP_BINPERSID = 'Q',
    OP_REDUCE = 'R', OP_BINSTRING = 'T', OP_SHORT_BINSTRING = 'U', OP_BINUNICODE = 'X',
    OP_BINBYTES = 'B', OP_SHORT_BINBYTES = 'C', OP_EMPTY_LIST = ']', OP_EMPTY_TUPLE = ')',
    OP_EMPTY_DICT = '}', OP_APPEND = 'a', OP_BUILD = 'b', OP_GLOBAL = 'c', OP_APPENDS = 'e',
    OP_BINGET = 'h', OP_LONG_BINGET = 'j', OP_BINPUT = 'q', OP_LONG_BINPUT = 'r', OP_SETITEM = 's',
    OP_TUPLE = 't', OP_SETITEMS = 'u', OP_PROTO = 0x80, OP_NEWOBJ = 0x81, OP_TUPLE1 = 0x85,
    OP_TUPLE2 = 0x86, OP_TUPLE3 = 0x87, OP_NEWTRUE = 0x88, OP_NEWFALSE = 0x89, OP_LONG1 = 0x8a,
    OP_LONG4 = 0x8b, OP_SHORT_BINUNICODE = 0x8c, OP_BINUNICODE8 = 0x8d, OP_BINBYTES8 = 0x8e,
    OP_EMPTY_SET = 0x8f, OP_ADDITEMS = 0x90, OP_FROZENSET = 0x91, OP_STACK_GLOBAL = 0x93,
    OP_MEMOIZE = 0x94, OP_FRAME = 0x95, OP_BYTEARRAY8 = 0x96,
};
// clang-format on

/** Types of the nodes that are only steps towards others, and may not be in the result. */
enum { WK_PICKLED_GLOBAL = -1, WK_PICKLED_STORAGE = -2, WK_PICKLED_NUMPY_DTYPE = -3 };

typedef struct {
    wk_ctx *c;
    wk_pickle_reader *reader;
    uint64_t start;
    wk_buffer window; // the input's bytes from window_start on
    uint64_t window_start;
    wk_buffer stack, memo; // of wk_state *
    wk_buffer marks;       // of size_t
    size_t value_count;
    uint64_t copied; // bytes and items, by calls
} wk_unpickler;

// pickle.c. Those that return a pointer give NULL while an error is pending.

/** Fails, saying that the pickle is damaged and how. */
WK_COLD void *wk_pickle_damaged(wk_unpickler *u, const char *fault);

wk_state *wk_pickle_new(wk_unpickler *u, wk_state_type type);
wk_state *wk_pickle_value(wk_unpickler *u, wk_arg value);
wk_state *wk_pickle_bytes(wk_unpickler *u, wk_state_type type, const void *bytes, size_t count);
wk_state *wk_pickle_extend(wk_unpickler *u, wk_state *container, const wk_state *const *items,
                           size_t count);

// pickle_objects.c

wk_state *wk_pickle_global(wk_unpickler *u, const char *module, const char *name);
wk_state *wk_pickle_storage(wk_unpickler *u, const wk_state *id);
wk_state *wk_pickle_call(wk_unpickler *u, const wk_state *function, const wk_state *args);
void wk_pickle_build(wk_unpickler *u, wk_state *object, const wk_state *state);

/** Fails, naming a node that may not be in the result. */
void wk_pickle_refuse_step(wk_unpickler *u, const wk_state *step);
