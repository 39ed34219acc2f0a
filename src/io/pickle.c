/** The stack machine that reads a pickle, and the checks of the tree that it leaves. */
#include "base/utf8.h"
#include "io/pickle_machine.h"

#include <string.h>

enum {
    WINDOW_BYTES = 64 << 10,
    MAX_INTEGER_BYTES = 255,
    MAX_NAME_BYTES = 255,
    BYTES_PER_VALUE = 256, // a long text counts as many values, since comparing it takes as long
};

void *wk_pickle_damaged(wk_unpickler *u, const char *fault) {
    wk_refuse(u->c, u->reader->input, "its pickle is damaged at byte %" PRIu64 ": %s",
              u->reader->position - u->start, fault);
    return NULL;
}

static void *refuse_excess(wk_unpickler *u, int limit, const char *what) {
    wk_refuse(u->c, u->reader->input, "its pickle has over %d %s", limit, what);
    return NULL;
}

// Input

/** The next bytes, valid until more are taken. */
static const unsigned char *take(wk_unpickler *u, uint64_t count) {
    wk_pickle_reader *reader = u->reader;
    const uint64_t at = reader->position, left = reader->input->size - at;
    if (!wk_ready(u->c)) return NULL;
    if (count > left) return wk_pickle_damaged(u, "it is truncated");
    if (at + count - u->start > WK_PICKLE_BYTE_LIMIT)
        return refuse_excess(u, WK_PICKLE_BYTE_LIMIT, "bytes");
    if (at + count > u->window_start + u->window.size) {
        const size_t size = (size_t)wk_imax((int64_t)count, wk_imin(WINDOW_BYTES, (int64_t)left));
        u->window.size = 0;
        u->window_start = at;
        char *room = wk_buffer_extend(u->c, &u->window, size);
        if (!room || !wk_input_read(u->c, reader->input, at, room, size)) return NULL;
    }
    reader->position += count;
    return (const unsigned char *)u->window.data + (at - u->window_start);
}

static uint64_t take_number(wk_unpickler *u, size_t size) {
    const unsigned char *bytes = take(u, size);
    return bytes ? wk_little_endian(bytes, size) : 0;
}

/** Keeps the start of a line that is too long, which is then no known name. */
static void take_line(wk_unpickler *u, char line[MAX_NAME_BYTES + 1]) {
    size_t length = 0;
    for (const unsigned char *byte; (byte = take(u, 1)) && *byte != '\n';)
        if (length < MAX_NAME_BYTES) line[length++] = (char)(*byte ? *byte : '?');
    line[length] = '\0';
}

// Nodes

wk_state *wk_pickle_new(wk_unpickler *u, wk_state_type type) {
    if (++u->value_count > WK_PICKLE_VALUE_LIMIT)
        return refuse_excess(u, WK_PICKLE_VALUE_LIMIT, "values");
    wk_state *state = wk_arena_allocate(u->c, u->reader->arena, 1, sizeof(wk_pickle_node));
    if (state) state->type = type;
    return state;
}

wk_state *wk_pickle_value(wk_unpickler *u, wk_arg value) {
    wk_state *state = wk_pickle_new(u, WK_STATE_VALUE);
    if (state) state->value = value;
    return state;
}

wk_state *wk_pickle_bytes(wk_unpickler *u, wk_state_type type, const void *bytes, size_t count) {
    char *copy = wk_arena_allocate(u->c, u->reader->arena, count + 1, 1);
    wk_state *state = wk_pickle_new(u, type);
    if (!copy || !state) return NULL;
    state->bytes = count ? memcpy(copy, bytes, count) : copy;
    state->count = count;
    return state;
}

wk_state *wk_pickle_extend(wk_unpickler *u, wk_state *container, const wk_state *const *items,
                           size_t count) {
    if (!container || !wk_ready(u->c)) return NULL;
    if (!count) return container;
    wk_pickle_node *node = wk_node_of(container);
    if (count > node->capacity - container->count) {
        node->capacity = 2 * container->count + count;
        void *grown = wk_arena_allocate(u->c, u->reader->arena, node->capacity, sizeof *items);
        if (!grown) return NULL;
        if (container->count) memcpy(grown, container->items, container->count * sizeof *items);
        container->items = grown;
    }
    memcpy((void *)(container->items + container->count), items, count * sizeof *items);
    container->count += count;
    return container;
}

static wk_state *take_bytes(wk_unpickler *u, wk_state_type type, size_t length_size) {
    const uint64_t count = take_number(u, length_size);
    const unsigned char *bytes = take(u, count);
    return bytes ? wk_pickle_bytes(u, type, bytes, count) : NULL;
}

/** Python 2's str held both text and bytes. */
static wk_state *take_old_string(wk_unpickler *u, size_t length_size) {
    wk_state *state = take_bytes(u, WK_STATE_BYTES, length_size);
    if (state && strlen(state->bytes) == state->count && wk_is_utf8(state->bytes))
        state->type = WK_STATE_TEXT;
    return state;
}

static wk_state *new_int(wk_unpickler *u, int64_t value) {
    return wk_pickle_value(u, wk_arg_int(0, value));
}

static wk_state *take_long(wk_unpickler *u, size_t length_size) {
    const uint64_t count = take_number(u, length_size);
    if (count > MAX_INTEGER_BYTES)
        return refuse_excess(u, MAX_INTEGER_BYTES, "bytes in an integer");
    const unsigned char *bytes = take(u, count);
    if (!bytes) return NULL;
    if (count > sizeof(int64_t)) return wk_pickle_bytes(u, WK_STATE_LONG, bytes, count);
    uint64_t value = wk_little_endian(bytes, count);
    if (count && count < sizeof value && bytes[count - 1] & 0x80) value |= UINT64_MAX << 8 * count;
    return new_int(u, (int64_t)value);
}

static wk_state *take_float(wk_unpickler *u) {
    const uint64_t bits = __builtin_bswap64(take_number(u, sizeof bits));
    return wk_pickle_value(u, wk_arg_of(0, WK_KIND_FLOAT, (int64_t)bits));
}

// The stack

static size_t depth(const wk_unpickler *u) { return u->stack.size / sizeof(wk_state *); }
static wk_state **bottom(const wk_unpickler *u) { return (wk_state **)u->stack.data; }

/** The depth at the newest mark, below which only an opcode that removes the mark may reach. */
static size_t floor_of(const wk_unpickler *u) {
    return u->marks.size ? ((size_t *)(u->marks.data + u->marks.size))[-1] : 0;
}

static void push(wk_unpickler *u, const wk_state *state) {
    if (depth(u) >= WK_PICKLE_VALUE_LIMIT) refuse_excess(u, WK_PICKLE_VALUE_LIMIT, "values");
    wk_buffer_add(u->c, &u->stack, &state, sizeof state);
}

/** Removes values, which stay valid until the next push. */
static const wk_state *const *pop(wk_unpickler *u, size_t count) {
    static const wk_state *const NOTHING[1];
    if (count > depth(u) - floor_of(u)) return wk_pickle_damaged(u, "a value is missing");
    if (!wk_ready(u->c)) return NULL;
    u->stack.size -= count * sizeof(wk_state *);
    return count ? (const wk_state *const *)bottom(u) + depth(u) : NOTHING;
}

static wk_state *top(wk_unpickler *u) {
    if (depth(u) == floor_of(u)) return wk_pickle_damaged(u, "a value is missing");
    return wk_ready(u->c) ? bottom(u)[depth(u) - 1] : NULL;
}

static void add_mark(wk_unpickler *u) {
    const size_t mark = depth(u);
    if (u->marks.size / sizeof mark >= WK_PICKLE_VALUE_LIMIT)
        refuse_excess(u, WK_PICKLE_VALUE_LIMIT, "values");
    wk_buffer_add(u->c, &u->marks, &mark, sizeof mark);
}

/** Returns the count of the values above the mark. */
static size_t remove_mark(wk_unpickler *u) {
    const size_t count = depth(u) - floor_of(u);
    if (u->marks.size)
        u->marks.size -= sizeof(size_t);
    else
        wk_pickle_damaged(u, "a mark is missing");
    return count;
}

static wk_state *gather(wk_unpickler *u, wk_state_type type, size_t count) {
    const wk_state *const *items = pop(u, count);
    return items ? wk_pickle_extend(u, wk_pickle_new(u, type), items, count) : NULL;
}

/** Moves values into the container below them. WK_STATE_DICT stands for any mapping. */
static void add_items(wk_unpickler *u, wk_state_type type, size_t count) {
    const wk_state *const *items = pop(u, count);
    wk_state *container = top(u);
    if (!items || !container) return;
    if (type == WK_STATE_DICT ? !wk_is_mapping(container) || count % 2 : container->type != type)
        wk_pickle_damaged(u, "items are added to a value that cannot hold them");
    wk_pickle_extend(u, container, items, count);
}

// The memo

static size_t memo_count(const wk_unpickler *u) { return u->memo.size / sizeof(wk_state *); }

static void remember(wk_unpickler *u, uint64_t index) {
    // Python numbers them in order, so the memo need never be longer than the pickle.
    if (index > u->reader->position - u->start) wk_pickle_damaged(u, "its memo has a gap");
    if (index >= WK_PICKLE_VALUE_LIMIT) refuse_excess(u, WK_PICKLE_VALUE_LIMIT, "values");
    while (memo_count(u) <= index && wk_ready(u->c))
        wk_buffer_add(u->c, &u->memo, &(wk_state *){NULL}, sizeof(wk_state *));
    wk_state *state = top(u);
    if (state) ((wk_state **)u->memo.data)[index] = state;
}

static wk_state *recall(wk_unpickler *u, uint64_t index) {
    wk_state *state = index < memo_count(u) ? ((wk_state **)u->memo.data)[index] : NULL;
    return state ? state : wk_pickle_damaged(u, "a value is used before it is made");
}

// Opcodes

static wk_state *take_global(wk_unpickler *u) {
    char module[MAX_NAME_BYTES + 1], name[MAX_NAME_BYTES + 1];
    take_line(u, module);
    take_line(u, name);
    return wk_pickle_global(u, module, name);
}

static wk_state *pop_global(wk_unpickler *u) {
    const wk_state *const *parts = pop(u, 2);
    if (!parts) return NULL;
    if (parts[0]->type != WK_STATE_TEXT || parts[1]->type != WK_STATE_TEXT)
        return wk_pickle_damaged(u, "a name is not text");
    return wk_pickle_global(u, parts[0]->bytes, parts[1]->bytes);
}

/** The value that an opcode pushes. */
static wk_state *make_value(wk_unpickler *u, int opcode) {
    const wk_state *const *popped;
    switch (opcode) {
    case OP_NONE: return wk_pickle_new(u, WK_STATE_VALUE);
    case OP_NEWTRUE:
    case OP_NEWFALSE: return wk_pickle_value(u, wk_arg_bool(0, opcode == OP_NEWTRUE));
    case OP_BININT: return new_int(u, (int32_t)take_number(u, 4));
    case OP_BININT1: return new_int(u, (int64_t)take_number(u, 1));
    case OP_BININT2: return new_int(u, (int64_t)take_number(u, 2));
    case OP_LONG1: return take_long(u, 1);
    case OP_LONG4: return take_long(u, 4);
    case OP_BINFLOAT: return take_float(u);
    case OP_SHORT_BINSTRING: return take_old_string(u, 1);
    case OP_BINSTRING: return take_old_string(u, 4);
    case OP_SHORT_BINUNICODE: return take_bytes(u, WK_STATE_TEXT, 1);
    case OP_BINUNICODE: return take_bytes(u, WK_STATE_TEXT, 4);
    case OP_BINUNICODE8: return take_bytes(u, WK_STATE_TEXT, 8);
    case OP_SHORT_BINBYTES: return take_bytes(u, WK_STATE_BYTES, 1);
    case OP_BINBYTES: return take_bytes(u, WK_STATE_BYTES, 4);
    case OP_BINBYTES8: return take_bytes(u, WK_STATE_BYTES, 8);
    case OP_BYTEARRAY8: return take_bytes(u, WK_STATE_BYTEARRAY, 8);
    case OP_EMPTY_LIST: return wk_pickle_new(u, WK_STATE_LIST);
    case OP_EMPTY_DICT: return wk_pickle_new(u, WK_STATE_DICT);
    case OP_EMPTY_SET: return wk_pickle_new(u, WK_STATE_SET);
    case OP_EMPTY_TUPLE: return wk_pickle_new(u, WK_STATE_TUPLE);
    case OP_TUPLE1:
    case OP_TUPLE2:
    case OP_TUPLE3: return gather(u, WK_STATE_TUPLE, (size_t)(opcode - OP_TUPLE1) + 1);
    case OP_TUPLE: return gather(u, WK_STATE_TUPLE, remove_mark(u));
    case OP_FROZENSET: return gather(u, WK_STATE_FROZENSET, remove_mark(u));
    case OP_BINGET: return recall(u, take_number(u, 1));
    case OP_LONG_BINGET: return recall(u, take_number(u, 4));
    case OP_GLOBAL: return take_global(u);
    case OP_STACK_GLOBAL: return pop_global(u);
    case OP_BINPERSID: return (popped = pop(u, 1)) ? wk_pickle_storage(u, popped[0]) : NULL;
    case OP_NEWOBJ:
    case OP_REDUCE: return (popped = pop(u, 2)) ? wk_pickle_call(u, popped[0], popped[1]) : NULL;
    default:
        wk_refuse(u->c, u->reader->input,
                  "its pickle is damaged, or older than protocol 2: byte %" PRIu64
                  " is the opcode 0x%02x",
                  u->reader->position - u->start - 1, opcode);
        return NULL;
    }
}

static void build(wk_unpickler *u) {
    const wk_state *const *state = pop(u, 1);
    wk_state *object = top(u);
    if (state && object) wk_pickle_build(u, object, *state);
}

static void step(wk_unpickler *u, int opcode) {
    switch (opcode) {
    case OP_PROTO: take(u, 1); break;
    case OP_FRAME: take(u, 8); break;
    case OP_MARK: add_mark(u); break;
    case OP_POP: pop(u, 1); break;
    case OP_POP_MARK: pop(u, remove_mark(u)); break;
    case OP_BINPUT: remember(u, take_number(u, 1)); break;
    case OP_LONG_BINPUT: remember(u, take_number(u, 4)); break;
    case OP_MEMOIZE: remember(u, memo_count(u)); break;
    case OP_APPEND: add_items(u, WK_STATE_LIST, 1); break;
    case OP_APPENDS: add_items(u, WK_STATE_LIST, remove_mark(u)); break;
    case OP_SETITEM: add_items(u, WK_STATE_DICT, 2); break;
    case OP_SETITEMS: add_items(u, WK_STATE_DICT, remove_mark(u)); break;
    case OP_ADDITEMS: add_items(u, WK_STATE_SET, remove_mark(u)); break;
    case OP_BUILD: build(u); break;
    default: push(u, make_value(u, opcode));
    }
}

// The result

static bool check_node(wk_unpickler *u, wk_pickle_node *node, int level);

static bool check_child(wk_unpickler *u, wk_pickle_node *node, const wk_state *item, bool is_key,
                        int level) {
    wk_pickle_node *child = wk_node_of(item);
    if (!check_node(u, child, level + 1)) return false;
    if (is_key && !child->is_hashable) return wk_pickle_damaged(u, "a key is a mutable value");
    node->is_hashable &= child->is_hashable;
    node->has_tensors |= child->has_tensors;
    if (child->height >= node->height) node->height = (uint8_t)(child->height + 1);
    node->expanded_count += child->expanded_count;
    return node->expanded_count <= WK_PICKLE_EXPANDED_LIMIT ||
           refuse_excess(u, WK_PICKLE_EXPANDED_LIMIT, "values, counting shared ones at each use");
}

/** Visits each node once, however many refer to it. */
static bool check_node(wk_unpickler *u, wk_pickle_node *node, int level) {
    const wk_state *state = &node->state;
    const wk_state_type type = state->type;
    if (node->is_open)
        return wk_refuse(u->c, u->reader->input, "it has a cycle: a container that holds itself");
    if (level + node->height > WK_PICKLE_DEPTH_LIMIT)
        return refuse_excess(u, WK_PICKLE_DEPTH_LIMIT, "levels of nesting");
    if (node->expanded_count) return true;
    if (type < 0) {
        wk_pickle_refuse_step(u, state);
        return false;
    }

    node->expanded_count = 1 + (uint32_t)(state->count / BYTES_PER_VALUE);
    node->has_tensors = type == WK_STATE_TENSOR;
    const bool is_set = type == WK_STATE_SET || type == WK_STATE_FROZENSET;
    node->is_hashable = type != WK_STATE_BYTEARRAY && type != WK_STATE_LIST &&
                        type != WK_STATE_SET && !wk_is_mapping(state);
    node->is_open = true;
    for (size_t i = 0; wk_is_container(state) && i < state->count; i++)
        if (!check_child(u, node, state->items[i], is_set || (wk_is_mapping(state) && i % 2 == 0),
                         level))
            return false;
    if (state->attributes && !check_child(u, node, state->attributes, false, level)) return false;
    node->is_open = false;
    return true;
}

const wk_state *wk_unpickle(wk_ctx *c, wk_pickle_reader *reader) {
    wk_unpickler u = {c, reader, .start = reader->position};
    for (const unsigned char *opcode; (opcode = take(&u, 1)) && *opcode != OP_STOP;)
        step(&u, *opcode);
    const wk_state *root = top(&u);
    if (root) check_node(&u, wk_node_of(root), 0);
    wk_buffer_free(c->allocator, &u.window);
    wk_buffer_free(c->allocator, &u.stack);
    wk_buffer_free(c->allocator, &u.memo);
    wk_buffer_free(c->allocator, &u.marks);
    return wk_ready(c) ? root : NULL;
}
