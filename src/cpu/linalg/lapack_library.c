#include "cpu/linalg/lapack_library.h"

#include "base/dynamic_library.h"
#include "base/threads.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static wk_mutex lock = WK_MUTEX_INITIALIZER;
static struct {
    void *handle;
    const char *prefix;
    int (*get_threads)(void);      // OpenBLAS has one count for the process
    void (*set_threads)(int);      // which is put back when the last caller leaves
    int (*set_local_threads)(int); // MKL has one for each thread
    int callers, threads_before;
} lapack;

static wk_lapack_routine find(const char *name) {
    char symbol[64];
    snprintf(symbol, sizeof symbol, "%s%s", lapack.prefix, name);
    void *address = wk_library_symbol(lapack.handle, symbol);
    wk_lapack_routine routine;
    memcpy(&routine, &address, sizeof routine);
    return routine;
}

static void unlock_in_child(void) { wk_mutex_init(&lock); }

static bool adopt(void *handle) {
    if (!handle) return false;
    const bool is_scipys = wk_library_symbol(handle, "scipy_dgesdd_");
    if (!is_scipys && !wk_library_symbol(handle, "dgesdd_")) return false;
    lapack.handle = handle;
    lapack.prefix = is_scipys ? "scipy_" : "";
    lapack.get_threads = (int (*)(void))find("openblas_get_num_threads");
    lapack.set_threads = (void (*)(int))find("openblas_set_num_threads");
    lapack.set_local_threads = (int (*)(int))find("MKL_Set_Num_Threads_Local");
    wk_on_fork_in_child(unlock_in_child);
    return true;
}

/** The wheel scipy-openblas32, if it lies beside wick's Python package or has been imported. */
static void *open_wheel(const char *file) {
    const char *own = wk_library_path(&lapack), *slash = own ? strrchr(own, '/') : NULL;
    void *handle = wk_library_open_if_loaded(file);
    if (handle || !slash) return handle;
    char path[4096];
    snprintf(path, sizeof path, "%.*s/../scipy_openblas32/lib/%s", (int)(slash - own), own, file);
    return wk_library_open(path);
}

static bool open_library(void) {
    static const char *const systems[] = {
        "liblapack.so.3", "libopenblas.so.0", "liblapack.3.dylib",
        "/System/Library/Frameworks/Accelerate.framework/Accelerate"};
    const char *chosen = getenv("WICK_LAPACK");
    if (chosen && *chosen) return adopt(wk_library_open(chosen));
    if (adopt(open_wheel("libscipy_openblas.so")) || adopt(open_wheel("libscipy_openblas.dylib")))
        return true;
    for (size_t i = 0; i < WK_COUNT_OF(systems); i++)
        if (adopt(wk_library_open(systems[i]))) return true;
    return false;
}

wk_lapack_routine wk_lapack_find(wk_dtype dtype, const char *name) {
    wk_mutex_lock(&lock);
    const bool is_open = lapack.handle || open_library();
    wk_mutex_unlock(&lock);
    char symbol[16];
    snprintf(symbol, sizeof symbol, "%c%s_", "sdcz"[dtype - WK_FLOAT32], name);
    return is_open ? find(symbol) : NULL;
}

int wk_lapack_enter(void) {
    if (lapack.set_local_threads) return lapack.set_local_threads(1);
    if (!lapack.get_threads || !lapack.set_threads) return 0;
    wk_mutex_lock(&lock);
    if (!lapack.callers++) {
        lapack.threads_before = lapack.get_threads();
        if (lapack.threads_before > 1) lapack.set_threads(1);
    }
    wk_mutex_unlock(&lock);
    return 0;
}

void wk_lapack_leave(int entered) {
    if (lapack.set_local_threads) {
        lapack.set_local_threads(entered);
    } else if (lapack.get_threads && lapack.set_threads) {
        wk_mutex_lock(&lock);
        if (!--lapack.callers && lapack.threads_before > 1)
            lapack.set_threads(lapack.threads_before);
        wk_mutex_unlock(&lock);
    }
}
