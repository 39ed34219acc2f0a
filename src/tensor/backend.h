/** What a device must supply. Every operator is one of these primitives, or is composed of them. */
#pragma once

#include "tensor/task.h"

#include <wick/args.h>
#include <wick/runtime.h>

typedef struct wk_plan wk_plan;
struct wk_fourier_problem;
struct wk_linalg_problem;
struct wk_scan;

/** Element i is first + i step below `turn`, and last - (count - 1 - i) step from there on, so
 *  that both ends can be exact. Integers wrap; reals are rounded once to the output's dtype. */
typedef struct {
    bool is_integer;
    int64_t turn;
    union {
        struct {
            uint64_t first, step;
        } integer;
        struct {
            double first, step, last;
        } real;
    };
} wk_ramp;

typedef enum { WK_ON_DEVICE, WK_FROM_HOST, WK_TO_HOST } wk_direction;

/** One device. A GPU's back end makes this the first member of its own state, which lasts as long
 *  as the process. Any thread may call it at any time.
 *
 *  A primitive that fails sets the error and returns false. Plans are never empty. Every operand is
 *  on this device, but that an input of `copy` or `pointwise` may be one element in the host's
 *  memory, to be passed by value. That has the output's dtype for `copy`, and for `pointwise` the
 *  compute dtype (bool for a condition).
 *
 *  A GPU's addresses are only added to and compared. They are not NULL, even for no bytes, and two
 *  live allocations share none. Work on one device takes effect in the order it was given. */
struct wk_backend {
    wk_device device;
    const char *model;
    bool has_host_memory; // the processor can read and write it, and it may share a block
    bool lacks_float64;   // so composites that would work in it make do with float32

    void *(*allocate)(wk_ctx *c, const wk_backend *backend, size_t size);
    void (*release)(const wk_backend *backend, const wk_allocator *allocator, void *data,
                    size_t size);

    /** Copies at least one byte. When it returns, the host's memory is no longer in use. A copy to
     *  the host reports faults as `synchronize` does. */
    bool (*copy_bytes)(wk_ctx *c, const wk_backend *backend, wk_direction direction, void *target,
                       const void *source, size_t size);

    /** Waits for all work, and reports the first fault that a kernel has met since the last. */
    bool (*synchronize)(wk_ctx *c, const wk_backend *backend);
    bool (*empty_cache)(wk_ctx *c, const wk_backend *backend);

    /** By primitive. NULL for one that this device lacks. */
    wk_preparer prepare[WK_PRIMITIVE_COUNT];

    /** Fills the plan's output, which has one dimension and a real dtype. */
    bool (*ramp)(wk_ctx *c, const wk_plan *plan, const wk_ramp *ramp);

    // The other primitives run in one step, and are each declared in tensor/primitives/.
    bool (*scan)(wk_ctx *c, const struct wk_scan *scan);
    const struct wk_sorting_primitives *sorting;
    const struct wk_indexing_primitives *indexing;
    const struct wk_random_primitives *random;
    bool (*linalg)(wk_ctx *c, const struct wk_linalg_problem *problem);   // may be NULL
    bool (*fourier)(wk_ctx *c, const struct wk_fourier_problem *problem); // may be NULL
};

enum { WK_MAX_DEVICES = 16 }; // of one kind

/** The devices of one kind. Nothing is loaded until one of these is called. */
typedef struct {
    /** At most WK_MAX_DEVICES. Where it is 0, *why_none says what is missing, in lasting text. */
    int (*count)(const char **why_none);

    /** The back end of an index below the count, which is the same each time; or an error. */
    const wk_backend *(*open)(wk_ctx *c, int index);
} wk_driver;

WK_INLINE bool wk_is_on_host(const wk_tensor *self) { return wk_backend_of(self)->has_host_memory; }

WK_INLINE bool wk_has_primitive(const wk_tensor *self, wk_primitive primitive) {
    return wk_backend_of(self)->prepare[primitive] != NULL;
}

/** float64, or float32 on a device without it. */
WK_INLINE wk_dtype wk_widest_float(const wk_backend *backend) {
    return backend->lacks_float64 ? WK_FLOAT32 : WK_FLOAT64;
}
