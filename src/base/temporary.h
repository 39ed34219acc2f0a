/** The file that a save writes, until it takes the place of its target. It has no name where the
 *  system allows, so that nothing is left however the process ends. */
#pragma once

#include "base/context.h"

#include <limits.h>

typedef struct {
    int descriptor;
    char target[PATH_MAX];
    char name[PATH_MAX]; // "" while it has none
    int slot;            // in the list of wk_abandon_saves, or -1
} wk_temporary;

// The functions that return an int give 0 or a value of errno.

/** Starts a file beside the one that `path` leads to, with that file's permissions if it exists.
 *  Gives WK_FILE_NOT_REGULAR for a pipe or a device. On failure there is nothing to discard. */
int wk_temporary_create(wk_ctx *c, wk_temporary *file, const char *path);

/** Flushes the file to the disk and puts it in the target's place, or discards it on failure. */
int wk_temporary_commit(wk_temporary *file);

void wk_temporary_discard(wk_temporary *file);
