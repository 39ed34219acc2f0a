/** The files that a command reads. Their tensors are mapped, so another program that rewrites one
 *  in place would change a result unseen. */
#pragma once

#include <wick/wick.h>

/** Opens a file, or gives the one that this path opened before. The first few stay open, and are
 *  watched, until wk_close_inputs. */
wk_file *wk_open_input(wk_ctx *c, const char *path);
void wk_close_inputs(void);

/** A file that is not watched must be copied, and not mapped. */
bool wk_is_watched(const wk_file *file);

/** The path of a watched file that has changed, or NULL. Safe in a signal handler. */
const char *wk_changed_input(void);

/** The end of the message about a changed file, which follows its path. */
#define WK_CHANGED_INPUT "': it was truncated or rewritten after it was opened"

/** Fails if a watched file has changed. This replaces a pending error, which the change may have
 *  caused. */
bool wk_check_inputs(wk_ctx *c);

/** Whether `other` leads to the same file as `path`, or to a shard of the `file` opened there. */
bool wk_is_same_file(const char *path, const char *other);
bool wk_is_shard_of(const wk_file *file, const char *path, const char *other);
