/** What the C tests share. */
#pragma once

// cmocka.h needs these first.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <wick/wick.h>

/** A test whose state is a fresh context. It fails if it ends with an error pending, or if memory
 *  is left once the context is freed. */
#define CONTEXT_TEST(function) \
    cmocka_unit_test_setup_teardown(function, open_context, close_context)
int open_context(void **state);
int close_context(void **state);

#define assert_ok(c) check_ok((c), __FILE__, __LINE__)
void check_ok(wk_ctx *c, const char *file, int line);

/** The pending error has this code, and `text` somewhere in its message. Clears it. */
#define assert_error(c, code, text) check_error((c), (code), (text), __FILE__, __LINE__)
void check_error(wk_ctx *c, wk_code code, const char *text, const char *file, int line);

/** The tensor's elements, in row-major order, are exactly these. NaN matches NaN. */
#define assert_values(c, tensor, ...) \
    check_values((c), (tensor), WK_COUNTED_(double, __VA_ARGS__), __FILE__, __LINE__)
void check_values(wk_ctx *c, wk_tensor *tensor, const double *values, size_t count,
                  const char *file, int line);

#define assert_shape(tensor, ...) check_shape((tensor), WK_LIST(__VA_ARGS__), __FILE__, __LINE__)
void check_shape(wk_tensor *tensor, const int64_t *sizes, size_t ndim, const char *file, int line);

/** A 1-d tensor of these numbers. */
#define tensor_of(c, dtype, ...) make_tensor((c), (dtype), WK_COUNTED_(double, __VA_ARGS__))
wk_tensor *make_tensor(wk_ctx *c, wk_dtype dtype, const double *values, size_t count);

/** Runs a scenario again and again, failing its first allocation, then its second, and so on until
 *  it needs no more. Each run must end with WK_ENOMEM, work when repeated after wk_clear, and leave
 *  no memory behind. The scenario makes calls without checking them. */
void fail_each_allocation(void (*scenario)(wk_ctx *c));

/** The blocks that a CONTEXT_TEST's context holds now. */
size_t live_blocks(void);

/** The next of a fixed sequence of random bits. */
uint64_t next_random(uint64_t *state);
