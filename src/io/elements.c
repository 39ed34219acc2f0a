#include "io/elements.h"

enum { PIECE_BYTES = 4 << 20 };

static bool write_directly(wk_ctx *c, wk_output_file *output, wk_tensor *tensor) {
    wk_storage_pin(tensor->storage);
    bool written = wk_output_write(c, output, wk_tensor_data(tensor), wk_saved_bytes(tensor));
    wk_storage_unpin(tensor->storage);
    return written;
}

static bool write_gathered(wk_ctx *c, wk_output_file *output, wk_tensor *tensor) {
    size_t size = wk_saved_bytes(tensor);
    void *gathered = wk_scratch(c, size);
    return gathered && wk_read(c, tensor, tensor->dtype, gathered, size) &&
           wk_output_write(c, output, gathered, size);
}

/** Cuts along the outermost dimension that can be cut. A piece that is still too large, being a
 *  single row, is cut again. */
static bool write_in_pieces(wk_ctx *c, wk_output_file *output, wk_tensor *tensor) {
    int dim = 0;
    while (tensor->sizes[dim] == 1) dim++;
    int64_t rows = tensor->sizes[dim], row_bytes = (int64_t)wk_saved_bytes(tensor) / rows;
    int64_t rows_per_piece = row_bytes < PIECE_BYTES ? PIECE_BYTES / row_bytes : 1;

    wk_tensor *piece = wk_tensor_alias(c, tensor);
    if (!piece) return false;
    for (int64_t row = 0; row < rows; row += piece->sizes[dim]) {
        piece->offset = tensor->offset + row * tensor->strides[dim];
        piece->sizes[dim] = rows - row < rows_per_piece ? rows - row : rows_per_piece;
        if (!wk_write_elements(c, output, piece)) return false;
    }
    return true;
}

bool wk_write_elements(wk_ctx *c, wk_output_file *output, wk_tensor *tensor) {
    wk_note_unrecorded_work(c);
    if (wk_saved_bytes(tensor) == 0) return true;
    if (wk_device_of(tensor) == WK_CPU && wk_is_contiguous(tensor, WK_CONTIGUOUS_FORMAT))
        return write_directly(c, output, tensor);

    size_t mark = c->scope_count;
    bool written = wk_saved_bytes(tensor) <= PIECE_BYTES ? write_gathered(c, output, tensor)
                                                         : write_in_pieces(c, output, tensor);
    wk_scope_drop(c, mark);
    return written;
}
