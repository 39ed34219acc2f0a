#include "base/temporary.h"

#include "base/file_io.h"
#include "base/platform.h"
#include "base/platform_files.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <wick/io.h>

enum {
    MAX_LINKS = 40,          // symbolic links in a chain; Linux's own limit
    MAX_NAME_ATTEMPTS = 100, // names hold the process id and the time, so they rarely collide
    MAX_LISTED_NAMES = 256,  // concurrent saves whose files wk_abandon_saves can remove
};

// Paths

/** The length of a path up to and including its last slash. */
static size_t folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash + 1 - path) : 0;
}

/** Writes the path of `name` in the folder of `neighbour`, which may be `path` itself. */
static int path_beside(char path[PATH_MAX], const char *neighbour, const char *name) {
    size_t folder = name[0] == '/' ? 0 : folder_length(neighbour);
    if (folder + strlen(name) >= PATH_MAX) return ENAMETOOLONG;
    memmove(path, neighbour, folder);
    strcpy(path + folder, name);
    return 0;
}

/** Renaming onto a symbolic link would replace the link. realpath is no help, since the file
 *  that a link names need not exist yet. */
static int follow_links(char target[PATH_MAX], const char *path) {
    int error = path_beside(target, "", path);
    for (int links = 0; !error; links++) {
        char destination[PATH_MAX];
        ssize_t length = readlink(target, destination, sizeof destination - 1);
        if (length < 0) return errno == EINVAL || errno == ENOENT ? 0 : errno;
        destination[length] = '\0';
        error = links < MAX_LINKS ? path_beside(target, target, destination) : ELOOP;
    }
    return error;
}

// The names that exist, for a signal handler to remove

/** A slot is NULL, a name, or BEING_REMOVED while wk_abandon_saves reads the name that it held. */
static const char *_Atomic listed_names[MAX_LISTED_NAMES];
static const char BEING_REMOVED[] = "";

static void list_name(wk_temporary *file) {
    for (int slot = 0; slot < MAX_LISTED_NAMES && file->slot < 0; slot++) {
        const char *expected = NULL;
        if (atomic_compare_exchange_strong(&listed_names[slot], &expected, file->name))
            file->slot = slot;
    }
}

static void forget_name(wk_temporary *file) {
    while (file->slot >= 0) {
        const char *expected = file->name;
        if (atomic_compare_exchange_strong(&listed_names[file->slot], &expected, NULL))
            file->slot = -1;
    }
    file->name[0] = '\0';
}

void wk_abandon_saves(void) {
    int error = errno;
    for (int slot = 0; slot < MAX_LISTED_NAMES; slot++) {
        const char *name = atomic_load(&listed_names[slot]);
        if (!name || name == BEING_REMOVED ||
            !atomic_compare_exchange_strong(&listed_names[slot], &name, BEING_REMOVED))
            continue;
        unlink(name);
        atomic_store(&listed_names[slot], name);
    }
    errno = error;
}

/** Links the open file under a fresh name, or creates one with `mode` if none is open. Unlike
 *  mkstemp, this leaves a new file's permissions to the umask. */
static int take_fresh_name(wk_temporary *file, mode_t mode) {
    int error = EEXIST;
    for (int attempt = 0; attempt < MAX_NAME_ATTEMPTS && error == EEXIST; attempt++) {
        char name[64];
        snprintf(name, sizeof name, ".wick-%ld-%" PRIx64 ".tmp", (long)getpid(),
                 (uint64_t)wk_now() + (uint64_t)attempt);
        if ((error = path_beside(file->name, file->target, name))) break;
        list_name(file); // before the file exists, so that a signal handler cannot miss it
        if (file->descriptor >= 0) {
            if (wk_link_unnamed(file->descriptor, file->name)) return 0;
        } else {
            file->descriptor = open(file->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
            if (file->descriptor >= 0) return 0;
        }
        error = errno;
        forget_name(file);
    }
    return error;
}

// Creating

/** The file starts private, even in a folder with a default ACL, and no step gives anyone more
 *  than the old file did. If a step is not allowed, the file stays private. */
static void copy_permissions(const wk_temporary *file, const struct stat *old, char *scratch) {
    int descriptor = file->descriptor;
    bool has_same_group = fchown(descriptor, old->st_uid, old->st_gid) == 0 ||
                          fchown(descriptor, (uid_t)-1, old->st_gid) == 0;
    wk_copy_attributes(file->target, descriptor, scratch);
    if (wk_copy_acl(file->target, descriptor, has_same_group, scratch) != WK_ACL_LEAVES_MODE)
        return;

    mode_t mode = old->st_mode & 0777;
    if (!has_same_group) { // people move between the group and the others, in both directions
        mode_t common = mode & mode >> 3 & 07;
        mode = (mode & 0700) | common << 3 | common;
    }
    fchmod(descriptor, mode);
}

/** `old` describes the file that is to be replaced, and is NULL if there is none. */
static int create(wk_ctx *c, wk_temporary *file, const char *path, const struct stat *old) {
    file->name[0] = '\0';
    file->slot = -1;
    // Renaming needs no permission on the old file, but a read-only one is meant to stay.
    if (old && faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) != 0) return errno;
    char folder[PATH_MAX];
    int error = follow_links(file->target, path);
    if (!error) error = path_beside(folder, file->target, ".");
    if (error) return error;

    mode_t mode = old ? 0600 : 0666;
    file->descriptor = wk_open_unnamed(folder, mode);
    if (file->descriptor < 0) error = take_fresh_name(file, mode);
    if (error || !old) return error;

    char *scratch = wk_allocate(c, WK_ATTRIBUTE_SCRATCH);
    if (!scratch) {
        wk_temporary_discard(file);
        return ENOMEM;
    }
    copy_permissions(file, old, scratch);
    wk_free(c->allocator, scratch, WK_ATTRIBUTE_SCRATCH);
    return 0;
}

int wk_temporary_create(wk_ctx *c, wk_temporary *file, const char *path) {
    struct stat old;
    if (stat(path, &old) != 0) return errno == ENOENT ? create(c, file, path, NULL) : errno;
    if (S_ISDIR(old.st_mode)) return EISDIR;
    return S_ISREG(old.st_mode) ? create(c, file, path, &old) : WK_FILE_NOT_REGULAR;
}

// Ending

void wk_temporary_discard(wk_temporary *file) {
    if (file->descriptor >= 0) close(file->descriptor);
    if (file->name[0]) unlink(file->name);
    forget_name(file);
}

static int rename_to_target(wk_temporary *file) {
    int error = rename(file->name, file->target) == 0 ? 0 : errno;
    if (error) unlink(file->name);
    forget_name(file);
    return error;
}

/** Some file systems report a failed write only on closing. */
static int commit_named(wk_temporary *file) {
    int error = close(file->descriptor) == 0 || errno == EINTR ? 0 : errno;
    file->descriptor = -1;
    return error ? error : rename_to_target(file);
}

/** link() cannot replace a file. So if the target exists, the new file is linked under a temporary
 *  name and then renamed, with signals blocked so that the name is not left behind. */
static int commit_unnamed(wk_temporary *file) {
    int error = wk_link_unnamed(file->descriptor, file->target) ? 0 : errno;
    if (error == EEXIST) {
        sigset_t all, before;
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, &before);
        error = take_fresh_name(file, 0);
        if (!error) error = rename_to_target(file);
        pthread_sigmask(SIG_SETMASK, &before, NULL);
    }
    if (!error) wk_flush_to_disk(file->descriptor); // linking changed the file's link count
    return error;
}

/** Makes the renaming itself survive a power cut. The old file is gone by now, so a failure here
 *  is not a failure to save. */
static void flush_folder(const char *file) {
    char folder[PATH_MAX];
    if (path_beside(folder, file, ".") != 0) return;
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0) return;
    wk_flush_to_disk(descriptor);
    close(descriptor);
}

int wk_temporary_commit(wk_temporary *file) {
    int error = wk_flush_to_disk(file->descriptor) ? 0 : errno;
    if (!error) error = file->name[0] ? commit_named(file) : commit_unnamed(file);
    wk_temporary_discard(file);
    if (!error) flush_folder(file->target);
    return error;
}
