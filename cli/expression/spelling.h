/** Finding the name that a mistyped one was meant to be. */
#pragma once

#include <stddef.h>

enum { WK_MAX_GUESS_LENGTH = 127 };

/** Starts as {.typed = name}. */
typedef struct {
    const char *typed;
    char best[WK_MAX_GUESS_LENGTH + 1]; // "" while no candidate has been near enough
    size_t best_distance;
} wk_guess;

/** Of equally near candidates, the first wins. */
void wk_guess_consider(wk_guess *guess, const char *candidate);

typedef struct {
    char chars[WK_MAX_GUESS_LENGTH + 32];
} wk_hint;

/** "; did you mean 'name'?" to end a message with, or "". */
wk_hint wk_guess_hint(const wk_guess *guess);
