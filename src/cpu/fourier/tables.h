/** The tables of Fourier transforms, in a bounded cache that all threads share. */
#pragma once

#include "cpu/fourier/kernels.h"

/** Whether no prime factor is above WK_MAX_RADIX. */
bool wk_is_smooth(int64_t n);

/** The tables that one call holds. Tables do not change, and last until they are released. */
typedef struct {
    const wk_fourier_problem *problem;
    int count;
    const wk_fourier_table *tables[5];
} wk_held_tables;

/** Finds or makes a table in the problem's dtype. Returns NULL while an error is pending. */
const wk_fourier_table *wk_hold_table(wk_ctx *c, wk_held_tables *held, wk_table_kind kind,
                                      int64_t n, int64_t other);
void wk_release_tables(const wk_held_tables *held);

void wk_empty_table_cache(void);
