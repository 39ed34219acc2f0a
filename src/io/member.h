/** Reading a part of a file that may be compressed and may have a checksum: a zip archive's member.
 *  A build without zlib reads no deflated member. */
#pragma once

#include "io/input.h"

/** Zeros stand for a whole, plain file. */
typedef struct {
    uint64_t start, packed_size; // in the file
    uint64_t size;               // of its contents
    uint32_t checksum;
    bool has_checksum, is_deflated;
} wk_member;

/** Reads `size` bytes of the contents, which has them, from `offset` on. */
bool wk_member_read(wk_ctx *c, const wk_input *input, const wk_member *member, uint64_t offset,
                    void *target, size_t size);

/** The same, but it goes through all the contents, and fails unless their checksum is right. */
bool wk_member_read_checked(wk_ctx *c, const wk_input *input, const wk_member *member,
                            uint64_t offset, void *target, size_t size);

/** Fails unless a stored member's checksum is right. The file must be mapped. */
bool wk_member_check_mapped(wk_ctx *c, const wk_input *input, const wk_member *member);
