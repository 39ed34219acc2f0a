/** The context: errors, the lifetime of results, and settings. */
#ifndef WICK_CONTEXT_H
#define WICK_CONTEXT_H

#include <wick/types.h>

/** A source of host memory. Both functions may be called from any thread. Like every function
 *  that a context or a generator is given, they must not throw an exception. */
typedef struct wk_allocator {
    /** Returns NULL on failure. `size` is never 0, and `alignment` is a power of two. */
    void *(*allocate)(void *state, size_t size, size_t alignment);
    /** Is given the size and alignment that the block was allocated with. */
    void (*release)(void *state, void *block, size_t size, size_t alignment);
    void *state;
} wk_allocator;

/** Makes a context, whose memory comes from `allocator`, or from wick's caching one if that is
 *  NULL. The allocator is not copied: it must outlive the context and all that it made.
 *
 *  Returns NULL if there is no memory. A NULL context acts as one with WK_ENOMEM pending. */
WK_API wk_ctx *wk_ctx_new(const wk_allocator *allocator);

/** Drops every result that the context still holds, and frees it. */
WK_API void wk_ctx_free(wk_ctx *c);

// Errors. The first sticks: until wk_clear only calls that free work. Others give NULL, false or 0.

typedef int32_t wk_code;
enum {
    WK_OK = 0,
    WK_ETYPE = 1,        // an argument is missing, unknown, NULL or of the wrong kind
    WK_EARGUMENT = 2,    // an argument is malformed in itself, whatever the others are
    WK_EVALUE = 3,       // the operator cannot take this value, or cannot write to this tensor
    WK_ESHAPE = 4,       // sizes are invalid or do not fit together
    WK_EDTYPE = 5,       // dtypes do not fit together
    WK_EINDEX = 6,       // an index or a dimension is out of range
    WK_EUNSUPPORTED = 7, // there is no kernel for this dtype or device
    WK_ENOMEM = 8,       // an allocation failed
    WK_EIO = 9,          // a system call failed; see wk_errno
    WK_EFORMAT = 10,     // a file is damaged, or of a kind that wick does not read
    WK_ENAME = 11,       // a file has no tensor of that name
    WK_EEXCHANGE = 12,   // memory cannot be shared with another library
    WK_EMISMATCH = 13,   // wk_assert_close or wk_assert_not_close does not hold
    WK_EDEVICE = 14,     // a device is missing or lost, or its driver failed
    WK_ELINALG = 15,     // a matrix is singular or not positive definite, or did not converge
};

/** The pending error, or WK_OK. */
WK_API wk_code wk_status(const wk_ctx *c);

/** One line on its cause, or "". Valid until wk_clear or wk_ctx_free. */
WK_API const char *wk_message(const wk_ctx *c);

/** For WK_EIO, the value of errno; otherwise 0. */
WK_API int32_t wk_errno(const wk_ctx *c);

/** Forgets the pending error. */
WK_API void wk_clear(wk_ctx *c);

/** Sets an error of your own, unless one is pending. The message is copied, up to 1023 bytes. */
WK_API void wk_raise(wk_ctx *c, wk_code code, const char *message);

// Lifetimes. A handle is a tensor, a list, a file, a generator or a quantised matrix. Each result
// belongs to its context until wk_unwind or wk_ctx_free drops it; a handle is freed with its last
// reference.

/** A point to unwind to. */
WK_API size_t wk_mark(wk_ctx *c);

/** Drops the results made since `mark`, except the handles in `keep`, which last until the next
 *  unwinding to that mark. Works while an error is pending too.
 *
 *      wk_unwind(c, mark, WK_KEEP(x, y));
 *      wk_unwind(c, mark, WK_KEEP_NONE); */
WK_API void wk_unwind(wk_ctx *c, size_t mark, void *const *keep, size_t keep_count);
#define WK_KEEP(...) WK_COUNTED_(void *, __VA_ARGS__)
#define WK_KEEP_NONE NULL, 0

/** Takes over the context's reference to a handle, or adds one if it holds none. Returns the
 *  handle, which you then owe one wk_release. NULL is passed through. */
WK_API void *wk_claim(wk_ctx *c, void *handle);

/** Add and remove a reference, from any thread. Both accept NULL. */
WK_API void *wk_retain(void *handle);
WK_API void wk_release(void *handle);

// Settings

enum { WK_MAX_THREADS = 256 };

/** Limits the threads that one call uses, from 1 to WK_MAX_THREADS. No result depends on it.
 *  The default is WICK_THREADS if that is set, else the processors that the process may use. */
WK_API void wk_set_threads(wk_ctx *c, int64_t threads);
WK_API int32_t wk_threads(const wk_ctx *c);

/** The floating-point dtype of factories, and of integers that promote. WK_FLOAT32 at first. */
WK_API void wk_set_default_dtype(wk_ctx *c, wk_dtype dtype);
WK_API wk_dtype wk_default_dtype(const wk_ctx *c);

/** Where a factory such as wk_zeros puts its result, unless told. WK_CPU at first. wk_from_data
 *  and files always give tensors on the CPU. Setting one that cannot be used is an error. */
WK_API void wk_set_default_device(wk_ctx *c, wk_device device);
WK_API wk_device wk_default_device(const wk_ctx *c);

/** Warnings are dropped unless there is a handler. It must not use the context. */
WK_API void wk_set_warning_handler(wk_ctx *c, void (*handler)(void *state, const char *message),
                                   void *state);

/** For language runtimes: `before` and `after` are called, on the calling thread, around work
 *  that takes more than some microseconds. In between wick touches only elements and files, and
 *  refuses to move the memory in use, so a global lock can be released there. Both or neither. */
WK_API void wk_set_long_work_hooks(wk_ctx *c, void (*before)(void *state),
                                   void (*after)(void *state), void *state);

#endif
