/** Every call that differs between Linux and macOS, or between processors. Those on files are in
 *  platform_files.h. */
#pragma once

#include "base/compiler.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/** The processors that this process may keep busy: its affinity mask, less under a CPU quota. */
int wk_usable_processors(void);

/** Whether the processor, and the system, can run the named instruction set. */
bool wk_processor_runs(const char *isa);

/** In bytes. `resident` leaves out the pages of files, which the system can drop. */
typedef struct {
    size_t address_space, data, resident;
} wk_memory_sizes;

/** RLIMIT_AS, RLIMIT_DATA and the control group's limit; SIZE_MAX for each that is not enforced. */
wk_memory_sizes wk_memory_limits(void);

/** What counts against those. It reads a file, so it is much slower. */
wk_memory_sizes wk_memory_in_use(void);

/** The last of the limits, from the /proc and /sys of a folder; "" for the system's. */
size_t wk_group_memory_limit(const char *root);

enum { WK_HUGE_PAGE = 2 << 20 };

/** Fresh memory that starts on a huge page, and lies on such pages where the system allows.
 *  `size` is a multiple of 64 KiB. NULL on failure. */
void *wk_map_pages(size_t size);
void wk_unmap_pages(void *pages, size_t size);

/** Nanoseconds on a clock that never goes back. */
int64_t wk_now(void);

/** This thread's rounding mode and treatment of subnormals, to hand to another thread. */
WK_INLINE uint64_t wk_float_mode(void) {
    uint64_t mode = 0;
#if defined(__x86_64__)
    enum { EXCEPTION_FLAGS = 0x3f };
    mode = __builtin_ia32_stmxcsr() & ~(unsigned)EXCEPTION_FLAGS;
#elif defined(__aarch64__)
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
#endif
    return mode;
}

WK_INLINE void wk_set_float_mode(WK_UNUSED uint64_t mode) {
#if defined(__x86_64__)
    __builtin_ia32_ldmxcsr((unsigned)mode);
#elif defined(__aarch64__)
    __asm__ volatile("msr fpcr, %0" : : "r"(mode));
#endif
}

/** Tells the processor that this is a spin loop. */
WK_INLINE void wk_spin_pause(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}
