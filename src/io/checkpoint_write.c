/** Writing a checkpoint, with only the opcodes and names that torch.load(weights_only=True) takes.
 */
#include "base/utf8.h"
#include "io/checkpoint.h"
#include "io/pickle_machine.h"
#include "io/spans.h"
#include "tensor/shape.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    wk_ctx *c;
    const wk_contents *contents;
    wk_buffer pickle;
    wk_spans spans;
    wk_arena arena;
    wk_name_map memo; // by the nodes' addresses
} pickler;

static void add(pickler *p, int opcode, uint64_t operand, size_t size) {
    wk_buffer_add(p->c, &p->pickle, &(unsigned char){(unsigned char)opcode}, 1);
    wk_buffer_add(p->c, &p->pickle, &operand, size);
}

static void add_opcode(pickler *p, int opcode) { add(p, opcode, 0, 0); }

static void add_global(pickler *p, const char *module, const char *name) {
    char lines[80];
    snprintf(lines, sizeof lines, "%c%s\n%s\n", OP_GLOBAL, module, name);
    wk_buffer_add_text(p->c, &p->pickle, lines);
}

static void begin_call(pickler *p, const char *module, const char *name) {
    add_global(p, module, name);
    add_opcode(p, OP_MARK);
}

static void end_call(pickler *p) {
    add_opcode(p, OP_TUPLE);
    add_opcode(p, OP_REDUCE);
}

static void add_long(pickler *p, const void *bytes, size_t count) {
    if (count > UINT8_MAX)
        wk_refuse_to_save(p->c, p->contents, WK_EVALUE, "an integer has over %d bytes", UINT8_MAX);
    add(p, OP_LONG1, count, 1);
    wk_buffer_add(p->c, &p->pickle, bytes, count);
}

static void add_int(pickler *p, int64_t value) {
    if (value >= 0 && value <= UINT8_MAX)
        add(p, OP_BININT1, (uint64_t)value, 1);
    else if (value == (int32_t)value)
        add(p, OP_BININT, (uint64_t)value, 4);
    else
        add_long(p, &value, sizeof value);
}

static void add_ints(pickler *p, const int64_t *values, int count) {
    add_opcode(p, OP_MARK);
    for (int i = 0; i < count; i++) add_int(p, values[i]);
    add_opcode(p, OP_TUPLE);
}

static void add_float(pickler *p, double value) {
    add(p, OP_BINFLOAT, __builtin_bswap64(wk_arg_float(0, value).as.natural), 8);
}

static void add_counted_text(pickler *p, const char *text, size_t count) {
    add(p, OP_BINUNICODE, count, 4);
    wk_buffer_add(p->c, &p->pickle, text, count);
}

static void add_text(pickler *p, const char *text) { add_counted_text(p, text, strlen(text)); }

static void add_bytes(pickler *p, const wk_state *state) {
    const unsigned char *bytes = (const unsigned char *)state->bytes;
    size_t length = state->count;
    for (size_t i = 0; i < state->count; i++) length += bytes[i] >> 7;
    begin_call(p, "_codecs", "encode");
    add(p, OP_BINUNICODE, length, 4);
    char *text = length ? wk_buffer_extend(p->c, &p->pickle, length) : NULL;
    for (size_t i = 0; text && i < state->count; i++) text += wk_utf8_encode(bytes[i], text);
    add_text(p, "latin1");
    end_call(p);
}

static void add_value(pickler *p, wk_arg value) {
    if (value.kind == WK_KIND_NONE) {
        add_opcode(p, OP_NONE);
    } else if (value.kind == WK_KIND_BOOL) {
        add_opcode(p, value.as.integer ? OP_NEWTRUE : OP_NEWFALSE);
    } else if (value.kind == WK_KIND_INT) {
        add_int(p, value.as.integer);
    } else if (value.kind == WK_KIND_UINT) {
        add_long(p, (uint64_t[]){value.as.natural, 0}, sizeof(uint64_t) + 1);
    } else if (value.kind == WK_KIND_FLOAT) {
        add_float(p, value.as.real);
    } else if (value.kind == WK_KIND_COMPLEX) {
        begin_call(p, "__builtin__", "complex");
        for (int i = 0; i < 2; i++) add_float(p, value.as.parts[i]);
        end_call(p);
    } else if (value.kind == WK_KIND_DTYPE && wk_is_dtype(value.as.integer)) {
        add_global(p, "torch", wk_dtype_name((wk_dtype)value.as.integer));
    } else {
        wk_refuse_to_save(p->c, p->contents, WK_ETYPE, "a value is not None, a number or a dtype");
    }
}

static void add_storage(pickler *p, wk_dtype dtype, int64_t number, int64_t count) {
    char name[24];
    snprintf(name, sizeof name, "%" PRId64, number);
    const char *class = wk_storage_class_name(dtype);
    add_opcode(p, OP_MARK);
    add_text(p, "storage");
    add_global(p, class ? "torch" : "torch.storage", class ? class : "UntypedStorage");
    add_text(p, name);
    add_text(p, "cpu");
    add_int(p, class ? count : count * wk_item_size(dtype));
    add_opcode(p, OP_TUPLE);
    add_opcode(p, OP_BINPERSID);
}

static void add_tensor(pickler *p, const wk_state *state) {
    const wk_tensor *tensor = state->value.kind == WK_KIND_TENSOR ? state->value.as.tensor : NULL;
    if (!tensor) wk_refuse_to_save(p->c, p->contents, WK_ETYPE, "a tensor is NULL");
    const int64_t number = tensor ? wk_spans_add(p->c, &p->spans, tensor) : -1;
    if (number < 0) return;
    const wk_saved_span *span = wk_span_at(&p->spans, (size_t)number);
    const wk_shape shape = wk_shape_of(tensor);
    const int64_t count = wk_tensor_numel(tensor);
    wk_tensor packed = {0};
    wk_tensor_set_shape(&packed, &shape, NULL);

    const bool has_class = wk_storage_class_name(tensor->dtype) != NULL;
    begin_call(p, "torch._utils", has_class ? "_rebuild_tensor_v2" : "_rebuild_tensor_v3");
    add_storage(p, tensor->dtype, number, span->is_packed ? count : span->end - span->start);
    add_int(p, count ? tensor->offset - span->start : 0);
    add_ints(p, tensor->sizes, tensor->ndim);
    add_ints(p, span->is_packed ? packed.strides : tensor->strides, tensor->ndim);
    add_opcode(p, state->requires_grad ? OP_NEWTRUE : OP_NEWFALSE);
    begin_call(p, "collections", "OrderedDict"); // of hooks
    end_call(p);
    if (!has_class) add_global(p, "torch", wk_dtype_name(tensor->dtype));
    end_call(p);
}

static void add_state(pickler *p, const wk_state *state, int level);

/** `opcode` gathers the items, or adds them to the container that is on the stack. */
static void add_items(pickler *p, const wk_state *state, int opcode, int level) {
    if (state->count && !state->items)
        wk_refuse_to_save(p->c, p->contents, WK_ETYPE, "a container's items are NULL");
    add_opcode(p, OP_MARK);
    for (size_t i = 0; state->items && i < state->count && wk_ready(p->c); i++)
        add_state(p, state->items[i], level + 1);
    add_opcode(p, opcode);
}

static void add_container(pickler *p, const wk_state *state, int level) {
    static const char *const CLASSES[][2] = {
        [WK_STATE_SIZE] = {"torch", "Size"},
        [WK_STATE_SET] = {"__builtin__", "set"},
        [WK_STATE_ORDERED_DICT] = {"collections", "OrderedDict"},
        [WK_STATE_COUNTER] = {"collections", "Counter"}};
    const char *const *class = CLASSES[state->type];
    if (class[0]) begin_call(p, class[0], class[1]);
    if (state->type == WK_STATE_ORDERED_DICT) {
        end_call(p);
        add_items(p, state, OP_SETITEMS, level);
        if (state->attributes) add_state(p, state->attributes, level + 1);
        if (state->attributes) add_opcode(p, OP_BUILD);
        return;
    }
    const bool is_list = state->type == WK_STATE_LIST, is_mapping = wk_is_mapping(state);
    if (is_list || is_mapping) add_opcode(p, is_list ? OP_EMPTY_LIST : OP_EMPTY_DICT);
    add_items(p, state, is_list ? OP_APPENDS : is_mapping ? OP_SETITEMS : OP_TUPLE, level);
    if (class[0]) end_call(p);
}

static void add_new_state(pickler *p, const wk_state *state, int level) {
    switch (state->type) {
    case WK_STATE_TENSOR: add_tensor(p, state); break;
    case WK_STATE_TEXT: add_counted_text(p, state->bytes, state->count); break;
    case WK_STATE_LONG: add_long(p, state->bytes, state->count); break;
    case WK_STATE_BYTES: add_bytes(p, state); break;
    case WK_STATE_BYTEARRAY:
        begin_call(p, "__builtin__", "bytearray");
        add_bytes(p, state);
        end_call(p);
        break;
    case WK_STATE_DEVICE:
        begin_call(p, "torch", "device");
        add_counted_text(p, state->bytes, state->count);
        end_call(p);
        break;
    default: add_container(p, state, level);
    }
}

static const char *fault_of(const wk_state *state, int level) {
    if (!state || state->type < WK_STATE_VALUE || state->type > WK_STATE_COUNTER)
        return "a node is NULL or of no known type";
    if (state->type == WK_STATE_FROZENSET) return "PyTorch loads no frozenset; save a set";
    if (!wk_is_container(state) && state->count && !state->bytes) return "a node's bytes are NULL";
    return level > WK_PICKLE_DEPTH_LIMIT ? "it has a cycle, or is nested too deeply" : NULL;
}

static void add_state(pickler *p, const wk_state *state, int level) {
    const char *fault = fault_of(state, level);
    if (fault) {
        wk_refuse_to_save(p->c, p->contents, WK_EARGUMENT, "%s", fault);
        return;
    }
    if (state->type == WK_STATE_VALUE) {
        add_value(p, state->value);
        return;
    }
    const char *address = wk_arena_format(p->c, &p->arena, "%p", (const void *)state);
    const int64_t known = address ? wk_name_map_find(&p->memo, address) : 0;
    if (known >= 0) {
        add(p, OP_LONG_BINGET, (uint64_t)known, 4);
        return;
    }
    add_new_state(p, state, level);
    add(p, OP_LONG_BINPUT, p->memo.count, 4);
    wk_name_map_set(p->c, &p->arena, &p->memo, address, (int64_t)p->memo.count);
}

static void make_pickle(pickler *p, const wk_state *root) {
    p->pickle.size = 0;
    p->memo = (wk_name_map){0};
    add(p, OP_PROTO, 2, 1);
    add_state(p, root, 0);
    add_opcode(p, OP_STOP);
}

/** A lone tensor with gaps, such as a column, is saved without what lies in them. */
static void pack_lone_tensors(wk_spans *spans) {
    for (size_t i = 0; i < wk_span_count(spans); i++) {
        wk_saved_span *span = wk_span_at(spans, i);
        span->is_packed =
            span->tensor_count == 1 && span->end - span->start > wk_tensor_numel(span->tensor);
    }
}

/** It is better to fail now than when the checkpoint is needed. */
static bool check_readable(pickler *p) {
    if (!wk_ready(p->c)) return false;
    wk_input_file input = wk_input_of_memory(p->pickle.data, p->pickle.size);
    input.quoted_path = (wk_text){"it back"};
    if (!wk_unpickle(p->c, &(wk_pickle_reader){.input = &input, .arena = &p->arena}) &&
        p->c->status == WK_EFORMAT) {
        char reason[WK_MESSAGE_BYTES];
        memcpy(reason, p->c->message, sizeof reason);
        wk_clear(p->c);
        wk_refuse_to_save(p->c, p->contents, WK_EARGUMENT, "wick %s", reason);
    }
    wk_arena_free(p->c->allocator, &p->arena);
    return wk_ready(p->c);
}

wk_tensor *wk_write_checkpoint(wk_ctx *c, const wk_contents *contents, const char *path,
                               const wk_state *root) {
    pickler p = {.c = c, .contents = contents};
    make_pickle(&p, root); // only to find the spans, which each tensor's part of it depends on
    pack_lone_tensors(&p.spans);
    make_pickle(&p, root);

    wk_zip_writer zip = {.output = check_readable(&p) ? wk_output_start(c, path) : NULL,
                         .alignment = WK_CACHE_LINE};
    if (zip.output) {
        wk_zip_add_member(c, &zip, "archive/data.pkl", p.pickle.data, p.pickle.size);
        wk_zip_add_text(c, &zip, "archive/byteorder", "little");
        wk_spans_write(c, &p.spans, &zip, "archive/data/");
        wk_zip_add_text(c, &zip, "archive/version", "3\n");
        wk_zip_finish(c, &zip);
        wk_output_finish(c, zip.output);
    }
    wk_buffer_free(c->allocator, &p.pickle);
    wk_spans_free(c, &p.spans);
    wk_arena_free(c->allocator, &p.arena);
    return zip.output && wk_ready(c) ? wk_output_bytes(zip.output) : NULL;
}
