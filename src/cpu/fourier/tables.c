#include "cpu/fourier/tables.h"

#include "base/threads.h"
#include "cpu/primitives.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CACHED_TABLES = 64, MAX_CACHED_BYTES = 128 << 20 };

/** One block from malloc, since it outlives any context. The arrays follow. */
typedef struct {
    wk_fourier_table table;
    atomic_int references;
    size_t bytes;
} entry;

static struct {
    wk_mutex lock;
    entry *entries[MAX_CACHED_TABLES]; // the most recently used first
    int count;
    size_t bytes;
} cache = {.lock = WK_MUTEX_INITIALIZER};

bool wk_is_smooth(int64_t n) {
    n >>= __builtin_ctzll((uint64_t)n);
    for (int factor = 3; n > 1 && factor <= WK_MAX_RADIX; factor += 2)
        while (n % factor == 0) n /= factor;
    return n == 1;
}

/** Writes exp(-2 pi i j / n), for j from 0 to n - 1, to reals `at` and `at + gap`. The angle is
 *  reduced in integers to an eighth of a turn, so that its rounding costs less than an ulp. */
static void put_root(void *reals, wk_dtype dtype, int64_t at, int64_t gap, int64_t j, int64_t n) {
    const int64_t quarters = (8 * j + n) / (2 * n);
    const double angle = 1.57079632679489661923 * ((double)(4 * j - quarters * n) / (double)n);
    const double cosine = cos(angle), sine = sin(angle);
    const double by_quarter[] = {cosine, -sine, -cosine, sine};
    for (int64_t part = 0; part < 2; part++) {
        const double value = by_quarter[(quarters + part) % 4];
        if (dtype == WK_FLOAT32)
            ((float *)reals)[at + part * gap] = (float)value;
        else
            ((double *)reals)[at + part * gap] = value;
    }
}

static void fill_radices(wk_fourier_table *t) {
    // Eights, but two fours in place of an eight and a two. The first stage has no twiddles to
    // multiply by, which saves the most for the largest radix.
    int64_t rest = t->n;
    for (int radix = WK_MAX_RADIX; radix > 1; radix--) {
        bool is_radix = radix == 8 || radix == 4 || radix == 2 || radix % 2;
        for (int factor = 3; factor < radix; factor += 2) is_radix &= radix % factor != 0;
        for (; is_radix && rest % radix == 0 && (radix != 8 || (rest & 31) != 16); rest /= radix)
            t->radices[t->stages++] = (uint8_t)radix;
    }
    t->places = t->more;
    for (int64_t j = 0; j < t->n; j++) {
        int64_t place = 0, digits = j;
        for (int i = t->stages; i--; digits /= t->radices[i])
            place = place * t->radices[i] + digits % t->radices[i];
        t->places[j] = (int32_t)place;
        put_root(t->roots, t->dtype, 2 * j, 1, j, t->n);
    }
}

static void fill_twiddles(wk_fourier_table *t) {
    const int64_t rows = t->other, columns = t->n / rows, lines = WK_TWIDDLE_LINES;
    for (int64_t row = 0; row < rows; row++)
        for (int64_t column = 0; column < lines; column++)
            put_root(t->roots, t->dtype, 2 * lines * row + column, lines, row * column % t->n,
                     t->n);
    for (int64_t column = 0; column < columns; column += lines)
        for (int64_t row = 0; row < rows; row++)
            put_root(t->more, t->dtype, 2 * (column / lines * rows + row), 1, row * column, t->n);
}

/** The spectrum is computed in float64. The caller's storages stay pinned meanwhile. */
static bool fill_chirp(wk_ctx *c, wk_fourier_table *t, const wk_fourier_problem *caller) {
    const int64_t n = t->n, length = t->other;
    const size_t bytes = 2 * (size_t)length * sizeof(double);
    double *line = wk_allocate_aligned(c, bytes);
    if (!line) return false;
    memset(line, 0, bytes);
    for (int64_t j = 0, square = 0; j < n; square = (square + 2 * j + 1) % (2 * n), j++) {
        put_root(t->roots, t->dtype, 2 * j, 1, square, 2 * n);
        double *behind = line + 2 * (j ? length - j : 0);
        put_root(behind, WK_FLOAT64, 0, 1, square, 2 * n);
        behind[1] = -behind[1];
        // A length under 2 n - 1 has room only for what the first outputs need.
        if (j && j <= length - n) memcpy(line + 2 * j, behind, 2 * sizeof(double));
    }
    const wk_fourier_problem problem = {.dtype = WK_FLOAT64,
                                        .scale = 1 / (double)length,
                                        .ndim = 1,
                                        .sizes = {length},
                                        .input = {(char *)line, caller->input.storage, {2}},
                                        .output = {(char *)line, caller->output.storage, {2}},
                                        .window.storage = caller->window.storage};
    const bool is_done = wk_cpu_fourier(c, &problem);
    if (t->dtype == WK_FLOAT64)
        memcpy(t->more, line, bytes);
    else
        wk_cpu_cast(wk_cpu_best_kernels(), t->dtype, t->more, WK_FLOAT64, line, 2 * length);
    wk_free_aligned(c->allocator, line, bytes);
    return is_done;
}

static entry *new_entry(wk_ctx *c, wk_fourier_table key, const wk_fourier_problem *problem) {
    int64_t roots = key.n, more = key.other; // complex numbers
    if (key.kind == WK_TABLE_RADICES) more = key.n / 2 + 1;
    if (key.kind == WK_TABLE_UNTANGLING) roots = key.n / 4 + 1;
    if (key.kind == WK_TABLE_TWIDDLES) {
        roots = key.other * WK_TWIDDLE_LINES;
        more = key.other * wk_divide_up(key.n / key.other, WK_TWIDDLE_LINES);
    }
    const size_t size = 2 * (size_t)wk_item_size(key.dtype);
    const size_t bytes = sizeof(entry) + WK_CACHE_LINE + (size_t)(roots + more) * size;
    entry *made = malloc(bytes);
    if (!made) return wk_fail(c, WK_ENOMEM, "cannot allocate %zu bytes for a table", bytes);
    made->table = key;
    made->bytes = bytes;
    atomic_init(&made->references, 1);

    wk_fourier_table *t = &made->table;
    t->roots = (char *)(made + 1) + -(uintptr_t)(made + 1) % WK_CACHE_LINE;
    t->more = (char *)t->roots + (size_t)roots * size;
    if (t->kind == WK_TABLE_RADICES) fill_radices(t);
    if (t->kind == WK_TABLE_TWIDDLES) fill_twiddles(t);
    for (int64_t j = 0; t->kind == WK_TABLE_UNTANGLING && j < roots; j++)
        put_root(t->roots, t->dtype, 2 * j, 1, j, t->n);
    if (t->kind != WK_TABLE_CHIRP || fill_chirp(c, t, problem)) return made;
    free(made);
    return NULL;
}

static void release(entry *e) {
    if (atomic_fetch_sub(&e->references, 1) == 1) free(e);
}

/** A child may inherit the cache in the middle of a change, so it starts another. */
static void forget_cache(void) {
    wk_mutex_init(&cache.lock);
    cache.count = 0;
    cache.bytes = 0;
}

static void watch_forks(void) { wk_on_fork_in_child(forget_cache); }

static void lock_cache(void) {
    static wk_once_flag once = WK_ONCE_INITIALIZER;
    wk_call_once(&once, watch_forks);
    wk_mutex_lock(&cache.lock);
}

static void evict_oldest(void) {
    entry *oldest = cache.entries[--cache.count];
    cache.bytes -= oldest->bytes;
    release(oldest);
}

/** Gives the caller a reference to an entry, and makes that the most recent. */
static void take(entry *e, int position) {
    for (; position > 0; position--) cache.entries[position] = cache.entries[position - 1];
    cache.entries[0] = e;
    atomic_fetch_add(&e->references, 1);
}

static entry *find(wk_fourier_table key) {
    entry *found = NULL;
    lock_cache();
    for (int i = 0; i < cache.count && !found; i++) {
        const wk_fourier_table *t = &cache.entries[i]->table;
        if (t->n != key.n || t->other != key.other || t->kind != key.kind || t->dtype != key.dtype)
            continue;
        found = cache.entries[i];
        take(found, i);
    }
    wk_mutex_unlock(&cache.lock);
    return found;
}

/** Two threads may each add the same table. One copy then ages out. */
static void add(entry *e) {
    if (e->bytes > MAX_CACHED_BYTES) return;
    lock_cache();
    while (cache.count == MAX_CACHED_TABLES || cache.bytes + e->bytes > MAX_CACHED_BYTES)
        evict_oldest();
    cache.bytes += e->bytes;
    take(e, cache.count++);
    wk_mutex_unlock(&cache.lock);
}

const wk_fourier_table *wk_hold_table(wk_ctx *c, wk_held_tables *held, wk_table_kind kind,
                                      int64_t n, int64_t other) {
    if (!wk_ready(c)) return NULL;
    const wk_fourier_table key = {kind, held->problem->dtype, n, .other = other};
    entry *e = find(key);
    if (!e && (e = new_entry(c, key, held->problem))) add(e);
    return e ? held->tables[held->count++] = &e->table : NULL;
}

void wk_release_tables(const wk_held_tables *held) {
    for (int i = 0; i < held->count; i++) release((entry *)held->tables[i]);
}

void wk_empty_table_cache(void) {
    lock_cache();
    while (cache.count) evict_oldest();
    wk_mutex_unlock(&cache.lock);
}
