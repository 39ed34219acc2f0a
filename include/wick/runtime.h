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

/** The devices that can be used, WK_CPU first; WK_NO_DEVICE past the last. */
WK_API wk_device wk_device_at(size_t index);

/** The device of a name such as "cpu". WK_NO_DEVICE and an error if there is none. */
WK_API wk_device wk_device_find(wk_ctx *c, const char *name);

/** NULL if it is no device. */
WK_API const char *wk_device_name(wk_device device);

/** Freed blocks of over 16 KiB are kept for reuse, up to a limit that starts at 512 MiB. They
 *  are given back before any allocation is refused. */
WK_API void wk_set_cache_limit(size_t bytes);
WK_API size_t wk_cached_bytes(void);
WK_API void wk_empty_cache(void);

#endif
