/** What the whole process shares: the instruction set, devices and the memory cache. */
#ifndef WICK_RUNTIME_H
#define WICK_RUNTIME_H

#include <wick/types.h>

/** The version of the library in use, which may be later than the header's WK_VERSION. */
WK_API const char *wk_version(void);

/** The instruction set that kernels run on: "avx512", "avx2", "neon" or "portable". It is the
 *  best that the processor has, or the one that WICK_ISA names if the processor has that. */
WK_API const char *wk_isa(void);

/** The instruction sets that this build can run here, best first; NULL past the last. */
WK_API const char *wk_isa_at(size_t index);

/** The device of a name such as "cpu", "cuda" or "vulkan:1", whether or not this machine has it.
 *  An index is at most 15. WK_NO_DEVICE and an error for any other text. */
WK_API wk_device wk_device_find(wk_ctx *c, const char *name);

/** "cpu", "cuda:0" and so on. NULL if it is no device. */
WK_API const char *wk_device_name(wk_device device);

/** How many devices of that one's kind can be used. The first call for a kind loads its driver. */
WK_API int32_t wk_device_count(wk_device kind);

/** What its maker calls the device. NULL, and an error that says what is missing, if it cannot be
 *  used. */
WK_API const char *wk_device_model(wk_ctx *c, wk_device device);

/** Waits until the device has done all that it was given. A GPU reports a bad index or a zero
 *  divisor here, or when a tensor is next read from it. */
WK_API bool wk_synchronize(wk_ctx *c, wk_device device);

/** Gives the memory that a device keeps for reuse back to its driver. */
WK_API bool wk_empty_device_cache(wk_ctx *c, wk_device device);

/** Freed blocks of over 16 KiB are kept for reuse, up to a limit that starts at 512 MiB. They
 *  are given back before any allocation is refused. Under RLIMIT_AS, RLIMIT_DATA or a control
 *  group's limit, they also take at most a sixteenth of the memory that is left. */
WK_API void wk_set_cache_limit(size_t bytes);
WK_API size_t wk_cached_bytes(void);
WK_API void wk_empty_cache(void);

#endif
