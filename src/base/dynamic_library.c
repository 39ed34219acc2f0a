#define _GNU_SOURCE      // dladdr
#define _DARWIN_C_SOURCE // likewise

#include "base/dynamic_library.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#if defined(__linux__)
#include <sys/auxv.h>
#endif

enum { OPEN_FLAGS = RTLD_NOW | RTLD_LOCAL };

void *wk_library_open(const char *name) { return dlopen(name, OPEN_FLAGS); }
void *wk_library_open_if_loaded(const char *name) { return dlopen(name, OPEN_FLAGS | RTLD_NOLOAD); }
void *wk_library_symbol(void *library, const char *name) { return dlsym(library, name); }

static void open_beside(const char *path, const char *name_pattern) {
    char pattern[PATH_MAX];
    glob_t found = {0};
    snprintf(pattern, sizeof pattern, "%.*s/%s", (int)(strrchr(path, '/') - path), path,
             name_pattern);
    if (!glob(pattern, 0, NULL, &found)) wk_library_open(found.gl_pathv[0]);
    globfree(&found);
}

void *wk_library_open_matching(const char *pattern, const char *dependency) {
    glob_t found = {0};
    void *library = NULL;
    size_t count = glob(pattern, 0, NULL, &found) ? 0 : found.gl_pathc;
    for (size_t i = 0; i < count && !library; i++) {
        if (*dependency) open_beside(found.gl_pathv[i], dependency);
        library = wk_library_open(found.gl_pathv[i]);
    }
    globfree(&found);
    return library;
}

const char *wk_library_path(const void *address) {
    Dl_info found;
    return address && dladdr(address, &found) ? found.dli_fname : NULL;
}

const char *wk_program_path(void) {
#if defined(__linux__)
    return getauxval(AT_SECURE) ? NULL : (const char *)getauxval(AT_EXECFN);
#else
    return NULL;
#endif
}
