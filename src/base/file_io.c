#define _GNU_SOURCE      // MAP_NORESERVE
#define _DARWIN_C_SOURCE // MAP_NORESERVE

#include "base/file_io.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_TRANSFER_BYTES = 1 << 30 }; // macOS refuses 2 GiB in one call

static size_t transfer_size(size_t left) {
    return left < MAX_TRANSFER_BYTES ? left : MAX_TRANSFER_BYTES;
}

int wk_open_regular_file(const char *path, int *descriptor) {
    // Without O_NONBLOCK, opening a FIFO would wait for a writer.
    *descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    struct stat status;
    if (*descriptor < 0 || fstat(*descriptor, &status) != 0) return errno;
    if (S_ISDIR(status.st_mode)) return EISDIR;
    return S_ISREG(status.st_mode) ? 0 : WK_FILE_NOT_REGULAR;
}

void wk_close_file(int descriptor) {
    if (descriptor >= 0) close(descriptor);
}

bool wk_name_one_file(const char *path, const char *other) {
    struct stat a, b;
    return stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

bool wk_is_own_file(int descriptor) {
    struct stat status;
    return fstat(descriptor, &status) == 0 && status.st_uid == geteuid();
}

int wk_read_at(int descriptor, uint64_t offset, void *target, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(descriptor, (char *)target + done, transfer_size(size - done),
                            (off_t)(offset + done));
        if (got == 0) return WK_FILE_ENDED_EARLY;
        if (got < 0 && errno != EINTR) return errno;
        if (got > 0) done += (size_t)got;
    }
    return 0;
}

int wk_write_at(int descriptor, uint64_t offset, const void *bytes, size_t size) {
    ssize_t written = pwrite(descriptor, bytes, size, (off_t)offset);
    return written == (ssize_t)size ? 0 : written < 0 ? errno : ENOSPC;
}

int wk_write_all(int descriptor, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t written = write(descriptor, (const char *)bytes + done, transfer_size(size - done));
        if (written == 0) return ENOSPC;
        if (written < 0 && errno != EINTR) return errno;
        if (written > 0) done += (size_t)written;
    }
    return 0;
}

void *wk_map_file(int descriptor, size_t size, bool is_writable) {
    // No swap is reserved, so that a model larger than memory can still be mapped.
    void *pages = mmap(NULL, size, is_writable ? PROT_READ | PROT_WRITE : PROT_READ,
                       MAP_PRIVATE | MAP_NORESERVE, descriptor, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

void wk_unmap_file(void *pages, size_t size) { munmap(pages, size); }

void wk_evict_mapped(void *start, size_t size) {
    const uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    const uintptr_t first = ((uintptr_t)start + page - 1) & -page;
    const uintptr_t end = ((uintptr_t)start + size) & -page;
    if (first < end) madvise((void *)first, end - first, MADV_DONTNEED);
}

static void make_parent_folders(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        mkdir(path, 0700);
        *slash = '/';
    }
}

bool wk_write_private_file(const char *path, const wk_file_piece *pieces, size_t count) {
    char temporary[PATH_MAX];
    if (snprintf(temporary, sizeof temporary, "%s.XXXXXX", path) >= PATH_MAX) return false;
    make_parent_folders(temporary);
    int descriptor = mkstemp(temporary), error = 0;
    if (descriptor < 0) return false;
    for (size_t i = 0; i < count && !error; i++)
        error = wk_write_all(descriptor, pieces[i].bytes, pieces[i].size);
    if (close(descriptor) == 0 && !error && rename(temporary, path) == 0) return true;
    unlink(temporary);
    return false;
}
