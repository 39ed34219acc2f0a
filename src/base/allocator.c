#include "base/allocator.h"

#include "base/platform.h"

#include <pthread.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <wick/runtime.h>

#if defined(WK_ADDRESS_SANITIZER) // which must still see a use after free, or past the end
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
#endif

enum {
    MAX_BLOCKS = 256, // the cache is searched linearly
    DEFAULT_CACHE_BYTES = 512 << 20,
    PAGE_BYTES = 4096,
    SIZE_CLASSES = 8 * 64,
    IDLE_BYTES = 4 << 20, // of blocks that may never be wanted again; see make_room
};

/** What has happened to the blocks of a size. */
typedef enum { UNTRIED, GIVEN_UP, MISSED } size_history;

// Another library cannot empty the cache when its allocation fails. So under a limit on the
// process's memory, the cache takes only 1 / HEADROOM_SHARE of what is left.
enum { HEADROOM_SHARE = 16 };

// The limits are read again when this much has been freed, and the use of memory at most this
// often.
enum { BYTES_BETWEEN_CHECKS = 16 << 20, NANOSECONDS_BETWEEN_READINGS = 10000000 };

typedef struct {
    void *start;
    size_t size;
} block;

static struct {
    pthread_mutex_t lock;
    block blocks[MAX_BLOCKS]; // oldest first
    int count;
    size_t bytes, limit;
    uint8_t histories[SIZE_CLASSES];

    size_t allowance; // what the process's limits leave for the cache
    size_t freed_since_check;
    wk_memory_sizes process_limits;
    int64_t read_at;
} cache = {.lock = PTHREAD_MUTEX_INITIALIZER, .limit = DEFAULT_CACHE_BYTES, .allowance = SIZE_MAX};

static void lock_cache(void) { pthread_mutex_lock(&cache.lock); }
static void unlock_cache(void) { pthread_mutex_unlock(&cache.lock); }

/** A child must not inherit the lock from a thread that it does not have. */
__attribute__((constructor)) static void hold_cache_over_fork(void) {
    pthread_atfork(lock_cache, unlock_cache, unlock_cache);
}

/** Eight sizes for each power of two, so that a tensor that grows slowly finds its last block. */
static size_t size_class(size_t size) {
    size_t step = (size_t)1 << (63 - __builtin_clzll(size) - 3);
    return (size + step - 1) & ~(step - 1);
}

static void *system_allocate(size_t size, size_t alignment) {
    if (size >= WK_HUGE_PAGE) return wk_map_pages(size);
    if (alignment <= alignof(max_align_t)) return malloc(size);
    void *start;
    return posix_memalign(&start, alignment, size) ? NULL : start;
}

static void system_free(block freed) {
    ASAN_UNPOISON_MEMORY_REGION(freed.start, freed.size);
    if (freed.size >= WK_HUGE_PAGE)
        wk_unmap_pages(freed.start, freed.size);
    else
        free(freed.start);
}

static block remove_block(int index) {
    block removed = cache.blocks[index];
    cache.count--;
    cache.bytes -= removed.size;
    memmove(&cache.blocks[index], &cache.blocks[index + 1],
            (size_t)(cache.count - index) * sizeof(block));
    return removed;
}

static void shrink_cache(size_t bytes, int count) {
    while (cache.bytes > bytes || cache.count > count) system_free(remove_block(0));
}

static uint8_t *history_of(size_t size) {
    const int log = 63 - __builtin_clzll(size);
    return &cache.histories[8 * log + (int)(size >> (log - 3) & 7)];
}

/** Gives up as much as is about to be allocated, so that work whose sizes keep changing does not
 *  leave a block of each. A size that is then missed is kept from there on, so loops settle. */
static void make_room(size_t size) {
    if (*history_of(size) == GIVEN_UP) *history_of(size) = MISSED;
    for (size_t i = 0, freed = 0; i < (size_t)cache.count && freed < size;) {
        uint8_t *history = history_of(cache.blocks[i].size);
        if (*history == MISSED || cache.bytes <= IDLE_BYTES) {
            i++;
            continue;
        }
        *history = GIVEN_UP;
        freed += cache.blocks[i].size;
        system_free(remove_block((int)i));
    }
}

static void *take_cached(size_t size) {
    void *found = NULL;
    lock_cache();
    for (int i = cache.count - 1; i >= 0 && !found; i--)
        if (cache.blocks[i].size == size) found = remove_block(i).start;
    if (!found) make_room(size);
    unlock_cache();
    return found;
}

static void *allocate_or_empty_cache(size_t size, size_t alignment) {
    void *start = system_allocate(size, alignment);
    if (WK_LIKELY(start)) return start;
    wk_empty_cache();
    return system_allocate(size, alignment);
}

static void *allocate(void *state, size_t size, size_t alignment) {
    (void)state;
    if (size <= WK_MAX_UNCACHED_BYTES) return allocate_or_empty_cache(size, alignment);
    if (size > PTRDIFF_MAX) return NULL;

    size_t rounded = size_class(size);
    void *start = take_cached(rounded);
    // Page alignment avoids 4K aliasing. malloc would start each block a few cache lines after the
    // last, modulo a page, and then a kernel's loads wait for stores that only seem to overlap
    // them.
    if (!start) start = allocate_or_empty_cache(rounded, PAGE_BYTES);
    if (!start) return NULL;
    ASAN_POISON_MEMORY_REGION(start, rounded);
    ASAN_UNPOISON_MEMORY_REGION(start, size);
    return start;
}

static size_t min_size(size_t a, size_t b) { return a < b ? a : b; }

/** What would be left under a limit if the cache were empty. */
static size_t headroom(size_t limit, size_t used) {
    used -= min_size(used, cache.bytes);
    return limit - min_size(limit, used);
}

static void check_process_limits(void) {
    cache.freed_since_check = 0;
    const wk_memory_sizes limits = wk_memory_limits();
    const bool has_changed = memcmp(&limits, &cache.process_limits, sizeof limits) != 0;
    cache.process_limits = limits;
    if (min_size(limits.address_space, min_size(limits.data, limits.resident)) == SIZE_MAX) {
        cache.allowance = SIZE_MAX;
        return;
    }
    const int64_t now = wk_now();
    if (!has_changed && now - cache.read_at < NANOSECONDS_BETWEEN_READINGS) return;
    cache.read_at = now;
    const wk_memory_sizes used = wk_memory_in_use();
    const size_t left = min_size(
        headroom(limits.address_space, used.address_space),
        min_size(headroom(limits.data, used.data), headroom(limits.resident, used.resident)));
    cache.allowance = left / HEADROOM_SHARE;
}

static void release(void *state, void *start, size_t size, size_t alignment) {
    (void)state, (void)alignment;
    if (size <= WK_MAX_UNCACHED_BYTES) {
        free(start);
        return;
    }
    block freed = {start, size_class(size)};
    ASAN_POISON_MEMORY_REGION(freed.start, freed.size);

    lock_cache();
    cache.freed_since_check += freed.size;
    if (cache.freed_since_check >= BYTES_BETWEEN_CHECKS) check_process_limits();
    const size_t limit = min_size(cache.limit, cache.allowance);
    const bool kept = freed.size <= limit;
    shrink_cache(kept ? limit - freed.size : limit, MAX_BLOCKS - kept);
    if (kept) {
        cache.blocks[cache.count++] = freed;
        cache.bytes += freed.size;
    }
    unlock_cache();
    if (!kept) system_free(freed);
}

const wk_allocator wk_caching_allocator = {allocate, release, NULL};

void wk_set_cache_limit(size_t bytes) {
    lock_cache();
    cache.limit = bytes;
    shrink_cache(bytes, MAX_BLOCKS);
    unlock_cache();
}

size_t wk_cached_bytes(void) {
    lock_cache();
    size_t bytes = cache.bytes;
    unlock_cache();
    return bytes;
}

void wk_empty_cache(void) {
    lock_cache();
    shrink_cache(0, 0);
    unlock_cache();
}
