/** The file that a save writes, until it takes the place of its target. It has no name where the
 *  system allows, so that nothing is left however the process ends. */
#pragma once

#include "base/context.h"

#include <limits.h>
#include <sys/stat.h>

typedef struct {
    int descriptor;
    char target[PATH_MAX];
    char name[PATH_MAX]; // "" while it has none
    int slot;            // in the list of wk_abandon_saves, or -1
} wk_temporary;

// Those that return an int give 0 or a value of errno.

/** Starts a file beside the one that `path` leads to, with the permissions of `old`, which is NULL
 *  if there is no file to replace. On failure there is nothing to discard. */
int wk_temporary_create(wk_ctx *c, wk_temporary *file, const char *path, const struct stat *old);

/** Flushes the file to the disk and puts it in the target's place, or discards it on failure. */
int wk_temporary_commit(wk_temporary *file);

void wk_temporary_discard(wk_temporary *file);
