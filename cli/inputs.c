#include "inputs.h"

#include "commands.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_WATCHED = 32 }; // each holds a file descriptor, and a process may have few

static struct {
    const char *path;
    wk_file *file;
} watched[MAX_WATCHED];
static _Atomic size_t watched_count;

wk_file *wk_open_input(wk_ctx *c, const char *path) {
    for (size_t i = 0; i < watched_count; i++)
        if (strcmp(watched[i].path, path) == 0) return watched[i].file;
    wk_file *file = wk_open(c, path);
    if (file && watched_count < MAX_WATCHED) {
        watched[watched_count].path = path;
        watched[watched_count].file = wk_retain(file);
        watched_count++;
    }
    return file;
}

void wk_close_inputs(void) {
    while (watched_count) wk_release(watched[--watched_count].file);
}

bool wk_is_watched(const wk_file *file) {
    for (size_t i = 0; i < watched_count; i++)
        if (watched[i].file == file) return true;
    return false;
}

const char *wk_changed_input(void) {
    for (size_t i = 0; i < watched_count; i++)
        if (wk_file_has_changed(watched[i].file)) return watched[i].path;
    return NULL;
}

bool wk_check_inputs(wk_ctx *c) {
    const char *path = wk_changed_input();
    if (!path) return true;
    wk_clear(c);
    return wk_complain(c, WK_EFORMAT, "cannot read '%.300s" WK_CHANGED_INPUT, path);
}

bool wk_is_same_file(const char *path, const char *other) {
    struct stat a, b;
    return stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

bool wk_is_shard_of(const wk_file *file, const char *path, const char *other) {
    const char *slash = strrchr(path, '/'), *name;
    for (size_t i = 0; (name = wk_file_shard_name(file, i)); i++) {
        char shard[PATH_MAX];
        snprintf(shard, sizeof shard, "%.*s%s", slash ? (int)(slash + 1 - path) : 0, path, name);
        if (wk_is_same_file(shard, other)) return true;
    }
    return false;
}
