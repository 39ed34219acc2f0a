/** Measuring the processor's limits. Other work can only lengthen a turn, so the fastest counts. */
#include "cpu/peak/measure.h"

#include "base/platform.h"
#include "base/pool.h"
#include "cpu/peak/kernels.h"

#include <string.h>
#include <wick/profile.h>

struct wk_peak_kernels wk_cpu_peak_kernels;

enum {
    MIN_TURNS = 4,
    MAX_SECONDS = 3600,
    TURN_NANOSECONDS = 200000, // roughly; long beside the start of a job
    STEPS_IN_A_TURN = 50000,
    MIN_BYTES_IN_A_TURN = 16 << 20, // for each thread
};

bool wk_check_measuring_time(wk_ctx *c, double seconds) {
    if (!wk_ready(c)) return false;
    return (seconds >= 0 && seconds <= MAX_SECONDS) ||
           wk_fail(c, WK_EVALUE, "the time to measure for must be from 0 to %d seconds, not %g",
                   MAX_SECONDS, seconds);
}

/** The least time of a job that has an item for each thread. */
static double fastest_turn(wk_ctx *c, wk_range_function function, void *job, double seconds) {
    wk_cpu_best_kernels();
    wk_long_work_begin(c);
    int64_t least = INT64_MAX, now = wk_now();
    for (int64_t turn = 0, end = now + (int64_t)(seconds * 1e9); turn < MIN_TURNS || now < end;
         turn++) {
        const int64_t start = now;
        wk_parallel_for(c->threads, c->threads, 1, (double)c->threads * TURN_NANOSECONDS, function,
                        job);
        now = wk_now();
        least = wk_imin(least, now - start);
    }
    wk_long_work_end(c);
    return (double)wk_imax(least, 1);
}

static void multiply(WK_UNUSED void *job, int64_t begin, int64_t end) {
    wk_cpu_peak_kernels.multiply_add((end - begin) * STEPS_IN_A_TURN);
}

double wk_peak_gflops(wk_ctx *c, double seconds) {
    if (!wk_check_measuring_time(c, seconds)) return 0;
    const double nanoseconds = fastest_turn(c, multiply, NULL, seconds);
    return wk_cpu_peak_kernels.multiply_add(1) * STEPS_IN_A_TURN * c->threads / nanoseconds;
}

typedef struct {
    char *data;
    size_t share, repeats; // of one thread
} reading;

static void read_shares(void *context, int64_t begin, int64_t end) {
    const reading *job = context;
    for (size_t i = (size_t)begin; i < (size_t)end; i++)
        for (size_t repeat = 0; repeat < job->repeats; repeat++)
            wk_cpu_peak_kernels.read(job->data + i * job->share, job->share);
}

double wk_read_bandwidth(wk_ctx *c, size_t bytes, double seconds) {
    if (!wk_check_measuring_time(c, seconds)) return 0;
    const size_t threads = (size_t)c->threads, granules = bytes / threads / WK_READ_GRANULE;
    reading job = {.share = (granules ? granules : 1) * WK_READ_GRANULE};
    job.repeats = 1 + MIN_BYTES_IN_A_TURN / job.share;
    const size_t size = job.share * threads;
    if (!(job.data = wk_allocate_aligned(c, size))) return 0;
    memset(job.data, 1, size); // pages that were never written are all one page of zeros
    const double nanoseconds = fastest_turn(c, read_shares, &job, seconds);
    wk_free_aligned(c->allocator, job.data, size);
    return (double)size * (double)job.repeats / nanoseconds;
}
