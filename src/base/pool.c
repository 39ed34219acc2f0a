/** Each thread of a job owns an equal share of the items, so that successive calls find their data
 *  in the same core's cache. It takes that share in chunks and then steals from the other shares,
 *  so no thread waits for a worker that is asleep or has lost its processor. */
#include "base/pool.h"

#include "base/lookahead.h"
#include "base/platform.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <wick/context.h>

// All in nanoseconds.
enum {
    MIN_SHARE = 700, // handing over less work than this costs more than it saves
    MIN_OVERSUBSCRIBED_SHARE =
        200000,           // the same for threads that have to take turns on a processor
    CHUNK_TIME = 8000,    // how much work is claimed at once
    WORTH_WAKING = 20000, // a shorter job is over before a sleeping worker is up
    SPIN_TIME = 100000,   // how long a worker spins for the next job before it sleeps
    YIELD_AFTER = 20000,  // how long the caller spins for workers before it offers its processor
};

enum {
    WORKER_STACK_BYTES = 1 << 20, // kernels keep buffers on the stack; musl's default is 128 KiB
    SPINS_PER_CLOCK_READ = 64,    // reading the clock costs more than a spin does
};

// pool.state packs three fields into one atomic word: the job's epoch, the number of threads that
// are invited to join it (0 once the caller has run out of work), and the number of workers that
// are active in it. Only an active worker may read the job's fields.
#define ACTIVE_MASK UINT64_C(0xffff)
#define INVITED_SHIFT 16
#define INVITED_MASK (UINT64_C(0xffff) << INVITED_SHIFT)
#define EPOCH_SHIFT 32

typedef struct {
    alignas(2 * WK_CACHE_LINE) _Atomic int64_t next; // processors fetch lines in pairs
    int64_t end;
} share;

/** The condition variable that an idle worker waits on. */
typedef struct {
    alignas(WK_CACHE_LINE) atomic_bool asleep;
    pthread_mutex_t lock;
    pthread_cond_t wakeup;
} sleeper;

static struct {
    alignas(2 * WK_CACHE_LINE) _Atomic uint64_t state;
    wk_range_function function;
    void *job;
    int64_t chunk;
    uint64_t float_mode; // the caller's, or results would depend on who did which chunk
    int threads;

    // The rest belongs to the caller that holds `busy`.
    alignas(2 * WK_CACHE_LINE) atomic_bool busy;
    int workers; // numbered from 1; the caller is thread 0
    uint64_t epoch;
    int64_t last_job_without_workers;

    share shares[WK_MAX_THREADS];
    sleeper sleepers[WK_MAX_THREADS];
} pool;

static pthread_once_t set_up_once = PTHREAD_ONCE_INIT;
static int processors, default_threads;

/** The child of a fork has none of the workers, and starts its own when it needs them. */
static void forget_workers(void) {
    pool.workers = 0;
    atomic_store(&pool.state, 0);
    atomic_store(&pool.busy, false);
}

static void set_up(void) {
    processors = wk_usable_processors();
    const char *setting = getenv("WICK_THREADS");
    char *end = NULL;
    long asked = setting ? strtol(setting, &end, 10) : 0;
    long threads = asked >= 1 && !*end ? asked : processors;
    default_threads = threads < WK_MAX_THREADS ? (int)threads : WK_MAX_THREADS;
    pthread_atfork(NULL, NULL, forget_workers);
}

int wk_pool_default_threads(void) {
    pthread_once(&set_up_once, set_up);
    return default_threads;
}

int wk_pool_processors(void) {
    pthread_once(&set_up_once, set_up);
    return processors;
}

static void do_shares(int thread) {
    for (int i = 0; i < pool.threads; i++) {
        share *from = &pool.shares[(thread + i) % pool.threads];
        while (atomic_load_explicit(&from->next, memory_order_relaxed) < from->end) {
            int64_t begin =
                atomic_fetch_add_explicit(&from->next, pool.chunk, memory_order_relaxed);
            if (begin >= from->end) break;
            pool.function(pool.job, begin,
                          from->end - begin < pool.chunk ? from->end : begin + pool.chunk);
        }
    }
}

static int invited_threads(uint64_t state) {
    return (int)((state & INVITED_MASK) >> INVITED_SHIFT);
}

static void wake(int worker) {
    sleeper *other = &pool.sleepers[worker];
    if (!atomic_load(&other->asleep)) return;
    pthread_mutex_lock(&other->lock);
    atomic_store(&other->asleep, false);
    pthread_mutex_unlock(&other->lock);
    pthread_cond_signal(&other->wakeup);
}

/** Waking takes microseconds, so it spreads as a tree: each thread wakes two more. */
static void wake_next_of(int thread, int threads) {
    for (int next = 2 * thread + 1; next <= 2 * thread + 2 && next < threads; next++) wake(next);
}

static void sleep_until_woken(int worker, uint64_t done_epoch) {
    sleeper *own = &pool.sleepers[worker];
    pthread_mutex_lock(&own->lock);
    atomic_store(&own->asleep, true);
    // The caller writes pool.state and then reads `asleep`, while this thread does the reverse. So
    // at least one of them sees the other's write, and no wakeup is lost.
    uint64_t state = atomic_load(&pool.state);
    if (state >> EPOCH_SHIFT != done_epoch && worker < invited_threads(state))
        atomic_store(&own->asleep, false);
    while (atomic_load(&own->asleep)) pthread_cond_wait(&own->wakeup, &own->lock);
    pthread_mutex_unlock(&own->lock);
}

/** Waits for a job later than `done_epoch`, becomes active in it, and returns its epoch. */
static uint64_t enter_next_job(int worker, uint64_t done_epoch, wk_lookahead *lookahead) {
    int64_t idle_since = 0;
    for (unsigned spins = 1;; spins++) {
        uint64_t state = atomic_load_explicit(&pool.state, memory_order_relaxed);
        if (state >> EPOCH_SHIFT != done_epoch && worker < invited_threads(state) &&
            atomic_compare_exchange_weak_explicit(&pool.state, &state, state + 1,
                                                  memory_order_acquire, memory_order_relaxed))
            return state >> EPOCH_SHIFT;

        wk_fetch_ahead(lookahead);
        wk_spin_pause();
        if (spins % SPINS_PER_CLOCK_READ) continue;
        int64_t now = wk_now();
        if (!idle_since) idle_since = now;
        // With more threads than processors, spinning only keeps another from its work.
        if (now - idle_since < SPIN_TIME && worker < processors) continue;
        sleep_until_woken(worker, done_epoch);
        idle_since = 0;
    }
}

static _Thread_local void *idle_scratch;

void *wk_borrow_worker_scratch(size_t bytes) {
    void *scratch = bytes <= WK_HUGE_PAGE ? idle_scratch : NULL;
    if (scratch) idle_scratch = NULL;
    return scratch;
}

void wk_return_worker_scratch(void *scratch) { idle_scratch = scratch; }

static void *run_worker(void *own_sleeper) {
    int worker = (int)((sleeper *)own_sleeper - pool.sleepers);
    uint64_t float_mode = wk_float_mode();
    idle_scratch = wk_map_pages(WK_HUGE_PAGE);
    wk_lookahead lookahead = {0};
    wk_use_lookahead(&lookahead);
    for (uint64_t epoch = UINT64_MAX;;) {
        epoch = enter_next_job(worker, epoch, &lookahead);
        wake_next_of(worker, pool.threads);
        if (pool.float_mode != float_mode) wk_set_float_mode(float_mode = pool.float_mode);
        do_shares(worker);
        atomic_fetch_sub_explicit(&pool.state, 1, memory_order_release);
        wk_guess_next_streams(&lookahead);
    }
    return NULL;
}

static void start_workers(int wanted) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes)) return;
    pthread_attr_setstacksize(&attributes, WORKER_STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);

    // The program's handlers expect its own threads. Signals for faults stay unblocked.
    sigset_t blocked, before;
    sigfillset(&blocked);
    const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};
    for (size_t i = 0; i < WK_COUNT_OF(faults); i++) sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);

    for (pthread_t thread; pool.workers < wanted; pool.workers++) {
        sleeper *other = &pool.sleepers[pool.workers + 1];
        atomic_store(&other->asleep, false);
        pthread_mutex_init(&other->lock, NULL);
        pthread_cond_init(&other->wakeup, NULL);
        if (pthread_create(&thread, &attributes, run_worker, other)) break;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
}

/** A short job wakes workers only if it follows another closely, since more are then likely. */
static bool workers_are_wanted(double nanoseconds) {
    bool awake =
        pool.workers && !atomic_load_explicit(&pool.sleepers[1].asleep, memory_order_relaxed);
    if (awake || nanoseconds >= WORTH_WAKING) return true;
    int64_t last = pool.last_job_without_workers;
    pool.last_job_without_workers = wk_now();
    return pool.last_job_without_workers - last < SPIN_TIME;
}

static void divide(int threads, int64_t count, int64_t granule, double nanoseconds) {
    int64_t granules = (count - 1) / granule + 1, each = (granules - 1) / threads + 1;
    int64_t chunks_each = (int64_t)(nanoseconds / threads / CHUNK_TIME) + 1;
    pool.threads = threads;
    pool.chunk = ((each - 1) / chunks_each + 1) * granule;
    for (int i = 0; i < threads; i++) {
        atomic_store_explicit(&pool.shares[i].next, i * each * granule, memory_order_relaxed);
        pool.shares[i].end = (i + 1) * each < granules ? (i + 1) * each * granule : count;
    }
}

static void close_job_and_wait(void) {
    atomic_fetch_and_explicit(&pool.state, ~INVITED_MASK, memory_order_relaxed);
    int64_t waiting_since = 0;
    for (unsigned spins = 1; atomic_load_explicit(&pool.state, memory_order_acquire) & ACTIVE_MASK;
         spins++) {
        wk_spin_pause();
        if (spins % SPINS_PER_CLOCK_READ) continue;
        int64_t now = wk_now();
        if (!waiting_since) waiting_since = now;
        if (now - waiting_since > YIELD_AFTER) sched_yield();
    }
}

/** False if the job is left to the caller. */
static bool run_on_pool(int threads, int64_t count, int64_t granule, double nanoseconds,
                        wk_range_function function, void *job) {
    if (!workers_are_wanted(nanoseconds)) return false;
    if (pool.workers < threads - 1) start_workers(threads - 1);
    if (pool.workers < threads - 1) threads = pool.workers + 1;

    divide(threads, count, granule, nanoseconds);
    pool.function = function;
    pool.job = job;
    pool.float_mode = wk_float_mode();
    atomic_store(&pool.state, ++pool.epoch << EPOCH_SHIFT | (uint64_t)threads << INVITED_SHIFT);
    wake_next_of(0, threads);
    do_shares(0);
    close_job_and_wait();
    return true;
}

void wk_parallel_for(int threads, int64_t count, int64_t granule, double nanoseconds,
                     wk_range_function function, void *job) {
    if (nanoseconds < (double)threads * MIN_SHARE) threads = (int)(nanoseconds / MIN_SHARE);
    if (threads > processors && nanoseconds < (double)threads * MIN_OVERSUBSCRIBED_SHARE)
        threads = (int)wk_imax(processors, (int64_t)(nanoseconds / MIN_OVERSUBSCRIBED_SHARE));
    if (threads > 1 && count / granule < threads) threads = (int)(count / granule);

    bool done = false;
    if (threads > 1 && !atomic_exchange_explicit(&pool.busy, true, memory_order_acquire)) {
        done = run_on_pool(threads, count, granule, nanoseconds, function, job);
        atomic_store_explicit(&pool.busy, false, memory_order_release);
    }
    if (!done && count > 0) function(job, 0, count);
}
