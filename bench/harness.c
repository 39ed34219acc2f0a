#include "harness.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// Long beside a reading of the clock, and short enough that most turns see no interrupt.
static const double TURN_NANOSECONDS = 50e3;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static void take_turn(contender *one) {
    double start = now();
    one->run(one->state, one->calls);
    double elapsed = now() - start;

    // A turn that was too short to trust only shows that the next needs more calls.
    if (elapsed < TURN_NANOSECONDS / 2)
        one->calls *= 2;
    else
        one->nanoseconds = fmin(one->nanoseconds, elapsed / (double)one->calls);
}

static void warm_up(contender *one) {
    one->calls = 1;
    one->nanoseconds = INFINITY;
    while (isinf(one->nanoseconds)) take_turn(one);
}

void race(contender *contenders, size_t count, double seconds) {
    for (size_t i = 0; i < count; i++)
        if (contenders[i].run && contenders[i].calls == 0) warm_up(&contenders[i]);
    for (double end = now() + seconds * 1e9; now() < end;)
        for (size_t i = 0; i < count; i++)
            if (contenders[i].run) take_turn(&contenders[i]);
}

bool read_options(int argc, char **argv, const option *options, size_t count) {
    for (int at = 1; at < argc; at += 2) {
        size_t i = 0;
        while (i < count && strcmp(argv[at], options[i].name) != 0) i++;
        if (i == count || at + 1 == argc) return false;

        char *end;
        double value = strtod(argv[at + 1], &end);
        if (*end || !isfinite(value) || value <= 0) return false;
        *options[i].value = value;
    }
    return true;
}
