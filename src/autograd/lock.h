/** A lock for a few loads and stores. Nothing is allocated, freed or called while it is held. */
#pragma once

#include "base/compiler.h"
#include "base/threads.h"

#include <stdatomic.h>
#include <stdbool.h>

typedef atomic_bool wk_spinlock;

WK_INLINE void wk_lock(wk_spinlock *lock) {
    while (atomic_exchange_explicit(lock, true, memory_order_acquire)) wk_yield();
}

WK_INLINE void wk_unlock(wk_spinlock *lock) {
    atomic_store_explicit(lock, false, memory_order_release);
}
