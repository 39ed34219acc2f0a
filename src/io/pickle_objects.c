/** The names that a checkpoint's pickle may use, and the nodes that calling each one stands for. */
#include "base/half.h"
#include "base/utf8.h"
#include "io/pickle_machine.h"

#include <stdio.h>
#include <string.h>

typedef struct global global;

/** A call. Reading an argument that is absent or of the wrong type fails, and gives an empty one.
 */
typedef struct {
    wk_unpickler *u;
    const global *function;
    const wk_state *const *args;
    size_t count;
} call_site;

struct global {
    const char *name;
    wk_state *(*make)(const call_site *call); // NULL for a name that is only an argument
    wk_state_type type;                       // of what is made, where `make` serves several
};

/** The detail of a WK_PICKLED_GLOBAL. */
typedef struct {
    global global;
    wk_dtype storage_dtype; // for a storage class
    wk_encoding float8;     // for such a dtype
} reference;

/** The detail of a WK_PICKLED_STORAGE. Before PyTorch 0.4 one could be a part of another. */
typedef struct {
    wk_payload *payload;
    wk_dtype dtype;
    int64_t offset;
} storage;

static void *detail_of(const wk_state *state) { return wk_node_of(state)->detail; }

static wk_state *new_step(wk_unpickler *u, wk_state_type type, const void *detail, size_t size) {
    wk_state *state = wk_pickle_new(u, type);
    if (state) wk_node_of(state)->detail = wk_arena_copy(u->c, u->reader->arena, detail, 1, size);
    return wk_ready(u->c) ? state : NULL;
}

/** A few bytes can repeat a call on a large argument, so the work of all calls is bounded. */
static bool may_copy(wk_unpickler *u, size_t count) {
    enum { COPIES_PER_BYTE = 8 };
    u->copied += count;
    if (u->copied > COPIES_PER_BYTE * (u->reader->position - u->start))
        wk_pickle_damaged(u, "it makes many copies of one value");
    return wk_ready(u->c);
}

// Arguments

static void *refuse_arguments(const call_site *call) {
    wk_refuse(call->u->c, call->u->reader->input, "its pickle is damaged: %s has wrong arguments",
              call->function->name);
    return NULL;
}

static const wk_state *argument(const call_site *call, size_t index, wk_state_type type) {
    static const wk_pickle_node EMPTY = {.state.bytes = ""};
    if (index < call->count && call->args[index]->type == type) return call->args[index];
    refuse_arguments(call);
    return &EMPTY.state;
}

static wk_arg value_at(const call_site *call, size_t index, wk_kind kind) {
    const wk_arg value = argument(call, index, WK_STATE_VALUE)->value;
    if (value.kind == kind) return value;
    refuse_arguments(call);
    return wk_arg_int(0, 0);
}

static int64_t int_at(const call_site *call, size_t index) {
    return value_at(call, index, WK_KIND_INT).as.integer;
}

static bool has_type_at(const call_site *call, size_t index, wk_state_type type) {
    return index < call->count && call->args[index]->type == type;
}

/** The items of an argument that is a tuple, a torch.Size or a list, as arguments themselves. */
static call_site sequence_at(const call_site *outer, size_t index) {
    const wk_state *sequence =
        has_type_at(outer, index, WK_STATE_LIST) || has_type_at(outer, index, WK_STATE_SIZE)
            ? outer->args[index]
            : argument(outer, index, WK_STATE_TUPLE);
    return (call_site){outer->u, outer->function, sequence->items,
                       may_copy(outer->u, sequence->count) ? sequence->count : 0};
}

// Python's own types

static wk_state *make_collection(const call_site *whole) {
    wk_state *made = wk_pickle_new(whole->u, whole->function->type);
    if (whole->count == 0) return made;
    const call_site items = sequence_at(whole, 0);
    for (size_t i = 0; whole->function->type == WK_STATE_SIZE && i < items.count; i++)
        int_at(&items, i);
    return wk_pickle_extend(whole->u, made, items.args, items.count);
}

static wk_state *make_mapping(const call_site *whole) {
    wk_unpickler *u = whole->u;
    wk_state *made = wk_pickle_new(u, whole->function->type);
    if (whole->count == 0) return made;
    const wk_state *source = whole->args[0];
    if (wk_is_mapping(source))
        return may_copy(u, source->count) ? wk_pickle_extend(u, made, source->items, source->count)
                                          : NULL;
    const call_site pairs = sequence_at(whole, 0); // as Python 2 pickled an OrderedDict
    for (size_t i = 0; i < pairs.count; i++) {
        const call_site pair = sequence_at(&pairs, i);
        if (pair.count != 2) return refuse_arguments(whole);
        wk_pickle_extend(u, made, pair.args, 2);
    }
    return made;
}

/** Protocol 2 has no bytes, and gives them as text with a character for each. */
static wk_state *make_bytes(const call_site *call) {
    wk_unpickler *u = call->u;
    if (call->count == 0) return wk_pickle_bytes(u, call->function->type, "", 0);
    const bool is_text = call->count > 1;
    const wk_state *source = argument(call, 0, is_text ? WK_STATE_TEXT : WK_STATE_BYTES);
    const char *encoding = is_text ? argument(call, 1, WK_STATE_TEXT)->bytes : "latin1";
    if (strcmp(encoding, "latin1") != 0 && strcmp(encoding, "latin-1") != 0)
        return refuse_arguments(call);
    wk_state *made = may_copy(u, source->count)
                         ? wk_pickle_bytes(u, call->function->type, source->bytes, source->count)
                         : NULL;
    if (!made || !is_text) return made;

    char *bytes = (char *)made->bytes;
    made->count = 0;
    for (size_t at = 0, length; at < source->count; at += length) {
        uint32_t code;
        length = wk_utf8_decode(source->bytes + at, source->count - at, &code);
        if (!length || code > UINT8_MAX) return refuse_arguments(call);
        bytes[made->count++] = (char)code;
    }
    bytes[made->count] = '\0';
    return made;
}

static wk_state *make_complex(const call_site *call) {
    return wk_pickle_value(call->u, wk_arg_complex(0, value_at(call, 0, WK_KIND_FLOAT).as.real,
                                                   value_at(call, 1, WK_KIND_FLOAT).as.real));
}

// NumPy's scalars, which metrics and learning rates often are

static wk_state *make_numpy_dtype(const call_site *call) {
    static const char CODES[WK_DTYPE_END][4] = {
        [WK_BOOL] = "b1",      [WK_UINT8] = "u1",      [WK_UINT16] = "u2",  [WK_UINT32] = "u4",
        [WK_UINT64] = "u8",    [WK_INT8] = "i1",       [WK_INT16] = "i2",   [WK_INT32] = "i4",
        [WK_INT64] = "i8",     [WK_FLOAT16] = "f2",    [WK_FLOAT32] = "f4", [WK_FLOAT64] = "f8",
        [WK_COMPLEX64] = "c8", [WK_COMPLEX128] = "c16"};
    const char *code = argument(call, 0, WK_STATE_TEXT)->bytes;
    for (wk_element_type type = {WK_BOOL, WK_AS_IN_MEMORY}; type.dtype < WK_DTYPE_END; type.dtype++)
        if (*code && strcmp(code, CODES[type.dtype]) == 0)
            return new_step(call->u, WK_PICKLED_NUMPY_DTYPE, &type, sizeof type);
    wk_refuse(call->u->c, call->u->reader->input,
              "it holds a numpy.dtype of %s, and wick reads only NumPy's numbers",
              wk_quote(code).chars);
    return NULL;
}

static wk_state *make_numpy_scalar(const call_site *call) {
    wk_unpickler *u = call->u;
    const wk_element_type *type = detail_of(argument(call, 0, WK_PICKLED_NUMPY_DTYPE));
    const wk_state *data =
        argument(call, 1, has_type_at(call, 1, WK_STATE_TEXT) ? WK_STATE_TEXT : WK_STATE_BYTES);
    if (!type || data->count != (size_t)wk_item_size(type->dtype)) return refuse_arguments(call);

    union {
        unsigned char bytes[WK_MAX_ITEM_SIZE];
        uint64_t bits;
        float floats[2];
        double doubles[2];
    } x = {0};
    memcpy(x.bytes, data->bytes, data->count);
    wk_decode(u->c, *type, &x, 1);
    switch (type->dtype) {
    case WK_BOOL: return wk_pickle_value(u, wk_arg_bool(0, x.bits));
    case WK_INT8: return wk_pickle_value(u, wk_arg_int(0, (int8_t)x.bits));
    case WK_INT16: return wk_pickle_value(u, wk_arg_int(0, (int16_t)x.bits));
    case WK_INT32: return wk_pickle_value(u, wk_arg_int(0, (int32_t)x.bits));
    case WK_INT64: return wk_pickle_value(u, wk_arg_int(0, (int64_t)x.bits));
    case WK_FLOAT16:
        return wk_pickle_value(u, wk_arg_float(0, wk_float16_to_float((uint16_t)x.bits)));
    case WK_FLOAT32: return wk_pickle_value(u, wk_arg_float(0, x.floats[0]));
    case WK_FLOAT64: return wk_pickle_value(u, wk_arg_float(0, x.doubles[0]));
    case WK_COMPLEX64: return wk_pickle_value(u, wk_arg_complex(0, x.floats[0], x.floats[1]));
    case WK_COMPLEX128: return wk_pickle_value(u, wk_arg_complex(0, x.doubles[0], x.doubles[1]));
    default:
        return x.bits > INT64_MAX ? wk_pickle_bytes(u, WK_STATE_LONG, x.bytes, sizeof x.bits + 1)
                                  : wk_pickle_value(u, wk_arg_int(0, (int64_t)x.bits));
    }
}

// PyTorch's types

static wk_state *make_device(const call_site *call) {
    char name[64];
    const char *type = argument(call, 0, WK_STATE_TEXT)->bytes;
    const int length = call->count > 1
                           ? snprintf(name, sizeof name, "%.32s:%" PRId64, type, int_at(call, 1))
                           : snprintf(name, sizeof name, "%.32s", type);
    return wk_pickle_bytes(call->u, WK_STATE_DEVICE, name, (size_t)length);
}

static wk_state *new_tensor(wk_unpickler *u, wk_saved_view *view, bool requires_grad) {
    wk_state *made = wk_pickle_new(u, WK_STATE_TENSOR);
    if (!made) return NULL;
    wk_node_of(made)->view = view;
    made->requires_grad = requires_grad && wk_category_of(view->type.dtype) >= WK_FLOATING;
    return made;
}

/** The metadata that may end a tensor's arguments has the keys "conj" and "neg". */
static void read_flips(const call_site *whole, size_t index, wk_saved_view *view) {
    if (!has_type_at(whole, index, WK_STATE_DICT)) return;
    const call_site pairs = {whole->u, whole->function, whole->args[index]->items,
                             whole->args[index]->count};
    const wk_category category = wk_category_of(view->type.dtype);
    for (size_t i = 0; i < pairs.count && may_copy(whole->u, 1); i += 2) {
        const char *key = argument(&pairs, i, WK_STATE_TEXT)->bytes;
        if (!value_at(&pairs, i + 1, WK_KIND_BOOL).as.integer) continue;
        if (strcmp(key, "conj") == 0)
            view->flips ^= category == WK_COMPLEX ? WK_FLIPS_IMAGINARY : 0;
        else if (strcmp(key, "neg") == 0 && category >= WK_FLOATING)
            view->flips ^= WK_FLIPS_REAL | WK_FLIPS_IMAGINARY;
        else
            refuse_arguments(whole);
    }
}

/** The arguments are a storage, an offset, sizes and strides, and since PyTorch 0.4 requires_grad,
 *  hooks and more, of which the metadata is at `last`. */
static wk_state *rebuild_tensor(const call_site *whole, const wk_element_type *type, size_t last) {
    wk_unpickler *u = whole->u;
    const storage *source = detail_of(argument(whole, 0, WK_PICKLED_STORAGE));
    const call_site sizes = sequence_at(whole, 2), strides = sequence_at(whole, 3);
    if (sizes.count > WK_MAX_DIMS)
        wk_refuse(u->c, u->reader->input, "it has a tensor of %zu dimensions, and the limit is %d",
                  sizes.count, WK_MAX_DIMS);
    wk_saved_view *view = wk_arena_allocate(u->c, u->reader->arena, 1, sizeof *view);
    if (!source || !view) return NULL;

    view->payload = source->payload;
    view->type = type ? *type : wk_type_in_payload(source->dtype, u->reader->is_big_endian);
    view->shape.ndim = (int)sizes.count;
    for (size_t d = 0; d < sizes.count; d++) {
        view->shape.sizes[d] = int_at(&sizes, d);
        view->strides[d] = int_at(&strides, d);
    }
    if (strides.count != sizes.count ||
        __builtin_add_overflow(int_at(whole, 1), source->offset, &view->offset))
        return refuse_arguments(whole);
    read_flips(whole, last, view);
    wk_check_view(u->c, u->reader->input, view, view->payload->member.size);
    return new_tensor(u, view, whole->count > 4 && value_at(whole, 4, WK_KIND_BOOL).as.integer);
}

static wk_state *make_tensor(const call_site *call) { return rebuild_tensor(call, NULL, 6); }

static wk_state *make_tensor_of_dtype(const call_site *call) {
    wk_element_type type = {WK_BFLOAT16, WK_AS_IN_MEMORY};
    if (has_type_at(call, 6, WK_PICKLED_GLOBAL)) {
        type.encoding = ((const reference *)detail_of(call->args[6]))->float8;
        if (!type.encoding) return refuse_arguments(call);
    } else {
        type = wk_type_in_payload((wk_dtype)value_at(call, 6, WK_KIND_DTYPE).as.integer,
                                  call->u->reader->is_big_endian);
    }
    return rebuild_tensor(call, &type, 7);
}

/** Hooks, and any attributes that the parameter was given, are dropped. */
static wk_state *make_parameter(const call_site *call) {
    return new_tensor(call->u, wk_node_of(argument(call, 0, WK_STATE_TENSOR))->view,
                      call->count < 2 || value_at(call, 1, WK_KIND_BOOL).as.integer);
}

/** A tensor with attributes, which are dropped. Its class cannot be a subclass, since no subclass's
 *  name is known. */
static wk_state *make_tensor_with_state(const call_site *call) {
    const wk_state *function = argument(call, 0, WK_PICKLED_GLOBAL);
    const global *inner = detail_of(function);
    if (!inner || (inner->make != make_tensor && inner->make != make_tensor_of_dtype))
        return refuse_arguments(call);
    return wk_pickle_call(call->u, function, argument(call, 2, WK_STATE_TUPLE));
}

// Names

static const global GLOBALS[] = {
    {"torch._utils._rebuild_tensor_v2", make_tensor, 0},
    {"collections.OrderedDict", make_mapping, WK_STATE_ORDERED_DICT},
    {"torch._utils._rebuild_tensor", make_tensor, 0},
    {"torch._utils._rebuild_tensor_v3", make_tensor_of_dtype, 0},
    {"torch._utils._rebuild_parameter", make_parameter, 0},
    {"torch._utils._rebuild_parameter_with_state", make_parameter, 0},
    {"torch.nn.parameter.Parameter", make_parameter, 0},
    {"torch._tensor._rebuild_from_type_v2", make_tensor_with_state, 0},
    {"torch.Tensor", NULL, 0},
    {"torch.Size", make_collection, WK_STATE_SIZE},
    {"torch.device", make_device, 0},
    {"collections.Counter", make_mapping, WK_STATE_COUNTER},
    {"builtins.set", make_collection, WK_STATE_SET},
    {"builtins.frozenset", make_collection, WK_STATE_FROZENSET},
    {"builtins.complex", make_complex, 0},
    {"builtins.bytes", make_bytes, WK_STATE_BYTES},
    {"builtins.bytearray", make_bytes, WK_STATE_BYTEARRAY},
    {"_codecs.encode", make_bytes, WK_STATE_BYTES},
    {"numpy.dtype", make_numpy_dtype, 0},
    {"numpy.core.multiarray.scalar", make_numpy_scalar, 0},
    {"numpy._core.multiarray.scalar", make_numpy_scalar, 0},
};

const char *wk_storage_class_name(wk_dtype dtype) {
    static const char *const NAMES[WK_DTYPE_END] = {[WK_BOOL] = "BoolStorage",
                                                    [WK_UINT8] = "ByteStorage",
                                                    [WK_INT8] = "CharStorage",
                                                    [WK_INT16] = "ShortStorage",
                                                    [WK_INT32] = "IntStorage",
                                                    [WK_INT64] = "LongStorage",
                                                    [WK_FLOAT16] = "HalfStorage",
                                                    [WK_BFLOAT16] = "BFloat16Storage",
                                                    [WK_FLOAT32] = "FloatStorage",
                                                    [WK_FLOAT64] = "DoubleStorage",
                                                    [WK_COMPLEX64] = "ComplexFloatStorage",
                                                    [WK_COMPLEX128] = "ComplexDoubleStorage"};
    return NAMES[dtype];
}

static wk_dtype storage_dtype(const char *module, const char *name) {
    if (strcmp(module, "torch") != 0 && strcmp(module, "torch.cuda") != 0 &&
        strcmp(module, "torch.storage") != 0)
        return WK_NO_DTYPE;
    for (wk_dtype dtype = WK_BOOL; dtype < WK_DTYPE_END; dtype++)
        if (wk_storage_class_name(dtype) && strcmp(name, wk_storage_class_name(dtype)) == 0)
            return dtype;
    return strcmp(name, "UntypedStorage") == 0 ? WK_UINT8 : WK_NO_DTYPE;
}

static wk_encoding float8_named(const char *name) {
    for (wk_encoding encoding = WK_FLOAT8_E4M3FN; encoding <= WK_FLOAT8_E8M0FNU; encoding++)
        if (strcmp(name, wk_stored_name((wk_element_type){WK_BFLOAT16, encoding})) == 0)
            return encoding;
    return WK_AS_IN_MEMORY;
}

static void refuse_name(wk_unpickler *u, const char *name) {
    static const char *const ADVICE[][2] = {
        {"_rebuild_sparse_tensor", "save sparse tensors after .to_dense()"},
        {"_rebuild_qtensor", "save quantised tensors after .dequantize()"},
        {"_rebuild_meta_tensor", "a tensor on the meta device has no values"},
        {"numpy.", "save arrays as tensors, with torch.from_numpy"}};
    const char *advice = "in PyTorch, save a model's state_dict(), and other objects as dicts";
    for (size_t i = 0; i < WK_COUNT_OF(ADVICE); i++)
        if (strstr(name, ADVICE[i][0])) advice = ADVICE[i][1];
    wk_refuse(u->c, u->reader->input,
              "its pickle needs %s, and wick reads only tensors, containers and plain values; %s",
              wk_quote(name).chars, advice);
}

wk_state *wk_pickle_global(wk_unpickler *u, const char *module, const char *name) {
    if (!wk_ready(u->c)) return NULL;
    if (strcmp(module, "__builtin__") == 0) module = "builtins";
    const bool is_torch = strcmp(module, "torch") == 0;
    if (is_torch && wk_dtype_find(name))
        return wk_pickle_value(u, wk_arg_of(0, WK_KIND_DTYPE, wk_dtype_find(name)));

    char whole[256];
    snprintf(whole, sizeof whole, "%.150s.%.100s", module, name);
    reference found = {.storage_dtype = storage_dtype(module, name),
                       .float8 = is_torch ? float8_named(name) : WK_AS_IN_MEMORY};
    if (found.storage_dtype || found.float8)
        found.global.name = wk_arena_text(u->c, u->reader->arena, whole);
    for (size_t i = 0; i < WK_COUNT_OF(GLOBALS) && !found.global.name; i++)
        if (strcmp(whole, GLOBALS[i].name) == 0) found.global = GLOBALS[i];
    if (!found.global.name) refuse_name(u, whole);
    return new_step(u, WK_PICKLED_GLOBAL, &found, sizeof found);
}

void wk_pickle_refuse_step(wk_unpickler *u, const wk_state *step) {
    if (step->type == WK_PICKLED_GLOBAL)
        refuse_name(u, ((const global *)detail_of(step))->name);
    else
        refuse_name(u, step->type == WK_PICKLED_STORAGE ? "torch.Storage" : "numpy.dtype");
}

wk_state *wk_pickle_call(wk_unpickler *u, const wk_state *function, const wk_state *args) {
    if (function->type != WK_PICKLED_GLOBAL || args->type != WK_STATE_TUPLE)
        return wk_pickle_damaged(u, "it calls a value that is no function");
    const global *known = detail_of(function);
    if (known->make) return known->make(&(call_site){u, known, args->items, args->count});
    refuse_name(u, known->name);
    return NULL;
}

void wk_pickle_build(wk_unpickler *u, wk_state *object, const wk_state *state) {
    if (object->type == WK_STATE_ORDERED_DICT && state->type == WK_STATE_DICT)
        object->attributes = state;
    else if (object->type == WK_PICKLED_NUMPY_DTYPE && state->type == WK_STATE_TUPLE &&
             state->count > 1 && state->items[1]->type == WK_STATE_TEXT)
        ((wk_element_type *)detail_of(object))->encoding =
            state->items[1]->bytes[0] == '>' ? WK_BIG_ENDIAN : WK_AS_IN_MEMORY;
    else
        wk_pickle_damaged(u, "it sets the state of a value that has none");
}

// Storages

wk_pickled_storage *wk_pickled_storage_named(const wk_pickle_reader *reader, const char *name) {
    const int64_t address = wk_name_map_find(&reader->addresses, name);
    return address == -1 ? NULL : (wk_pickled_storage *)(intptr_t)address;
}

static wk_pickled_storage *declare_storage(wk_unpickler *u, const char *name, int64_t item_size,
                                           uint64_t size) {
    wk_pickle_reader *reader = u->reader;
    wk_pickled_storage *known = wk_pickled_storage_named(reader, name);
    if (known)
        return known->payload.member.size == size ? known
                                                  : wk_pickle_damaged(u, "a storage has two sizes");
    wk_pickled_storage *added = wk_arena_allocate(u->c, reader->arena, 1, sizeof *added);
    if (!added) return NULL;
    added->payload.name = name;
    added->payload.member.size = size;
    added->item_size = item_size;
    added->next = reader->storages;
    wk_name_map_set(u->c, reader->arena, &reader->addresses, name, (int64_t)(intptr_t)added);
    return reader->storages = added;
}

/** The id is ("storage", class, name, device, count), and in the legacy format also None or a
 *  (name, offset, count) for a part of that storage. The device is ignored. */
wk_state *wk_pickle_storage(wk_unpickler *u, const wk_state *id) {
    static const global ID = {"a storage", NULL, 0};
    const call_site fields = sequence_at(&(call_site){u, &ID, &id, 1}, 0);
    const reference *class = detail_of(argument(&fields, 1, WK_PICKLED_GLOBAL));
    const wk_state *name = argument(&fields, 2, WK_STATE_TEXT);
    const int64_t count = int_at(&fields, 4);
    int64_t size;
    if (!class || !class->storage_dtype || count < 0 || !may_copy(u, name->count) ||
        strcmp(argument(&fields, 0, WK_STATE_TEXT)->bytes, "storage") != 0 ||
        __builtin_mul_overflow(count, wk_item_size(class->storage_dtype), &size))
        return refuse_arguments(&fields);

    wk_pickled_storage *declared =
        declare_storage(u, name->bytes, wk_item_size(class->storage_dtype), (uint64_t)size);
    if (!declared) return NULL;
    storage made = {&declared->payload, class->storage_dtype, 0};
    if (has_type_at(&fields, 5, WK_STATE_TUPLE)) {
        const call_site part = sequence_at(&fields, 5);
        made.offset = int_at(&part, 1);
    }
    return new_step(u, WK_PICKLED_STORAGE, &made, sizeof made);
}
