#include "cuda/libraries.h"

#include "base/compiler.h"
#include "base/dynamic_library.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct wk_cu wk_cu;
struct wk_nvrtc wk_nvrtc;
struct wk_cublas wk_cublas;

enum { PATH_BYTES = 4096 };

typedef struct {
    char file[32];
    char companion[40]; // a pattern for what it needs from its own folder, but does not look for
                        // there
    char wheel[32];     // its folder under site-packages/nvidia
} library;

/** In `below`, under the first `length` bytes of `root`. Only `below` is a pattern. */
static void *open_under(const library *wanted, const char *root, size_t length, const char *below) {
    char pattern[PATH_BYTES], *end = pattern;
    if (!length || length > PATH_BYTES / 4) return NULL;
    for (size_t i = 0; i < length; i++) {
        if (strchr("*?[\\", root[i])) *end++ = '\\';
        *end++ = root[i];
    }
    snprintf(end, PATH_BYTES / 2, "%s/%s", below, wanted->file);
    return wk_library_open_matching(pattern, wanted->companion);
}

static void *open_in_list(const library *wanted, const char *folders, const char *below) {
    void *handle = NULL;
    while (folders && *folders && !handle) {
        size_t length = strcspn(folders, ":");
        handle = open_under(wanted, folders, length, below);
        folders += length + (folders[length] == ':');
    }
    return handle;
}

/** In the wheels that lie at `way` from a file's folder. */
static void *open_in_wheels(const library *wanted, const char *file, const char *way) {
    const char *slash = file ? strrchr(file, '/') : NULL;
    char below[128];
    snprintf(below, sizeof below, "%s/nvidia/%s/lib", way, wanted->wheel);
    return slash ? open_under(wanted, file, (size_t)(slash - file), below) : NULL;
}

/** A library that the process has already. NVRTC may not have needed its companion yet. */
static void *open_again(const library *wanted) {
    void *handle = wk_library_open_if_loaded(wanted->file);
    const char *file = handle ? wk_library_path(wk_library_symbol(handle, "nvrtcVersion")) : NULL;
    const char *slash = file ? strrchr(file, '/') : NULL;
    if (slash) open_under(wanted, file, (size_t)(slash - file), "");
    return handle;
}

/** Wheels come before the system, since a PyTorch that is imported later needs its own versions,
 *  and would be given whatever is loaded under their names. */
static void *open_toolkit_part(const library *wanted) {
    const char *chosen = getenv("WICK_CUDA_PATH");
    if (chosen && *chosen) return open_in_list(wanted, chosen, "");

    void *handle = open_again(wanted);
    if (!handle) handle = open_in_wheels(wanted, wk_library_path(&wk_cu), "/..");
    if (!handle)
        handle = open_in_wheels(wanted, wk_program_path(), "/../lib/python3*/site-packages");
    if (!handle) handle = open_in_list(wanted, getenv("CUDA_HOME"), "/lib*");
    if (!handle) handle = open_in_list(wanted, getenv("CONDA_PREFIX"), "/lib");
    if (!handle) handle = wk_library_open(wanted->file);
    return handle ? handle : open_in_list(wanted, "/usr/local", "/cuda*/lib*");
}

/** Fills a table of function pointers, which are in the order of the names. */
static bool find_all(void *handle, const char *const *names, size_t count, void *table) {
    for (size_t i = 0; handle && i < count; i++) {
        void *function = wk_library_symbol(handle, names[i]);
        if (!function) return false;
        memcpy((char *)table + i * sizeof function, &function, sizeof function);
    }
    return handle != NULL;
}

#define NAME_OF(name, ...) #name,

bool wk_load_cuda_driver(void) {
    static const char *const names[] = {WK_CU_CALLS(NAME_OF)};
    const library driver = {.file = "libcuda.so.1"};
    void *handle = open_in_list(&driver, getenv("WICK_CUDA_PATH"), "");
    return find_all(handle ? handle : wk_library_open(driver.file), names, WK_COUNT_OF(names),
                    &wk_cu);
}

/** From CUDA 13 on, all the wheels share a folder. */
static void *open_version(const char *name, const char *companion, const char *own_wheel,
                          int major) {
    library wanted;
    snprintf(wanted.file, sizeof wanted.file, "lib%s.so.%d", name, major);
    snprintf(wanted.companion, sizeof wanted.companion, "lib%s.so.%d*", companion, major);
    if (major >= 13)
        snprintf(wanted.wheel, sizeof wanted.wheel, "cu%d", major);
    else
        snprintf(wanted.wheel, sizeof wanted.wheel, "%s", own_wheel);
    return open_toolkit_part(&wanted);
}

bool wk_load_nvrtc(int major_version) {
    static const char *const names[] = {WK_NVRTC_CALLS(NAME_OF)};
    void *handle = open_version("nvrtc", "nvrtc-builtins", "cuda_nvrtc", major_version);
    return find_all(handle, names, WK_COUNT_OF(names), &wk_nvrtc);
}

bool wk_load_cublas(int major_version) {
    static const char *const names[] = {WK_CUBLAS_CALLS(NAME_OF)};
    void *handle = open_version("cublas", "cublasLt", "cublas", major_version);
    return find_all(handle, names, WK_COUNT_OF(names), &wk_cublas);
}
