/** The fill primitive: a buffer of words at a time, which a second loop turns into values. */
#include "cpu/random/primitives.h"

#include <stdalign.h>
#include <string.h>

enum {
    CHUNK_WORDS = WK_STAGE_BYTES / sizeof(uint32_t),
    ATTEMPT_SHIFT = 56,       // the number of a retry goes in the top byte of Philox's counter
    WORDS_WORTH_A_BLOCK = 64, // a vector loop makes as many in the time of one block on its own
};

#define NANOSECONDS_FOR_A_WORD 0.4

typedef struct {
    const wk_cpu_kernels *kernels;
    const wk_law *law;
    const wk_stream *stream;
    const uint32_t *given_words;
    const char *chances;
    char *target;
    wk_dtype dtype;
} fill_job;

static void load_words(const fill_job *job, int64_t start, int count, uint32_t *words) {
    int64_t first = start << job->law->is_wide;
    int needed = (int)wk_words_needed(job->law, count);
    if (needed % WK_WORD_GRANULE) // vector loops read to the end of the granule
        memset(words + needed - needed % WK_WORD_GRANULE, 0, WK_WORD_GRANULE * sizeof *words);
    if (job->given_words)
        memcpy(words, job->given_words + first, (size_t)needed * sizeof *words);
    else
        job->kernels->random->philox(job->stream, (uint64_t)first / 4, words, needed);
}

static void fill_reals(const fill_job *job, int64_t start, int count, const uint32_t *words) {
    alignas(WK_CACHE_LINE) char staged[WK_STAGE_BYTES];
    const wk_dtype computed = wk_law_dtype(job->law);
    const int64_t size = wk_item_size(computed);
    const bool is_whole = count * size % (WK_WORD_GRANULE * (int64_t)sizeof *words) == 0;

    const char *chances = job->chances ? job->chances + start * size : NULL;
    if (chances && !is_whole) {
        memset(staged, 0, sizeof staged);
        chances = memcpy(staged, chances, (size_t)(count * size));
    }
    char *target = job->target + start * wk_item_size(job->dtype);
    bool is_direct = is_whole && job->dtype == computed;
    job->kernels->random->reals[job->law->is_wide](job->law, job->dtype, words, chances,
                                                   is_direct ? target : staged, count);
    if (is_direct) return;
    if (job->dtype == computed)
        memcpy(target, staged, (size_t)(count * size));
    else
        wk_cpu_cast(job->kernels, job->dtype, target, computed, staged, count);
}

/** Gives each element the words of its first attempt that is not rejected. */
static void replace_rejected(const fill_job *job, int64_t start, int count, uint32_t *words) {
    alignas(WK_CACHE_LINE) uint32_t fresh[CHUNK_WORDS];
    const wk_law law = *job->law;
    const int step = 1 + law.is_wide, word_count = count * step;
    uint64_t integer;
    int pending[CHUNK_WORDS], left = 0; // by their first words
    for (int at = 0; at < word_count; at += step) {
        pending[left] = at;
        left += !wk_integer_of(&law, words + at, &integer);
    }
    for (uint64_t attempt = 1; left && attempt < WK_ATTEMPTS; attempt++) {
        uint64_t block = attempt << ATTEMPT_SHIFT | (uint64_t)start * (uint64_t)step / 4;
        bool are_many = left * WORDS_WORTH_A_BLOCK > word_count;
        if (are_many) job->kernels->random->philox(job->stream, block, fresh, word_count);
        int still = 0;
        for (int i = 0; i < left; i++) {
            int at = pending[still] = pending[i];
            if (!are_many)
                job->kernels->random->philox_block(job->stream, block + (uint64_t)at / 4,
                                                   fresh + at - at % 4);
            words[at] = fresh[at];
            words[at + law.is_wide] = fresh[at + law.is_wide];
            still += !wk_integer_of(&law, fresh + at, &integer);
        }
        left = still;
    }
}

/** Writes int32 or int64. False if any words are rejected. */
static bool to_integers(const fill_job *job, const uint32_t *words, wk_dtype dtype, void *values,
                        int count) {
    const struct wk_random_kernels *kernels = job->kernels->random;
    if (dtype == WK_INT32) return kernels->integers_32(job->law, words, values, count);
    if (!job->law->is_wide) return kernels->integers_64(job->law, words, values, count);
    const wk_law law = *job->law;
    bool are_accepted = true;
    for (int64_t i = 0; i < count; i++)
        are_accepted &= wk_integer_of(&law, words + 2 * i, (uint64_t *)values + i);
    return are_accepted;
}

/** Whether the integers can be drawn as int32, which converts faster than int64. */
static bool fit_int32(const wk_law *law, wk_dtype dtype) {
    if (law->is_wide) return false;
    if (wk_category_of(dtype) != WK_FLOATING) return wk_item_size(dtype) <= 4;
    int64_t first = (int64_t)law->first;
    return first >= INT32_MIN && first <= INT32_MAX - (int64_t)law->reach;
}

static void fill_integers(const fill_job *job, int64_t start, int count, uint32_t *words) {
    alignas(WK_CACHE_LINE) uint64_t staged[CHUNK_WORDS];
    wk_dtype drawn = fit_int32(job->law, job->dtype) ? WK_INT32 : WK_INT64;
    void *target = job->target + start * wk_item_size(job->dtype);
    bool is_direct = wk_category_of(job->dtype) == WK_INTEGRAL &&
                     wk_item_size(job->dtype) == wk_item_size(drawn);
    void *values = is_direct ? target : staged;
    if (!to_integers(job, words, drawn, values, count)) {
        replace_rejected(job, start, count, words);
        to_integers(job, words, drawn, values, count);
    }
    if (!is_direct) wk_cpu_cast(job->kernels, job->dtype, target, drawn, staged, count);
}

static void fill_range(void *argument, int64_t begin, int64_t end) {
    const fill_job *job = argument;
    alignas(WK_CACHE_LINE) uint32_t words[CHUNK_WORDS];
    const int chunk = CHUNK_WORDS >> job->law->is_wide;
    for (int64_t start = begin; start < end; start += chunk) {
        int count = (int)wk_imin(chunk, end - start);
        load_words(job, start, count, words);
        if (job->law->distribution == WK_INTEGERS)
            fill_integers(job, start, count, words);
        else
            fill_reals(job, start, count, words);
    }
}

bool wk_cpu_fill_random(wk_ctx *c, wk_tensor *target, const wk_law *law, const wk_stream *stream) {
    fill_job job = {
        .kernels = wk_cpu_best_kernels(),
        .law = law,
        .stream = stream,
        .given_words = stream->words ? (const uint32_t *)wk_tensor_data(stream->words) : NULL,
        .chances = law->chances ? wk_tensor_data(law->chances) : NULL,
        .target = wk_tensor_data(target),
        .dtype = target->dtype,
    };
    int64_t count = wk_tensor_numel(target);
    double nanoseconds = (double)count * (1 + law->is_wide) * NANOSECONDS_FOR_A_WORD;
    wk_storage *storages[] = {target->storage, law->chances ? law->chances->storage : NULL};
    wk_cpu_work work = wk_cpu_begin(c, nanoseconds, storages, law->chances ? 2 : 1);
    wk_parallel_for(c->threads, count, CHUNK_WORDS, nanoseconds, fill_range, &job);
    wk_cpu_end(work);
    return true;
}
