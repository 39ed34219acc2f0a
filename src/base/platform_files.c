#define _GNU_SOURCE      // O_TMPFILE
#define _DARWIN_C_SOURCE // F_FULLFSYNC, ACLs

#include "base/platform_files.h"

#include "base/compiler.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#if defined(__APPLE__)

#include <copyfile.h>
#include <sys/acl.h>

static struct timespec time_of_last_write(const struct stat *status) {
    return status->st_mtimespec;
}

bool wk_flush_to_disk(int descriptor) { // fsync on macOS stops at the drive's cache
    return fcntl(descriptor, F_FULLFSYNC) == 0 || fsync(descriptor) == 0;
}

int wk_open_unnamed(WK_UNUSED const char *folder, WK_UNUSED mode_t mode) {
    errno = ENOTSUP;
    return -1;
}

bool wk_link_unnamed(WK_UNUSED int descriptor, WK_UNUSED const char *path) {
    errno = ENOTSUP;
    return false;
}

void wk_copy_attributes(const char *path, int descriptor, WK_UNUSED char *scratch) {
    int source = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (source < 0) return;
    fcopyfile(source, descriptor, NULL, COPYFILE_XATTR);
    close(source);
}

/** These ACLs name every user and group outright, so the file's own group does not matter. */
wk_acl_copy wk_copy_acl(const char *path, int descriptor, WK_UNUSED bool has_same_group,
                        WK_UNUSED char *scratch) {
    acl_t acl = acl_get_file(path, ACL_TYPE_EXTENDED);
    if (!acl && errno != ENOENT && errno != ENOTSUP) return WK_ACL_FAILED;
    if (!acl) {
        acl_t inherited = acl_get_fd_np(descriptor, ACL_TYPE_EXTENDED);
        if (!inherited) return WK_ACL_LEAVES_MODE;
        acl_free(inherited);
        if (!(acl = acl_init(0))) return WK_ACL_FAILED;
    }
    bool is_set = acl_set_fd_np(descriptor, acl, ACL_TYPE_EXTENDED) == 0;
    acl_free(acl);
    return is_set ? WK_ACL_LEAVES_MODE : WK_ACL_FAILED;
}

#else

#include <sys/xattr.h>

// Linux's limit on a list of attributes' names, and on one value.
enum { ATTRIBUTE_BYTES = WK_ATTRIBUTE_SCRATCH / 2 };

static const char POSIX_ACL[] = "system.posix_acl_access", NFS4_ACL[] = "system.nfs4_acl";

static struct timespec time_of_last_write(const struct stat *status) { return status->st_mtim; }

bool wk_flush_to_disk(int descriptor) { return fsync(descriptor) == 0; }

typedef struct {
    char chars[32];
} descriptor_path;

static descriptor_path path_of(int descriptor) {
    descriptor_path path;
    snprintf(path.chars, sizeof path.chars, "/proc/self/fd/%d", descriptor);
    return path;
}

/** Before Linux 6.0, O_TMPFILE ignored the umask on file systems that have no ACLs. */
static bool may_have_missed_umask(int descriptor, const struct stat *status) {
    return (status->st_mode & 0666) == 0666 && fgetxattr(descriptor, POSIX_ACL, NULL, 0) < 0 &&
           errno == ENOTSUP;
}

int wk_open_unnamed(const char *folder, mode_t mode) {
    int descriptor = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    if (descriptor < 0) return -1;
    struct stat status; // by way of /proc, without which the file could not be linked
    if (stat(path_of(descriptor).chars, &status) == 0 &&
        !may_have_missed_umask(descriptor, &status))
        return descriptor;
    close(descriptor);
    return -1;
}

bool wk_link_unnamed(int descriptor, const char *path) {
    return linkat(AT_FDCWD, path_of(descriptor).chars, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

static void copy_attribute(const char *path, int descriptor, const char *name, char *value) {
    static const char *const SKIPPED[] = {"system.", "trusted.", "security.capability",
                                          "security.ima", "security.evm"};
    for (size_t i = 0; i < WK_COUNT_OF(SKIPPED); i++)
        if (strncmp(name, SKIPPED[i], strlen(SKIPPED[i])) == 0) return;
    ssize_t size = getxattr(path, name, value, ATTRIBUTE_BYTES);
    if (size >= 0) fsetxattr(descriptor, name, value, (size_t)size, 0);
}

void wk_copy_attributes(const char *path, int descriptor, char *scratch) {
    ssize_t size = listxattr(path, scratch, ATTRIBUTE_BYTES);
    for (ssize_t at = 0; at < size; at += (ssize_t)strlen(scratch + at) + 1)
        copy_attribute(path, descriptor, scratch + at, scratch + ATTRIBUTE_BYTES);
}

/** A POSIX ACL is a version number of four bytes, and then these. */
typedef struct {
    uint16_t tag, permissions;
    uint32_t id;
} acl_entry;

enum { ACL_HEADER_BYTES = 4 };
enum { TAG_OWNING_GROUP = 0x04, TAG_NAMED_GROUP = 0x08, TAG_MASK = 0x10, TAG_OTHERS = 0x20 };

/** A member of the new group was among the others or in a named group, and one of the old group
 *  is now among the others. So both entries get only what all of those had. */
static void narrow_for_another_group(acl_entry *entries, size_t count) {
    uint16_t common = 07;
    for (size_t i = 0; i < count; i++)
        if (entries[i].tag & (TAG_OWNING_GROUP | TAG_NAMED_GROUP | TAG_MASK | TAG_OTHERS))
            common &= entries[i].permissions;
    for (size_t i = 0; i < count; i++)
        if (entries[i].tag & (TAG_OWNING_GROUP | TAG_OTHERS)) entries[i].permissions = common;
}

static bool is_absent(int error) { return error == ENODATA || error == ENOTSUP; }

wk_acl_copy wk_copy_acl(const char *path, int descriptor, bool has_same_group, char *scratch) {
    const char *name = POSIX_ACL;
    ssize_t size = getxattr(path, name, scratch, ATTRIBUTE_BYTES);
    if (size < 0 && errno == ENOTSUP)
        size = getxattr(path, name = NFS4_ACL, scratch, ATTRIBUTE_BYTES);
    if (size < ACL_HEADER_BYTES) {
        bool has_none = (size >= 0 || is_absent(errno)) &&
                        (fremovexattr(descriptor, POSIX_ACL) == 0 || is_absent(errno));
        return has_none ? WK_ACL_LEAVES_MODE : WK_ACL_FAILED;
    }
    if (!has_same_group) {
        if (name != POSIX_ACL) return WK_ACL_FAILED;
        narrow_for_another_group((acl_entry *)(scratch + ACL_HEADER_BYTES),
                                 ((size_t)size - ACL_HEADER_BYTES) / sizeof(acl_entry));
    }
    return fsetxattr(descriptor, name, scratch, (size_t)size, 0) ? WK_ACL_FAILED : WK_ACL_SETS_MODE;
}

#endif

bool wk_stamp_file(int descriptor, wk_file_stamp *stamp) {
    struct stat status;
    if (fstat(descriptor, &status) != 0) return false;
    struct timespec written = time_of_last_write(&status);
    *stamp = (wk_file_stamp){status.st_size, written.tv_sec, written.tv_nsec};
    return true;
}
