/** An allocator for tests of memory use. */
#pragma once

#include <stdlib.h>
#include <wick/context.h>

typedef struct {
    size_t bytes, most_bytes;
    size_t total_bytes; // ever allocated, which for a composite is a measure of its work
} memory_use;

static inline void *allocate_and_count(void *state, size_t size, size_t alignment) {
    memory_use *use = state;
    void *block;
    if (posix_memalign(&block, alignment, size) != 0) return NULL;
    use->bytes += size;
    use->total_bytes += size;
    if (use->bytes > use->most_bytes) use->most_bytes = use->bytes;
    return block;
}

static inline void release_and_count(void *state, void *block, size_t size, size_t alignment) {
    (void)alignment;
    ((memory_use *)state)->bytes -= size;
    free(block);
}

static inline wk_allocator counting_allocator(memory_use *use) {
    return (wk_allocator){allocate_and_count, release_and_count, use};
}
