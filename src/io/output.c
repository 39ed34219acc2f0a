#include "io/output.h"

#include "io/crc32.h"
#include "io/temporary.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { LONGEST_WRITE = 1 << 30 }; // macOS refuses 2 GiB in one call

struct wk_output {
    wk_temporary file;
    wk_text quoted_path;
    uint64_t size; // with what is waiting
    uint32_t *checksum;
    size_t waiting;
    char queue[64 << 10]; // gathers small tensors into one system call
};

// The static functions that return an int give 0 or a value of errno.

static bool succeeded(wk_ctx *c, const wk_output *output, int error) {
    if (error) wk_report_system(c, error, "cannot save %s", output->quoted_path.chars);
    return error == 0;
}

wk_output *wk_output_start(wk_ctx *c, const char *path) {
    wk_output *output = wk_scratch(c, sizeof *output);
    if (!output) return NULL;
    output->quoted_path = wk_quote(path);
    output->size = output->waiting = 0;
    output->checksum = NULL;

    struct stat old;
    int error;
    if (stat(path, &old) != 0)
        error = errno == ENOENT ? wk_temporary_create(c, &output->file, path, NULL) : errno;
    else if (S_ISREG(old.st_mode))
        error = wk_temporary_create(c, &output->file, path, &old);
    else if (S_ISDIR(old.st_mode))
        error = EISDIR;
    else
        return wk_fail(c, WK_EARGUMENT,
                       "cannot save %s: it is a pipe or a device, not a regular file",
                       output->quoted_path.chars);
    return succeeded(c, output, error) ? output : NULL;
}

static int write_fully(int descriptor, const char *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        size_t wanted = size - done < LONGEST_WRITE ? size - done : LONGEST_WRITE;
        ssize_t written = write(descriptor, bytes + done, wanted);
        if (written == 0) return ENOSPC;
        if (written < 0 && errno != EINTR) return errno;
        if (written > 0) done += (size_t)written;
    }
    return 0;
}

static int empty_queue(wk_output *output) {
    size_t size = output->waiting;
    output->waiting = 0;
    return write_fully(output->file.descriptor, output->queue, size);
}

uint64_t wk_output_size(const wk_output *output) { return output->size; }
void wk_output_sum_into(wk_output *output, uint32_t *checksum) { output->checksum = checksum; }

static void add_to_checksum(wk_output *output, const void *bytes, size_t size) {
    if (output->checksum) *output->checksum = wk_crc32(*output->checksum, bytes, size);
}

bool wk_output_amend(wk_ctx *c, wk_output *output, uint64_t offset, const void *bytes,
                     size_t size) {
    uint64_t queue_start = output->size - output->waiting;
    if (offset >= queue_start) {
        memcpy(output->queue + (offset - queue_start), bytes, size);
        return true;
    }
    ssize_t written = pwrite(output->file.descriptor, bytes, size, (off_t)offset);
    return succeeded(c, output, written == (ssize_t)size ? 0 : written < 0 ? errno : ENOSPC);
}

bool wk_output_write(wk_ctx *c, wk_output *output, const void *bytes, size_t size) {
    output->size += size;
    if (size > sizeof output->queue - output->waiting) {
        bool bypasses_queue = size >= sizeof output->queue;
        wk_long_work_begin(c);
        int error = empty_queue(output);
        if (!error && bypasses_queue) error = write_fully(output->file.descriptor, bytes, size);
        if (!error && bypasses_queue) add_to_checksum(output, bytes, size);
        wk_long_work_end(c);
        if (error || bypasses_queue) return succeeded(c, output, error);
    }
    memcpy(output->queue + output->waiting, bytes, size);
    add_to_checksum(output, output->queue + output->waiting, size);
    output->waiting += size;
    return true;
}

bool wk_output_finish(wk_ctx *c, wk_output *output) {
    if (!wk_ready(c)) {
        wk_temporary_discard(&output->file);
        return false;
    }
    wk_long_work_begin(c);
    int error = empty_queue(output);
    if (error)
        wk_temporary_discard(&output->file);
    else
        error = wk_temporary_commit(&output->file);
    wk_long_work_end(c);
    return succeeded(c, output, error);
}
