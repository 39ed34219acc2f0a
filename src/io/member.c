#include "io/member.h"

#include "io/crc32.h"

#if WK_HAS_ZLIB
#include <zlib.h>
#endif

enum { PIECE_BYTES = 256 << 10, SPARE_BYTES = 4096 };

/** A member that is being read from its start. */
typedef struct {
    wk_ctx *c;
    const wk_input *input;
    const wk_member *member;
    uint64_t fetched; // of its bytes in the file
    uint32_t checksum;
#if WK_HAS_ZLIB
    z_stream inflater;
#endif
    unsigned char *packed;
    size_t packed_room;
    unsigned char spare[SPARE_BYTES]; // for what is passed over
} cursor;

static bool fetch(cursor *at, void *target, size_t size) {
    at->fetched += size;
    return wk_input_read(at->c, at->input, at->member->start + at->fetched - size, target, size);
}

#if WK_HAS_ZLIB

static void start_inflating(cursor *at) {
    if ((at->packed = wk_allocate(at->c, at->packed_room)) &&
        inflateInit2(&at->inflater, -MAX_WBITS) != Z_OK)
        wk_report(at->c, WK_ENOMEM, "out of memory for inflating");
}

static void stop_inflating(cursor *at) {
    if (!at->packed) return;
    inflateEnd(&at->inflater);
    wk_free(at->c->allocator, at->packed, at->packed_room);
}

static bool inflate_piece(cursor *at, unsigned char *target, size_t size) {
    z_stream *inflater = &at->inflater;
    inflater->next_out = target;
    inflater->avail_out = (uInt)size;
    while (inflater->avail_out) {
        uint64_t left = at->member->packed_size - at->fetched;
        if (!inflater->avail_in && left) {
            inflater->next_in = at->packed;
            inflater->avail_in = (uInt)(left < at->packed_room ? left : at->packed_room);
            if (!fetch(at, at->packed, inflater->avail_in)) return false;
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

/** Passes over the next bytes if `target` is NULL. */
static bool advance(cursor *at, unsigned char *target, uint64_t size) {
    const size_t most = target ? PIECE_BYTES : sizeof at->spare;
    for (uint64_t done = 0; done < size; done += most) {
        size_t count = size - done < most ? size - done : most;
        unsigned char *piece = target ? target + done : at->spare;
        if (!(at->member->is_deflated ? inflate_piece(at, piece, count) : fetch(at, piece, count)))
            return false;
        at->checksum = wk_crc32(at->checksum, piece, count);
    }
    return true;
}

static bool check_sum(wk_ctx *c, const wk_input *input, const wk_member *member, uint32_t found) {
    return found == member->checksum ||
           (wk_input_check_unchanged(c, input) &&
            wk_refuse(c, input, "it is damaged: its checksum is wrong"));
}

static bool read_from_start(wk_ctx *c, const wk_input *input, const wk_member *member,
                            uint64_t offset, void *target, size_t size, bool checks) {
    cursor at = {c, input, member, .packed_room = size < SPARE_BYTES ? SPARE_BYTES : PIECE_BYTES};
    if (member->is_deflated) start_inflating(&at);
    if (wk_ready(c) && advance(&at, NULL, offset) && advance(&at, target, size) && checks &&
        advance(&at, NULL, member->size - offset - size))
        check_sum(c, input, member, at.checksum);
    stop_inflating(&at);
    return wk_ready(c);
}

bool wk_member_read(wk_ctx *c, const wk_input *input, const wk_member *member, uint64_t offset,
                    void *target, size_t size) {
    if (member->is_deflated) return read_from_start(c, input, member, offset, target, size, false);
    return wk_input_read(c, input, member->start + offset, target, size);
}

bool wk_member_read_checked(wk_ctx *c, const wk_input *input, const wk_member *member,
                            uint64_t offset, void *target, size_t size) {
    if (!member->has_checksum) return wk_member_read(c, input, member, offset, target, size);
    return read_from_start(c, input, member, offset, target, size, true);
}

bool wk_member_check_mapped(wk_ctx *c, const wk_input *input, const wk_member *member) {
    bool is_long = member->size >= PIECE_BYTES;
    int threads = c->threads;
    if (is_long) wk_long_work_begin(c);
    uint32_t found =
        wk_crc32_parallel(threads, input->mapping->pages + member->start, member->size);
    if (is_long) wk_long_work_end(c);
    return check_sum(c, input, member, found);
}
