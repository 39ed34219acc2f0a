/** Generators of random numbers. docs/random.md defines their stream, which is not PyTorch's.
 *
 *      wk_generator *g = wk_generator_new(c, 42);
 *      wk_tensor *x = wk_randn(c, WK_LIST(2, 3), WK_GENERATOR(g));
 *
 *  A generator is a handle, and belongs to its context like any other result. It serves every
 *  device, and threads may share it. Where one of these functions or WK_GENERATOR is given a NULL
 *  generator, the context's default one is meant.
 *
 *  C leaves the order of a call's arguments open, so write one random call to an expression. */
#ifndef WICK_GENERATOR_H
#define WICK_GENERATOR_H

#include <wick/args.h>
#include <wick/types.h>

/** A generator at the start of a seed's stream. */
WK_API wk_generator *wk_generator_new(wk_ctx *c, uint64_t seed);

/** A generator with a seed from the operating system. Until its state is set, it takes another in
 *  the child of a fork, as a context's own default generator does. */
WK_API wk_generator *wk_generator_unseeded(wk_ctx *c);

/** A seed from the operating system. */
WK_API uint64_t wk_system_seed(wk_ctx *c);

/** The whole state is the seed and the offset, which counts the calls that have drawn from it.
 *  Either pointer may be NULL. */
WK_API bool wk_generator_get_state(wk_ctx *c, wk_generator *generator, uint64_t *seed,
                                   uint64_t *offset);
WK_API void wk_generator_set_state(wk_ctx *c, wk_generator *generator, uint64_t seed,
                                   uint64_t offset);

/** Writes `count` random words, or returns false, which fails the operator with WK_EIO before it
 *  has written anything. It runs on the operator's thread, one call at a time, and must not use
 *  the context or the generator. */
typedef bool (*wk_bit_source)(void *state, uint32_t *words, size_t count);

/** A generator that takes its bits from `source`, and has no seed or offset. `deleter`, unless it
 *  is NULL, is called on `state` when the generator is freed; not if this call fails. */
WK_API wk_generator *wk_generator_from_source(wk_ctx *c, wk_bit_source source,
                                              void (*deleter)(void *state), void *state);

/** What operators draw from when they are given no generator. Unless one was set, the context
 *  makes its own, with a seed from the operating system. The handle is borrowed from the context,
 *  until another is set. */
WK_API wk_generator *wk_default_generator(wk_ctx *c);

/** The context keeps a reference to it. NULL makes it start afresh. */
WK_API void wk_set_default_generator(wk_ctx *c, wk_generator *generator);

/** Takes the default generator to the start of a seed's stream. */
WK_API void wk_manual_seed(wk_ctx *c, uint64_t seed);

#endif
