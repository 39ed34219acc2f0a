#include "io/output.h"

#include "base/file_io.h"
#include "base/temporary.h"
#include "cpu/backend.h"
#include "io/crc32.h"
#include "tensor/tensor.h"

#include <string.h>

enum { BUFFER_BYTES = 64 << 10 }; // enough to gather many small tensors into one system call

struct wk_output_file {
    wk_temporary file;
    wk_tensor *bytes; // which take the place of the file and the buffer, if there is no path
    wk_text quoted_path;
    uint64_t size; // including the bytes that are still in the buffer
    uint32_t *checksum;
    size_t buffered;
    char buffer[BUFFER_BYTES];
};

/** Reports `error`, a value of errno, unless it is 0. */
static bool succeeded(wk_ctx *c, const wk_output_file *output, int error) {
    if (error) wk_report_system(c, error, "cannot save %s", output->quoted_path.chars);
    return error == 0;
}

wk_output_file *wk_output_start(wk_ctx *c, const char *path) {
    wk_output_file *output = wk_scratch(c, sizeof *output);
    if (!output) return NULL;
    output->size = output->buffered = 0;
    output->checksum = NULL;
    output->bytes =
        path ? NULL : wk_tensor_new(c, &wk_cpu_backend, WK_UINT8, 1, &(int64_t){0}, NULL);
    if (!path) return output->bytes ? output : NULL;

    output->quoted_path = wk_quote(path);
    int error = wk_temporary_create(c, &output->file, path);
    if (error == WK_FILE_NOT_REGULAR)
        return wk_fail(c, WK_EARGUMENT,
                       "cannot save %s: it is a pipe or a device, not a regular file",
                       output->quoted_path.chars);
    return succeeded(c, output, error) ? output : NULL;
}

static int flush_buffer(wk_output_file *output) {
    size_t size = output->buffered;
    output->buffered = 0;
    return wk_write_all(output->file.descriptor, output->buffer, size);
}

uint64_t wk_output_size(const wk_output_file *output) { return output->size; }
wk_tensor *wk_output_bytes(const wk_output_file *output) { return output->bytes; }
void wk_output_checksum_into(wk_output_file *output, uint32_t *checksum) {
    output->checksum = checksum;
}

static void add_to_checksum(wk_output_file *output, const void *bytes, size_t size) {
    if (output->checksum) *output->checksum = wk_crc32(*output->checksum, bytes, size);
}

bool wk_output_overwrite(wk_ctx *c, wk_output_file *output, uint64_t offset, const void *bytes,
                         size_t size) {
    if (output->bytes) {
        memcpy(output->bytes->storage->data + offset, bytes, size);
        return true;
    }
    uint64_t buffer_start = output->size - output->buffered;
    if (offset >= buffer_start) {
        memcpy(output->buffer + (offset - buffer_start), bytes, size);
        return true;
    }
    return succeeded(c, output, wk_write_at(output->file.descriptor, offset, bytes, size));
}

static bool write_to_memory(wk_ctx *c, wk_output_file *output, const void *bytes, size_t size) {
    wk_storage *storage = output->bytes->storage;
    const size_t needed = output->size + size;
    if (needed > storage->size && !wk_storage_grow(c, storage, needed + needed / 2)) return false;
    memcpy(storage->data + output->size, bytes, size);
    add_to_checksum(output, storage->data + output->size, size);
    output->bytes->sizes[0] = (int64_t)(output->size = needed);
    return true;
}

bool wk_output_write(wk_ctx *c, wk_output_file *output, const void *bytes, size_t size) {
    if (output->bytes) return write_to_memory(c, output, bytes, size);
    output->size += size;
    if (size > sizeof output->buffer - output->buffered) {
        bool bypasses_buffer = size >= sizeof output->buffer;
        wk_long_work_begin(c);
        int error = flush_buffer(output);
        if (!error && bypasses_buffer) error = wk_write_all(output->file.descriptor, bytes, size);
        if (!error && bypasses_buffer) add_to_checksum(output, bytes, size);
        wk_long_work_end(c);
        if (error || bypasses_buffer) return succeeded(c, output, error);
    }
    memcpy(output->buffer + output->buffered, bytes, size);
    add_to_checksum(output, output->buffer + output->buffered, size);
    output->buffered += size;
    return true;
}

bool wk_output_finish(wk_ctx *c, wk_output_file *output) {
    if (output->bytes) { // a view could reach the room that is left over
        wk_storage *storage = output->bytes->storage;
        memset(storage->data + output->size, 0, storage->size - output->size);
        return wk_ready(c);
    }
    if (!wk_ready(c)) {
        wk_temporary_discard(&output->file);
        return false;
    }
    wk_long_work_begin(c);
    int error = flush_buffer(output);
    if (error)
        wk_temporary_discard(&output->file);
    else
        error = wk_temporary_commit(&output->file);
    wk_long_work_end(c);
    return succeeded(c, output, error);
}

void wk_output_discard(wk_output_file *output) {
    if (output && !output->bytes) wk_temporary_discard(&output->file);
}
