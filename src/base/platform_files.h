/** File attributes, ACLs and unnamed files, which differ between Linux and macOS.
 *  Those that fail set errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/** Makes what was written to a file descriptor survive a power cut. */
bool wk_flush_to_disk(int descriptor);

/** A file's size and the time of its last write, which together show that it was rewritten. */
typedef struct {
    int64_t size, seconds, nanoseconds;
} wk_file_stamp;

/** Safe in a signal handler. */
bool wk_stamp_file(int descriptor, wk_file_stamp *stamp);

/** Opens for writing a file in `folder` that has no name, and so ends with the process unless
 *  wk_link_unnamed gives it one. Returns -1 where the system or the file system has no such files.
 */
int wk_open_unnamed(const char *folder, mode_t mode);
bool wk_link_unnamed(int descriptor, const char *path);

/** The room that the two functions below need as `scratch`. */
enum { WK_ATTRIBUTE_SCRATCH = 128 << 10 };

/** Copies those extended attributes that it may, but not ACLs or signatures of the content. */
void wk_copy_attributes(const char *path, int descriptor, char *scratch);

typedef enum {
    WK_ACL_FAILED,
    WK_ACL_LEAVES_MODE, // the permission bits are still to be set
    WK_ACL_SETS_MODE,
} wk_acl_copy;

/** Gives an open file the ACL of the one at `path`, or none if that has none, in place of any that
 *  it inherited. If their groups differ, the ACL is narrowed so that nobody gains by that. */
wk_acl_copy wk_copy_acl(const char *path, int descriptor, bool has_same_group, char *scratch);
