#include "io/input.h"

#include "base/file_io.h"
#include "base/pool.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

// A read this long takes more time than the long-work hooks do, which release Python's GIL.
enum { LONG_WORK_BYTES = 64 << 10 };

static bool system_failure(wk_ctx *c, const wk_input_file *input, int error) {
    wk_report_system(c, error, "cannot read %s", input->quoted_path.chars);
    return false;
}

bool wk_refuse(wk_ctx *c, const wk_input_file *input, const char *reason, ...) {
    char text[WK_MESSAGE_BYTES];
    va_list values;
    va_start(values, reason);
    vsnprintf(text, sizeof text, reason, values);
    va_end(values);
    return wk_fail(c, WK_EFORMAT, "cannot read %s: %s", input->quoted_path.chars, text);
}

static void destroy_mapping(wk_object *object) {
    wk_mapping *mapping = (wk_mapping *)object;
    if (mapping->is_allocated)
        wk_free_aligned(mapping->allocator, mapping->pages, mapping->size);
    else if (mapping->pages)
        wk_unmap_file(mapping->pages, mapping->size);
    wk_free(mapping->allocator, mapping, sizeof *mapping);
}

static wk_mapping *new_mapping(wk_ctx *c, size_t size) {
    wk_mapping *mapping = wk_allocate(c, sizeof *mapping);
    if (!mapping) return NULL;
    *mapping = (wk_mapping){.allocator = c->allocator, .size = size};
    wk_object_init(&mapping->object, destroy_mapping);
    return mapping;
}

/** A file that cannot be mapped can still be read, so only a lack of memory is an error. */
static bool try_to_map(wk_ctx *c, wk_input_file *input, bool is_writable) {
    wk_mapping *mapping = new_mapping(c, input->size);
    if (!mapping) return false;
    mapping->pages = wk_map_file(input->descriptor, input->size, is_writable);
    if (mapping->pages)
        input->mapping = mapping;
    else
        wk_release(mapping);
    return true;
}

bool wk_input_open(wk_ctx *c, wk_input_file *input, const char *path) {
    *input = (wk_input_file){.quoted_path = wk_quote(path)};
    int error = wk_open_regular_file(path, &input->descriptor);
    if (error == WK_FILE_NOT_REGULAR)
        return wk_refuse(c, input, "it is a pipe or a device, not a regular file");
    if (!error && !wk_stamp_file(input->descriptor, &input->stamp)) error = errno;
    if (error) return system_failure(c, input, error);

    input->size = (uint64_t)input->stamp.size;
    return try_to_map(c, input, false);
}

void wk_input_close(wk_input_file *input) {
    if (input->mapping) wk_object_release(&input->mapping->object);
    wk_close_file(input->descriptor);
}

wk_input_file wk_input_of_memory(const void *bytes, size_t size) {
    return (wk_input_file){
        .descriptor = -1, .memory = bytes, .size = size, .quoted_path = {"the bytes given"}};
}

char *wk_input_allocate(wk_ctx *c, wk_input_file *input, size_t size) {
    *input = (wk_input_file){.descriptor = -1, .size = size, .quoted_path = input->quoted_path};
    if (!(input->mapping = new_mapping(c, size))) return NULL;
    input->mapping->is_allocated = true;
    input->memory = input->mapping->pages = wk_allocate_aligned(c, size);
    return input->mapping->pages;
}

bool wk_input_make_writable(wk_ctx *c, wk_input_file *input, bool copies) {
    wk_release(input->mapping);
    input->mapping = NULL;
    if (!copies) return try_to_map(c, input, true);

    wk_input_file source = *input;
    char *bytes = wk_input_allocate(c, input, source.size);
    if (bytes && wk_input_read(c, &source, 0, bytes, source.size))
        wk_input_check_unchanged(c, &source);
    wk_input_close(&source);
    return wk_ready(c);
}

typedef struct {
    int descriptor;
    uint64_t offset;
    char *target;
    atomic_int error;
} read_job;

static void read_range(void *context, int64_t begin, int64_t end) {
    read_job *job = context;
    const int error = wk_read_at(job->descriptor, job->offset + (uint64_t)begin,
                                 job->target + begin, (size_t)(end - begin));
    if (error) job->error = error;
}

/** A file in the system's cache is read as fast as threads can copy it. */
static int read_in_parallel(int threads, read_job job, size_t size) {
    enum { GRANULE_BYTES = 1 << 20, BYTES_PER_NANOSECOND = 10 };
    wk_parallel_for(threads, (int64_t)size, GRANULE_BYTES, (double)size / BYTES_PER_NANOSECOND,
                    read_range, &job);
    return job.error;
}

bool wk_input_read(wk_ctx *c, const wk_input_file *input, uint64_t offset, void *target,
                   size_t size) {
    if (input->descriptor < 0 && !wk_input_holds(c, input, "data", offset, size)) return false;
    offset += input->base;
    bool is_long = size >= LONG_WORK_BYTES;
    const int threads = c->threads;
    if (is_long) wk_long_work_begin(c);
    int error = 0;
    if (input->descriptor >= 0)
        error = read_in_parallel(threads, (read_job){input->descriptor, offset, target, 0}, size);
    else if (size)
        memcpy(target, input->memory + offset, size);
    if (is_long) wk_long_work_end(c);

    if (error == WK_FILE_ENDED_EARLY)
        return wk_refuse(c, input, "it was truncated after it was opened");
    return error == 0 || system_failure(c, input, error);
}

bool wk_input_has_changed(const wk_input_file *input) {
    wk_file_stamp now;
    return input->descriptor >= 0 && wk_stamp_file(input->descriptor, &now) &&
           memcmp(&now, &input->stamp, sizeof now) != 0;
}

bool wk_input_check_unchanged(wk_ctx *c, const wk_input_file *input) {
    return !wk_input_has_changed(input) ||
           wk_refuse(c, input, "it was truncated or rewritten after it was opened");
}

wk_input_file wk_input_for_part(const wk_input_file *input, const char *name) {
    wk_input_file named = *input;
    snprintf(named.quoted_path.chars, sizeof named.quoted_path.chars, "%.150s in %.200s",
             wk_quote(name).chars, input->quoted_path.chars);
    return named;
}

bool wk_check_header_size(wk_ctx *c, const wk_input_file *input, uint64_t size, uint64_t limit) {
    return size <= limit ||
           wk_refuse(c, input, "its header claims %" PRIu64 " bytes, and the limit is %" PRIu64,
                     size, limit);
}

bool wk_check_within(wk_ctx *c, const wk_input_file *input, uint64_t whole, const char *part,
                     uint64_t offset, uint64_t size) {
    uint64_t left = offset < whole ? whole - offset : 0;
    if (size <= left) return true;
    return wk_refuse(
        c, input, "it is truncated: only %" PRIu64 " of the %" PRIu64 " bytes of its %s are there",
        left, size, part);
}

char *wk_read_header(wk_ctx *c, const wk_input_file *input, wk_buffer *buffer, uint64_t offset,
                     uint64_t size, uint64_t limit) {
    if (!wk_check_header_size(c, input, size, limit)) return NULL;
    if (!wk_input_holds(c, input, "header", offset, size)) return NULL;

    char *text = wk_buffer_extend(c, buffer, size + 1);
    if (!text || !wk_input_read(c, input, offset, text, size)) return NULL;
    text[size] = '\0';
    return text;
}

void wk_release_mapping(void *mapping) { wk_release(mapping); }
