#include "io/zip_member.h"

#include "io/crc32.h"

#if WK_HAS_ZLIB
#include <zlib.h>
#endif

enum {
    PIECE_BYTES = 256 << 10, // small enough to be checksummed while it is still in the L2 cache
    SKIP_BYTES = 4096,       // a buffer on the stack
};

/** A member that is being read from its start. */
typedef struct {
    wk_ctx *c;
    const wk_input_file *input;
    const wk_zip_member *member;
    uint64_t fetched; // how many bytes have been read from the file
    uint32_t checksum;
#if WK_HAS_ZLIB
    z_stream inflater;
#endif
    unsigned char *compressed;
    size_t compressed_capacity;
    unsigned char skipped[SKIP_BYTES]; // receives the bytes that the caller does not want
} cursor;

static bool fetch(cursor *at, void *target, size_t size) {
    at->fetched += size;
    return wk_input_read(at->c, at->input, at->member->start + at->fetched - size, target, size);
}

#if WK_HAS_ZLIB

static void start_inflating(cursor *at) {
    if ((at->compressed = wk_allocate(at->c, at->compressed_capacity)) &&
        inflateInit2(&at->inflater, -MAX_WBITS) != Z_OK)
        wk_report(at->c, WK_ENOMEM, "out of memory for inflating");
}

static void stop_inflating(cursor *at) {
    if (!at->compressed) return;
    inflateEnd(&at->inflater);
    wk_free(at->c->allocator, at->compressed, at->compressed_capacity);
}

static bool inflate_piece(cursor *at, unsigned char *target, size_t size) {
    z_stream *inflater = &at->inflater;
    inflater->next_out = target;
    inflater->avail_out = (uInt)size;
    while (inflater->avail_out) {
        uint64_t left = at->member->compressed_size - at->fetched;
        if (!inflater->avail_in && left) {
            inflater->next_in = at->compressed;
            inflater->avail_in =
                (uInt)(left < at->compressed_capacity ? left : at->compressed_capacity);
            if (!fetch(at, at->compressed, inflater->avail_in)) return false;
        }
        if (size == PIECE_BYTES) wk_long_work_begin(at->c);
        int status = inflate(inflater, Z_NO_FLUSH);
        if (size == PIECE_BYTES) wk_long_work_end(at->c);
        if (status == Z_MEM_ERROR) return wk_fail(at->c, WK_ENOMEM, "out of memory for inflating");
        if (status != Z_OK && (status != Z_STREAM_END || inflater->avail_out))
            return wk_refuse(at->c, at->input, "its compressed data is damaged: %s",
                             inflater->msg ? inflater->msg : "it ends early");
    }
    return true;
}

#else

static void start_inflating(cursor *at) {
    wk_refuse(at->c, at->input, "it is compressed, and this build of wick has no zlib");
}

static void stop_inflating(WK_UNUSED cursor *at) {}

static bool inflate_piece(WK_UNUSED cursor *at, WK_UNUSED void *target, WK_UNUSED size_t size) {
    return false;
}

#endif

/** Skips the next bytes if `target` is NULL. */
static bool advance(cursor *at, unsigned char *target, uint64_t size) {
    const size_t max = target ? PIECE_BYTES : sizeof at->skipped;
    for (uint64_t done = 0; done < size; done += max) {
        size_t count = size - done < max ? size - done : max;
        unsigned char *piece = target ? target + done : at->skipped;
        if (!(at->member->is_deflated ? inflate_piece(at, piece, count) : fetch(at, piece, count)))
            return false;
        at->checksum = wk_crc32(at->checksum, piece, count);
    }
    return true;
}

static bool verify_checksum(wk_ctx *c, const wk_input_file *input, const wk_zip_member *member,
                            uint32_t found) {
    return found == member->checksum ||
           (wk_input_check_unchanged(c, input) &&
            wk_refuse(c, input, "it is damaged: its checksum is wrong"));
}

static bool read_from_start(wk_ctx *c, const wk_input_file *input, const wk_zip_member *member,
                            uint64_t offset, void *target, size_t size, bool checks) {
    cursor at = {c, input, member,
                 .compressed_capacity = size < SKIP_BYTES ? SKIP_BYTES : PIECE_BYTES};
    if (member->is_deflated) start_inflating(&at);
    if (wk_ready(c) && advance(&at, NULL, offset) && advance(&at, target, size) && checks &&
        advance(&at, NULL, member->size - offset - size))
        verify_checksum(c, input, member, at.checksum);
    stop_inflating(&at);
    return wk_ready(c);
}

bool wk_zip_member_read(wk_ctx *c, const wk_input_file *input, const wk_zip_member *member,
                        uint64_t offset, void *target, size_t size) {
    if (member->is_deflated) return read_from_start(c, input, member, offset, target, size, false);
    return wk_input_read(c, input, member->start + offset, target, size);
}

static bool check_contents(wk_ctx *c, const wk_input_file *input, const wk_zip_member *member,
                           const void *contents) {
    const bool is_long = member->size >= PIECE_BYTES;
    const int threads = c->threads;
    if (is_long) wk_long_work_begin(c);
    const uint32_t found = wk_crc32_parallel(threads, contents, member->size);
    if (is_long) wk_long_work_end(c);
    return verify_checksum(c, input, member, found);
}

bool wk_zip_member_read_checked(wk_ctx *c, const wk_input_file *input, const wk_zip_member *member,
                                uint64_t offset, void *target, size_t size) {
    if (!member->has_checksum) return wk_zip_member_read(c, input, member, offset, target, size);
    if (!member->is_deflated && size == member->size)
        return wk_zip_member_read(c, input, member, 0, target, size) &&
               check_contents(c, input, member, target);
    return read_from_start(c, input, member, offset, target, size, true);
}

bool wk_zip_member_check_mapped(wk_ctx *c, const wk_input_file *input,
                                const wk_zip_member *member) {
    return check_contents(c, input, member, wk_input_mapped(input, member->start));
}
