#include "io/payload.h"

#include "cpu/backend.h"
#include "tensor/shape.h"

#include <string.h>

wk_element_type wk_type_in_payload(wk_dtype dtype, bool is_big_endian) {
    if (dtype == WK_BOOL) return (wk_element_type){dtype, WK_ANY_BYTE_BOOL};
    const bool swaps = is_big_endian && wk_item_size(dtype) > 1;
    return (wk_element_type){dtype, swaps ? WK_BIG_ENDIAN : WK_AS_IN_MEMORY};
}

int64_t wk_view_end(const wk_saved_view *view) {
    const wk_shape *shape = &view->shape;
    int64_t bytes = wk_item_size(view->type.dtype); // of a dense copy, were no size 0
    for (int d = 0; d < shape->ndim; d++)
        if (shape->sizes[d] < 0 || view->strides[d] < 0 ||
            (shape->sizes[d] && __builtin_mul_overflow(bytes, shape->sizes[d], &bytes)))
            return -1;
    int64_t end = wk_extent(shape->ndim, shape->sizes, view->strides);
    if (view->offset < 0 || end < 0 || __builtin_add_overflow(end, end ? view->offset : 0, &end) ||
        __builtin_mul_overflow(end, wk_stored_size(view->type), &end))
        return -1;
    return end;
}

bool wk_check_view(wk_ctx *c, const wk_input_file *named, wk_saved_view *view, uint64_t size) {
    const int64_t end = wk_view_end(view);
    const size_t ndim = (size_t)view->shape.ndim;
    if (end < 0 || (uint64_t)end > size)
        return wk_refuse(c, named,
                         "a %s view of shape %.150s, strides %.150s and offset %" PRId64
                         " goes past its storage of %" PRIu64 " bytes",
                         wk_stored_name(view->type), wk_ints_text(view->shape.sizes, ndim).chars,
                         wk_ints_text(view->strides, ndim).chars, view->offset, size);
    if (end == 0) { // with no elements, these were not checked, and later arithmetic may overflow
        view->offset = 0;
        for (size_t d = 0; d < ndim; d++)
            if (view->strides[d] > INT32_MAX) view->strides[d] = 1;
        return true;
    }
    for (size_t d = 0; d < ndim; d++) // and neither was the stride of a size of 1
        if (view->strides[d] > INT64_MAX / WK_MAX_ITEM_SIZE) view->strides[d] = 1;

    wk_element_type *first = &view->payload->type;
    if (!first->dtype) *first = view->type;
    if (first->encoding == view->type.encoding &&
        (first->encoding == WK_AS_IN_MEMORY || first->dtype == view->type.dtype))
        return true;
    return wk_refuse(c, named, "it views one storage as both %s and %s", wk_stored_name(*first),
                     wk_stored_name(view->type));
}

static bool can_map(const wk_saved_view *view, wk_load_mode mode, uintptr_t alignment) {
    const wk_payload *payload = view->payload;
    return mode != WK_LOAD_COPY && payload->input->mapping && payload->member.size &&
           !payload->member.is_deflated && view->type.encoding == WK_AS_IN_MEMORY && !view->flips &&
           (uintptr_t)wk_input_mapped(payload->input, payload->member.start) % alignment == 0;
}

static wk_tensor *map_payload(wk_ctx *c, const wk_saved_view *view) {
    wk_payload *payload = view->payload;
    const wk_input_file named = wk_input_for_part(payload->input, payload->name);
    if (!wk_input_check_unchanged(c, payload->input)) return NULL;
    if (payload->member.has_checksum && !atomic_load(&payload->is_verified) &&
        !wk_zip_member_check_mapped(c, &named, &payload->member))
        return NULL;
    atomic_store(&payload->is_verified, true);

    wk_tensor *tensor =
        wk_tensor_borrow(c, &wk_cpu_backend, view->type.dtype,
                         wk_input_mapped(&named, payload->member.start), payload->member.size);
    if (!tensor) return NULL;
    tensor->storage->deleter = wk_release_mapping;
    tensor->storage->deleter_state = wk_retain(named.mapping);
    return tensor;
}

/** For floating-point and complex elements. */
static void flip_signs(const wk_saved_view *view, unsigned char *data, size_t size) {
    const size_t part = (size_t)wk_item_size(wk_part_dtype(view->type.dtype));
    const bool is_complex = wk_category_of(view->type.dtype) == WK_COMPLEX;
    for (size_t i = 0; i < size / part; i++)
        if (view->flips & (is_complex && i % 2 ? WK_FLIPS_IMAGINARY : WK_FLIPS_REAL))
            data[i * part + part - 1] ^= 0x80;
}

/** A tensor whose storage has `size` stored bytes from `start` on, decoded. */
static wk_tensor *copy_payload(wk_ctx *c, const wk_saved_view *view, uint64_t start,
                               uint64_t size) {
    wk_payload *payload = view->payload;
    const int64_t count = wk_divide_up((int64_t)size, wk_stored_size(view->type));
    wk_tensor *tensor = wk_tensor_new(c, &wk_cpu_backend, view->type.dtype, 1, &count, NULL);
    if (!tensor || !size) return tensor;
    unsigned char *data = (unsigned char *)tensor->storage->data;
    const size_t filled = payload->zero_bytes ? 0 : size;
    memset(data + filled, 0, (size_t)(count * wk_stored_size(view->type)) - filled);
    if (payload->zero_bytes) return tensor;

    const wk_input_file named = wk_input_for_part(payload->input, payload->name);
    if (!(atomic_load(&payload->is_verified) ? wk_zip_member_read : wk_zip_member_read_checked)(
            c, &named, &payload->member, start, data, size) ||
        !wk_input_check_unchanged(c, payload->input))
        return NULL;
    atomic_store(&payload->is_verified, true);
    wk_decode(c, view->type, data, (size_t)count);
    if (view->flips) flip_signs(view, data, tensor->storage->size);
    return tensor;
}

static wk_tensor *with_layout(wk_tensor *tensor, const wk_saved_view *view, int64_t offset) {
    if (!tensor) return NULL;
    wk_tensor_set_shape(tensor, &view->shape, view->strides);
    tensor->offset = offset;
    return tensor;
}

wk_tensor *wk_load_lone_view(wk_ctx *c, const wk_saved_view *view, wk_load_mode mode) {
    const size_t mark = c->scope_count;
    const uint64_t start = (uint64_t)(view->offset * wk_stored_size(view->type));
    const uint64_t size = (uint64_t)wk_view_end(view) - start;
    wk_tensor *tensor =
        size && can_map(view, mode, (uintptr_t)wk_item_size(wk_part_dtype(view->type.dtype)))
            ? with_layout(map_payload(c, view), view, view->offset)
            : with_layout(copy_payload(c, view, start, size), view, 0);
    if (tensor) tensor->storage->read_only = mode == WK_LOAD_READ_ONLY;
    return wk_scope_drop_but(c, mark, tensor);
}

wk_tensor *wk_loader_move(wk_ctx *c, const wk_loader *loader, wk_tensor *host) {
    const wk_backend *backend = loader->backend;
    if (!host || !backend || backend == &wk_cpu_backend) return host;
    const size_t size = host->storage->size;
    const int64_t count = wk_divide_up((int64_t)size, wk_item_size(host->dtype));
    wk_tensor *moved = wk_tensor_new(c, backend, host->dtype, 1, &count, NULL);
    if (!moved) return NULL;
    const wk_shape shape = wk_shape_of(host);
    wk_tensor_set_shape(moved, &shape, host->strides);
    moved->offset = host->offset;
    if (size)
        backend->copy_bytes(c, backend, WK_FROM_HOST, moved->storage->data, host->storage->data,
                            size);
    return wk_ready(c) ? moved : NULL;
}

/** A tensor on the whole of a view's payload. */
static wk_tensor *load_payload(wk_ctx *c, const wk_loader *loader, const wk_saved_view *view) {
    const size_t mark = c->scope_count;
    const wk_payload *payload = view->payload;
    // Later views may be of wider dtypes, and a program's weights are worth aligning for kernels.
    const uintptr_t alignment = loader->mode == WK_LOAD_WRITABLE ? WK_CACHE_LINE : sizeof(double);
    wk_tensor *tensor = can_map(view, loader->mode, alignment)
                            ? map_payload(c, view)
                            : copy_payload(c, view, 0, payload->member.size + payload->zero_bytes);
    if (tensor) tensor->storage->read_only = loader->mode == WK_LOAD_READ_ONLY;
    return wk_scope_drop_but(c, mark, wk_loader_move(c, loader, tensor));
}

wk_tensor *wk_load_view(wk_ctx *c, wk_loader *loader, const wk_saved_view *view) {
    if (wk_view_end(view) == 0)
        return wk_loader_move(c, loader, wk_load_lone_view(c, view, loader->mode));
    const char *key =
        wk_arena_format(c, &loader->arena, "%p %u", (void *)view->payload, view->flips);
    if (!key) return NULL;
    const int64_t number = wk_name_map_find(&loader->numbers, key);
    if (number >= 0) {
        wk_storage *storage = ((wk_storage **)loader->storages.data)[number];
        return with_layout(wk_tensor_on(c, storage, view->type.dtype), view, view->offset);
    }

    wk_tensor *tensor = load_payload(c, loader, view);
    if (!tensor ||
        !wk_name_map_set(c, &loader->arena, &loader->numbers, key,
                         (int64_t)loader->numbers.count) ||
        !wk_buffer_add(c, &loader->storages, &tensor->storage, sizeof(wk_storage *)))
        return NULL;
    wk_retain(tensor->storage);
    return with_layout(tensor, view, view->offset);
}

void wk_loader_free(wk_ctx *c, wk_loader *loader) {
    for (size_t i = 0; i < loader->storages.size / sizeof(wk_storage *); i++)
        wk_release(((wk_storage **)loader->storages.data)[i]);
    wk_buffer_free(c->allocator, &loader->storages);
    wk_arena_free(c->allocator, &loader->arena);
}
