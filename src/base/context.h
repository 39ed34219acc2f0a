/** The context as the library sees it: failing, warning, allocating and owning. */
#pragma once

#include "base/compiler.h"
#include "base/object.h"
#include "base/text.h"

#include <inttypes.h>
#include <wick/context.h>

enum { WK_MESSAGE_BYTES = 1024, WK_FIRST_SCOPE_CAPACITY = 32 };

struct wk_ctx {
    wk_code status;
    int32_t system_error;
    const char *operator_name; // of the outermost call in progress; messages start with it
    const wk_allocator *allocator;
    struct wk_recorder *recorder;         // while a run is traced, to be planned
    struct wk_observer *observer;         // while a program is calibrated
    struct wk_profiler *profiler;         // retained while there is a step hook
    struct wk_destinations *destinations; // of the outermost call in progress that has `out`

    wk_object **scope; // one reference each; NULL where wk_claim took it
    size_t scope_count, scope_capacity;
    size_t highest_mark; // entries below it must keep their places

    bool is_grad_enabled; // as the caller has set it
    bool records;         // the same, but false within an operator that is recorded as a whole

    int32_t threads;
    wk_dtype default_dtype;
    wk_device default_device;
    struct wk_generator *default_generator; // retained; NULL until it is first needed
    void (*warn)(void *state, const char *message);
    void *warn_state;
    void (*before_long_work)(void *state);
    void (*after_long_work)(void *state);
    void *long_work_state;

    wk_object *first_scope[WK_FIRST_SCOPE_CAPACITY];
    char message[WK_MESSAGE_BYTES];
};

/** Every public function that can fail starts by asking this. */
WK_INLINE bool wk_ready(const wk_ctx *c) { return WK_LIKELY(c && c->status == WK_OK); }

/** Sets the error unless one is pending. Text from outside goes through wk_quote. */
WK_COLD WK_PRINTF(3, 4) void wk_report(wk_ctx *c, wk_code code, const char *format, ...);

/** wk_report as an expression worth NULL, or false: `return wk_fail(c, ...);` */
#define wk_fail(...) (wk_report(__VA_ARGS__), NULL)

/** Sets WK_EIO, with the meaning of `error_number` after the message. */
WK_COLD WK_PRINTF(3, 4) void wk_report_system(wk_ctx *c, int error_number, const char *format, ...);

WK_COLD WK_PRINTF(2, 3) void wk_warn(wk_ctx *c, const char *format, ...);

/** Memory from the context's allocator, aligned as malloc's. NULL and WK_ENOMEM on failure.
 *  What outlives the call keeps c->allocator, to free itself with. */
void *wk_allocate(wk_ctx *c, size_t size);
void wk_free(const wk_allocator *allocator, void *block, size_t size);

/** The same, aligned to WK_CACHE_LINE. */
void *wk_allocate_aligned(wk_ctx *c, size_t size);
void wk_free_aligned(const wk_allocator *allocator, void *block, size_t size);

/** Makes room in the scope for `count` more objects. */
bool wk_scope_grow(wk_ctx *c, size_t count);

WK_INLINE bool wk_scope_reserve(wk_ctx *c, size_t count) {
    return WK_LIKELY(count <= c->scope_capacity - c->scope_count) || wk_scope_grow(c, count);
}

/** Hands one reference to the context. Reserve first, so that nothing is left to undo. */
WK_INLINE void wk_scope_push(wk_ctx *c, wk_object *object) { c->scope[c->scope_count++] = object; }

/** Drops all since `mark`, a former c->scope_count, even while an error is pending. */
void wk_scope_drop(wk_ctx *c, size_t mark);

/** Drops all since `mark` but one reference to `kept`, if that is among them. Returns `kept`,
 *  which may be NULL. This is how a public function sheds its temporaries. */
void *wk_scope_drop_but(wk_ctx *c, size_t mark, void *kept);

/** The same for several handles. */
void wk_scope_keep(wk_ctx *c, size_t mark, void *const *kept, size_t count);

/** Memory that lasts until the scope is dropped, for the length of one call. */
void *wk_scratch(wk_ctx *c, size_t size);

/** Bracket slow work that uses no handle and calls no operator; see wk_set_long_work_hooks. */
WK_INLINE void wk_long_work_begin(wk_ctx *c) {
    if (c->before_long_work) c->before_long_work(c->long_work_state);
}

WK_INLINE void wk_long_work_end(wk_ctx *c) {
    if (c->after_long_work) c->after_long_work(c->long_work_state);
}
