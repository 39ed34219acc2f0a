/** Mutexes, one-time initialisation and fork handlers, so that only src/base names the system's
 *  thread library. */
#pragma once

#include "base/compiler.h"

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>

typedef pthread_mutex_t wk_mutex;
#define WK_MUTEX_INITIALIZER PTHREAD_MUTEX_INITIALIZER

WK_INLINE void wk_mutex_init(wk_mutex *mutex) { pthread_mutex_init(mutex, NULL); }
WK_INLINE void wk_mutex_destroy(wk_mutex *mutex) { pthread_mutex_destroy(mutex); }
WK_INLINE void wk_mutex_lock(wk_mutex *mutex) { pthread_mutex_lock(mutex); }
WK_INLINE void wk_mutex_unlock(wk_mutex *mutex) { pthread_mutex_unlock(mutex); }

/** Returns whether it took the lock. */
WK_INLINE bool wk_mutex_try_lock(wk_mutex *mutex) { return pthread_mutex_trylock(mutex) == 0; }

typedef pthread_once_t wk_once_flag;
#define WK_ONCE_INITIALIZER PTHREAD_ONCE_INIT

/** Runs `function` on the first call with this flag. Other callers wait until it has returned. */
WK_INLINE void wk_call_once(wk_once_flag *flag, void (*function)(void)) {
    pthread_once(flag, function);
}

/** Has `handler` run in the child of every later fork. */
WK_INLINE void wk_on_fork_in_child(void (*handler)(void)) { pthread_atfork(NULL, NULL, handler); }

/** Offers this thread's processor to another thread. */
WK_INLINE void wk_yield(void) { sched_yield(); }
