/** Tensors as PyTorch saves them: strided views on payloads, each the bytes of a whole storage. */
#pragma once

#include "base/name_map.h"
#include "io/encoding.h"
#include "io/zip_member.h"
#include "tensor/tensor.h"

typedef struct {
    const char *name;
    const wk_input_file *input;
    wk_zip_member member;
    uint64_t zero_bytes;     // if not 0, it holds no data and reads as so many zeros
    wk_element_type type;    // of its first view
    atomic_bool is_verified; // its bytes have matched the member's checksum
} wk_payload;

/** The signs that PyTorch left to be flipped when a tensor is used. */
enum { WK_FLIPS_REAL = 1, WK_FLIPS_IMAGINARY = 2 };

typedef struct {
    wk_payload *payload;
    wk_element_type type;
    unsigned flips;
    wk_shape shape;
    int64_t offset, strides[WK_MAX_DIMS];
} wk_saved_view;

/** The type in which a dtype is stored on a machine of that byte order. */
wk_element_type wk_type_in_payload(wk_dtype dtype, bool is_big_endian);

/** The stored bytes from the start of the payload to the end of a view, or -1 if a number in the
 *  view is negative or too large. */
int64_t wk_view_end(const wk_saved_view *view);

/** Fails unless the view lies within `size` bytes, and agrees with the payload's other views on how
 *  it is decoded. Every view must pass this before it is loaded. Messages name `named`. */
bool wk_check_view(wk_ctx *c, const wk_input_file *named, wk_saved_view *view, uint64_t size);

typedef enum {
    WK_LOAD_COPY,
    WK_LOAD_READ_ONLY, // in the mapping, where it can be
    WK_LOAD_WRITABLE,  // the same, after wk_input_make_writable
} wk_load_mode;

/** Makes tensors that share storages as they did when they were saved. Set `mode` and, for a device
 *  other than the CPU, `backend`. */
typedef struct {
    wk_load_mode mode;
    const wk_backend *backend;
    wk_arena arena;
    wk_name_map numbers; // of the storages, by their payloads' addresses
    wk_buffer storages;  // of wk_storage *, retained
} wk_loader;

/** A leaf that does not require grad. */
wk_tensor *wk_load_view(wk_ctx *c, wk_loader *loader, const wk_saved_view *view);

/** A tensor like this one, which is on the CPU, with its whole storage on the loader's device. */
wk_tensor *wk_loader_move(wk_ctx *c, const wk_loader *loader, wk_tensor *host);

void wk_loader_free(wk_ctx *c, wk_loader *loader);

/** One tensor alone, of which a copy holds only the part of the payload it spans. */
wk_tensor *wk_load_lone_view(wk_ctx *c, const wk_saved_view *view, wk_load_mode mode);
