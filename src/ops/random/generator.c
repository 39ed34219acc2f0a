/** Generators, and the bits that each call takes from one. */
#include "base/entropy.h"
#include "base/threads.h"
#include "ops/random/random.h"

#include <wick/generator.h>

struct wk_generator {
    wk_object object;
    const wk_allocator *allocator;
    wk_mutex lock; // of the seed and offset, or of the source's state
    uint64_t seed, offset;
    bool is_unseeded;    // seeded by the system, so a forked child reseeds it
    unsigned generation; // of the process that took that seed

    wk_bit_source source; // NULL for Philox
    void (*deleter)(void *state);
    void *state;
};

static unsigned generation; // forks since wick first took a seed from the system

static void count_fork(void) { generation++; }
static void watch_forks(void) { wk_on_fork_in_child(count_fork); }

static void destroy(wk_object *object) {
    wk_generator *self = (wk_generator *)object;
    if (self->deleter) self->deleter(self->state);
    wk_mutex_destroy(&self->lock);
    wk_free(self->allocator, self, sizeof *self);
}

/** A new generator. The caller owns its one reference. */
static wk_generator *make(wk_ctx *c, uint64_t seed) {
    wk_generator *self = wk_ready(c) ? wk_allocate(c, sizeof *self) : NULL;
    if (!self) return NULL;
    *self = (wk_generator){.allocator = c->allocator, .lock = WK_MUTEX_INITIALIZER, .seed = seed};
    wk_object_init(&self->object, destroy);
    return self;
}

wk_generator *wk_generator_new(wk_ctx *c, uint64_t seed) {
    wk_generator *self = wk_ready(c) && wk_scope_reserve(c, 1) ? make(c, seed) : NULL;
    if (self) wk_scope_push(c, &self->object);
    return self;
}

wk_generator *wk_generator_from_source(wk_ctx *c, wk_bit_source source,
                                       void (*deleter)(void *state), void *state) {
    if (!wk_ready(c)) return NULL;
    if (!source) return wk_fail(c, WK_ETYPE, "wk_generator_from_source: the source is NULL");
    wk_generator *self = wk_generator_new(c, 0);
    if (!self) return NULL;
    self->source = source;
    self->deleter = deleter;
    self->state = state;
    return self;
}

uint64_t wk_system_seed(wk_ctx *c) {
    uint64_t seed = 0;
    const int error = wk_ready(c) ? wk_system_entropy(&seed, sizeof seed) : 0;
    if (!error) return seed;
    wk_report_system(c, error, "the operating system gave no seed");
    return 0;
}

static wk_generator *mark_unseeded(wk_generator *self) {
    static wk_once_flag once = WK_ONCE_INITIALIZER;
    if (!self) return NULL;
    wk_call_once(&once, watch_forks);
    self->is_unseeded = true;
    self->generation = generation;
    return self;
}

wk_generator *wk_generator_unseeded(wk_ctx *c) {
    return mark_unseeded(wk_generator_new(c, wk_system_seed(c)));
}

/** Locks the seed and offset. Forked workers that nobody seeded must not all draw the same. */
static bool lock_seed(wk_ctx *c, wk_generator *self) {
    wk_mutex_lock(&self->lock);
    if (!self->is_unseeded || self->generation == generation) return true;
    uint64_t seed = wk_system_seed(c);
    if (!wk_ready(c)) {
        wk_mutex_unlock(&self->lock);
        return false;
    }
    self->seed = seed;
    self->offset = 0;
    self->generation = generation;
    return true;
}

wk_generator *wk_default_generator(wk_ctx *c) {
    if (!wk_ready(c)) return NULL;
    if (!c->default_generator) c->default_generator = mark_unseeded(make(c, wk_system_seed(c)));
    return c->default_generator;
}

void wk_set_default_generator(wk_ctx *c, wk_generator *generator) {
    if (!wk_ready(c)) return;
    wk_generator *former = c->default_generator;
    c->default_generator = wk_retain(generator);
    wk_release(former);
}

/** Locks and returns the given generator, or the default one; NULL and an error if it has no
 *  seed. */
static wk_generator *lock_state(wk_ctx *c, wk_generator *given) {
    wk_generator *self = given && wk_ready(c) ? given : wk_default_generator(c);
    if (!self) return NULL;
    if (self->source)
        return wk_fail(c, WK_EVALUE, "a generator with a source of its own has no seed or offset");
    return lock_seed(c, self) ? self : NULL;
}

bool wk_generator_get_state(wk_ctx *c, wk_generator *generator, uint64_t *seed, uint64_t *offset) {
    wk_generator *self = lock_state(c, generator);
    if (!self) return false;
    if (seed) *seed = self->seed;
    if (offset) *offset = self->offset;
    wk_mutex_unlock(&self->lock);
    return true;
}

void wk_generator_set_state(wk_ctx *c, wk_generator *generator, uint64_t seed, uint64_t offset) {
    wk_generator *self = lock_state(c, generator);
    if (!self) return;
    self->seed = seed;
    self->offset = offset;
    self->is_unseeded = false;
    wk_mutex_unlock(&self->lock);
}

void wk_manual_seed(wk_ctx *c, uint64_t seed) {
    if (wk_ready(c) && !c->default_generator) // the system's seed would go unused
        c->default_generator = make(c, seed);
    else
        wk_generator_set_state(c, NULL, seed, 0);
}

static bool read_source(wk_ctx *c, wk_generator *self, uint32_t *words, int64_t count) {
    return self->source(self->state, words, (size_t)count) ||
           wk_fail(c, WK_EIO, "the generator's source of bits failed");
}

/** A source cannot be read out of order, so rejected words are replaced before a back end runs. */
static bool replace_rejected(wk_ctx *c, wk_generator *self, const wk_law *law, uint32_t *words,
                             int64_t count) {
    const int step = 1 + law->is_wide;
    uint64_t integer;
    for (int64_t i = 0; i < count; i += step)
        for (int attempt = 1; !wk_integer_of(law, words + i, &integer); attempt++) {
            if (attempt == WK_ATTEMPTS)
                return wk_fail(
                    c, WK_EVALUE,
                    "the generator's source is not random: %d draws in a row were rejected",
                    WK_ATTEMPTS);
            if (!read_source(c, self, words + i, step)) return false;
        }
    return true;
}

static wk_tensor *words_from_source(wk_ctx *c, wk_generator *self, const wk_law *law, int64_t count,
                                    const wk_backend *backend) {
    wk_tensor *words = wk_tensor_new(c, wk_backend_for(c, WK_CPU), WK_UINT32, 1, &count, NULL);
    if (!words) return NULL;
    uint32_t *data = (uint32_t *)wk_tensor_data(words);
    wk_mutex_lock(&self->lock);
    bool is_read = read_source(c, self, data, count) &&
                   (!law->rejected || replace_rejected(c, self, law, data, count));
    wk_mutex_unlock(&self->lock);
    if (!is_read) return NULL;
    return wk_op_to(c, words, backend->device, WK_NO_DTYPE, false, false, WK_PRESERVE_FORMAT);
}

bool wk_next_stream(wk_ctx *c, wk_generator *generator, const wk_law *law, int64_t count,
                    const wk_backend *backend, wk_stream *stream) {
    wk_generator *self = generator ? generator : wk_default_generator(c);
    if (!self) return false;
    *stream = (wk_stream){0};
    if (self->source) {
        if (count)
            stream->words = words_from_source(c, self, law, wk_words_needed(law, count), backend);
        return wk_ready(c);
    }
    if (!lock_seed(c, self)) return false;
    stream->seed = self->seed;
    stream->offset = self->offset++;
    wk_mutex_unlock(&self->lock);
    return true;
}
