#include "expression/spelling.h"

#include <stdio.h>
#include <string.h>

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }
static int folded(char byte) { return byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte; }

/** The edit distance, ignoring case. Exchanging two neighbours counts as one edit. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length) {
    size_t rows[3][WK_MAX_GUESS_LENGTH + 1];
    for (size_t j = 0; j <= b_length; j++) rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            size_t changed = above[j - 1] + (folded(a[i - 1]) != folded(b[j - 1]));
            row[j] = smaller(changed, smaller(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = smaller(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

void wk_guess_consider(wk_guess *guess, const char *candidate) {
    size_t typed_length = strlen(guess->typed), length = strlen(candidate);
    size_t allowed = smaller(typed_length / 3, 3);
    if (length > WK_MAX_GUESS_LENGTH || length > typed_length + allowed ||
        typed_length > length + allowed)
        return;

    size_t distance = edit_distance(guess->typed, typed_length, candidate, length);
    if (distance > allowed || (guess->best[0] && distance >= guess->best_distance)) return;
    memcpy(guess->best, candidate, length + 1);
    guess->best_distance = distance;
}

wk_hint wk_guess_hint(const wk_guess *guess) {
    wk_hint hint = {""};
    if (guess->best[0])
        snprintf(hint.chars, sizeof hint.chars, "; did you mean '%s'?", guess->best);
    return hint;
}
