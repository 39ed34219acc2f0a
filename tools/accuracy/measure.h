/** Runs one function of the library over the inputs of one format, on several threads. */
#pragma once

#include "functions.h"
#include "inputs.h"

typedef struct {
    const function *fn;
    const format *f;
    const plan *inputs;
    bool wants_digest; // instead of errors
} task;

typedef struct {
    double error, input, result; // the worst case, or the first of several
    uint64_t digest;             // of all results, with every NaN taken as the same
} finding;

/** The finding does not depend on `threads`. Exits with status 2 if the library refuses a call. */
finding measure(const task *t, int threads);
