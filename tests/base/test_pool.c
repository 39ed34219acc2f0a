/** The thread pool, and what threads may share. */
#include "samples.h"

#include "base/lookahead.h"
#include "base/pool.h"
#include "base/rounds.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MAX_ITEMS = 5000, CALLERS = 4 };
#define LONG_JOB 1e8 // nanoseconds: enough for any number of threads

typedef struct {
    int64_t count, granule;
    atomic_bool has_bad_range;
    uint8_t visits[MAX_ITEMS]; // not atomic, so that a missing barrier shows as a race
} tally;

static void visit(void *job, int64_t begin, int64_t end) {
    tally *t = job;
    if (begin < 0 || begin >= end || end > t->count || begin % t->granule)
        t->has_bad_range = true;
    else
        for (int64_t i = begin; i < end; i++) t->visits[i]++;
}

static bool covers_once(int threads, int64_t count, int64_t granule, double nanoseconds) {
    tally t = {.count = count, .granule = granule};
    wk_parallel_for(threads, count, granule, nanoseconds, visit, &t);
    for (int64_t i = 0; i < count; i++)
        if (t.visits[i] != 1) return false;
    return !t.has_bad_range;
}

static bool covers_random_jobs(uint64_t seed, int jobs) {
    bool all = true;
    for (int i = 0; i < jobs; i++) {
        uint64_t bits = next_random(&seed);
        all &= covers_once(1 + (bits & 7), (int64_t)(bits >> 32) % MAX_ITEMS, 1 + (bits >> 3 & 63),
                           (double)(100 << (bits >> 9 & 15)));
    }
    return all;
}

static void pause_for(long milliseconds) {
    nanosleep(&(struct timespec){0, milliseconds * 1000000}, NULL);
}

typedef struct {
    atomic_int arrived;
    int wanted;
    atomic_bool gave_up;
} meeting;

static void wait_for_the_rest(void *job, int64_t begin, int64_t end) {
    (void)begin, (void)end;
    meeting *m = job;
    m->arrived++;
    for (int waited = 0; m->arrived < m->wanted && !m->gave_up; waited++) {
        pause_for(1);
        if (waited > 20000) m->gave_up = true;
    }
}

/** Whether that many threads are inside one job at once. */
static bool all_take_part(int threads) {
    meeting m = {.wanted = threads};
    wk_parallel_for(threads, threads, 1, LONG_JOB, wait_for_the_rest, &m);
    return !m.gave_up;
}

static void every_item_is_done_once(void **state) {
    (void)state;
    for (int threads = 1; threads <= 5; threads++)
        for (int64_t count = 0; count < 70; count++)
            assert_true(covers_once(threads, count, 1 + count % 3, LONG_JOB));
    assert_true(covers_random_jobs(10, 3000));
}

static void there_may_be_more_threads_than_processors(void **state) {
    (void)state;
    assert_true(all_take_part(24));
    for (int i = 0; i < 20; i++) assert_true(covers_once(WK_MAX_THREADS, MAX_ITEMS, 1, LONG_JOB));
}

static void sleeping_workers_wake(void **state) {
    (void)state;
    for (int i = 0; i < 20; i++) {
        assert_true(all_take_part(2 + i % 7));
        pause_for(i % 3);
    }
}

static void run_inner_job(void *failed, int64_t begin, int64_t end) {
    (void)begin, (void)end;
    if (!covers_once(4, 1000, 1, LONG_JOB)) *(atomic_bool *)failed = true;
}

static void a_job_may_start_another(void **state) {
    (void)state;
    atomic_bool failed = false;
    wk_parallel_for(4, 16, 1, LONG_JOB, run_inner_job, &failed);
    assert_false(failed);
}

/** Runs `function` on several threads at once. Each must return its argument. */
static void assert_all_succeed(void *(*function)(void *), void *argument) {
    pthread_t threads[CALLERS];
    void *results[CALLERS];
    for (int i = 0; i < CALLERS; i++)
        assert_false(pthread_create(&threads[i], NULL, function, argument));
    for (int i = 0; i < CALLERS; i++) pthread_join(threads[i], &results[i]);
    for (int i = 0; i < CALLERS; i++) assert_ptr_equal(results[i], argument);
}

static void *submit_jobs(void *next_seed) {
    return covers_random_jobs(++*(atomic_uint *)next_seed, 500) ? next_seed : NULL;
}

static void callers_may_come_at_once(void **state) {
    (void)state;
    atomic_uint next_seed = 0;
    assert_all_succeed(submit_jobs, &next_seed);
}

static void *compute_on_views(void *shared) {
    wk_ctx *c = wk_ctx_new(NULL);
    wk_set_threads(c, 3);
    bool right = true;
    for (int i = 0; i < 30; i++) {
        wk_tensor *part = wk_index(c, shared, WK_INDEX(WK_FROM(i), WK_NEW_AXIS));
        right &= wk_item_int(c, wk_select(c, wk_add(c, part, part), 0, 50000)) == 2 * (50000 + i);
        wk_unwind(c, 0, WK_KEEP_NONE);
    }
    wk_ctx_free(c);
    return right ? shared : NULL;
}

static void contexts_may_share_a_tensor(void **state) {
    assert_all_succeed(compute_on_views, counting(*state, 100000));
}

static void an_idle_pool_uses_no_processor(void **state) {
    (void)state;
    assert_true(all_take_part(4));
    pause_for(100);
    clock_t before = clock();
    pause_for(200);
    assert_in_range(clock() - before, 0,
                    CLOCKS_PER_SEC / 50); // a spinning worker takes ten times that
}

static void a_forked_child_gets_workers_of_its_own(void **state) {
    (void)state;
#if WK_TEST_CANNOT_FORK_THREADS
    skip();
#endif
    for (int i = 0; i < 4; i++) {
        assert_true(all_take_part(3));
        pause_for(i); // with the workers still spinning, and asleep
        pid_t child = fork();
        if (child == 0) {
            alarm(60);
            _exit(!(all_take_part(3) && covers_random_jobs(11, 50)));
        }
        int status;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_int_equal(status, 0);
    }
}

enum { ROUNDS = 3000, CELLS = 12 };

/** Each cell becomes a function of all those of the round before. */
static void mix_cells(void *job, int64_t round, int part, int parts) {
    uint64_t(*cells)[CELLS] = job;
    for (int i = CELLS * part / parts; i < CELLS * (part + 1) / parts; i++) {
        uint64_t mixed = (uint64_t)(round + i);
        for (int j = 0; j < CELLS; j++) mixed = mixed * 31 + cells[round % 2][j];
        cells[!(round % 2)][i] += mixed;
    }
}

static void mix_in_rounds(void *results, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; i++)
        wk_parallel_rounds((int)i + 1, ROUNDS, LONG_JOB, mix_cells,
                           (uint64_t(*)[2][CELLS])results + i);
}

static void a_round_sees_all_of_the_one_before(void **state) {
    (void)state;
    uint64_t alone[CALLERS][2][CELLS] = {0}, nested[CALLERS][2][CELLS] = {0};
    mix_in_rounds(alone, 0, CALLERS);
    wk_parallel_for(CALLERS, CALLERS, 1, LONG_JOB, mix_in_rounds, nested); // the pool is busy
    for (int i = 0; i < CALLERS; i++) {
        assert_memory_equal(alone[i], alone[0], sizeof *alone);
        assert_memory_equal(nested[i], alone[0], sizeof *alone);
    }
}

static void a_worker_learns_which_memory_comes_next(void **state) {
    (void)state;
    static wk_lookahead own;
    static char matrices[3][4096];
    wk_use_lookahead(&own);
    for (int job = 0; job < 9; job++) {
        wk_note_stream(matrices[job % 3], 1000);
        wk_note_stream(matrices[job % 3] + 1000, 1000);
        wk_guess_next_streams(&own);
        const uintptr_t next = job < 3 ? 0 : (uintptr_t)matrices[(job + 1) % 3];
        assert_int_equal(own.fetching[0].start, next);
        assert_int_equal(own.fetching[0].end, next ? next + 2000 : 0);
        for (int step = 0; step < 3; step++) wk_fetch_ahead(&own);
        assert_true(own.fetching[0].start >= own.fetching[0].end);
    }
    wk_use_lookahead(NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(every_item_is_done_once),
        CONTEXT_TEST(there_may_be_more_threads_than_processors),
        CONTEXT_TEST(a_worker_learns_which_memory_comes_next),
        CONTEXT_TEST(sleeping_workers_wake),
        CONTEXT_TEST(a_job_may_start_another),
        CONTEXT_TEST(a_round_sees_all_of_the_one_before),
        CONTEXT_TEST(callers_may_come_at_once),
        CONTEXT_TEST(contexts_may_share_a_tensor),
        CONTEXT_TEST(an_idle_pool_uses_no_processor),
        CONTEXT_TEST(a_forked_child_gets_workers_of_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
