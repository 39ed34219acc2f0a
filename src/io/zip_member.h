/** Reading a part of a file that may be compressed and may have a checksum: a zip archive's member.
 *  A build without zlib reads no deflated member. */
#pragma once

#include "io/input.h"

/** All zeros describes a file that is no archive, so that one reader serves .npy and .npz. */
typedef struct {
    uint64_t start, compressed_size; // in the file
    uint64_t size;                   // once decompressed
    uint32_t checksum;
    bool has_checksum, is_deflated;
} wk_zip_member;

/** Reads `size` bytes of the contents from `offset` on. The range must lie within the member. */
bool wk_zip_member_read(wk_ctx *c, const wk_input_file *input, const wk_zip_member *member,
                        uint64_t offset, void *target, size_t size);

/** The same, but it goes through all the contents, and fails unless their checksum is right. */
bool wk_zip_member_read_checked(wk_ctx *c, const wk_input_file *input, const wk_zip_member *member,
                                uint64_t offset, void *target, size_t size);

/** Fails unless a stored member's checksum is right. The file must be mapped. */
bool wk_zip_member_check_mapped(wk_ctx *c, const wk_input_file *input, const wk_zip_member *member);
