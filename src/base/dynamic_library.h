/** Finding and loading shared libraries at run time, such as GPU drivers. None is ever unloaded. */
#pragma once

/** Loads a library by its path, or by its name along the system's search path. NULL on failure. */
void *wk_library_open(const char *name);

/** The same, but only if the process has loaded that library already. */
void *wk_library_open_if_loaded(const char *name);

/** Loads the first file that matches the glob `pattern`, which has a slash in it, and that can be
 *  loaded. Unless `dependency` is "", a file in the same folder that matches it is loaded first. */
void *wk_library_open_matching(const char *pattern, const char *dependency);

/** NULL if the library has no such symbol. */
void *wk_library_symbol(void *library, const char *name);

/** The path of the library or program that holds `address`, or NULL. */
const char *wk_library_path(const void *address);

/** The path by which this program was started, with no symbolic link resolved: a virtual
 *  environment's Python is a link. NULL if it is unknown, or the program is setuid. */
const char *wk_program_path(void);
