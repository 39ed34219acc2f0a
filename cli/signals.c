#include "signals.h"

#include "inputs.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static int failure_status;

/** Ends the process by the same signal, so that a shell can tell that it was interrupted. */
static void end_by_signal(int number) {
    wk_abandon_saves();
    signal(number, SIG_DFL);
    raise(number);
}

/** Writes to standard error without stdio, which a signal handler must not use. */
static void say(const char *text, bool is_path) {
    for (; *text; text++) {
        bool is_safe = !is_path || (*text >= ' ' && *text <= '~');
        if (write(STDERR_FILENO, is_safe ? text : "?", 1) < 0) return;
    }
}

/** Reading a mapping past the end of its file raises SIGBUS, maybe in several threads at once. */
static void end_by_bus_error(int number, siginfo_t *info, void *context) {
    (void)context;
    static atomic_flag is_ending = ATOMIC_FLAG_INIT;
    const char *path = wk_changed_input();
    if (!path && info->si_code != BUS_ADRERR) {
        end_by_signal(number);
        return;
    }
    while (atomic_flag_test_and_set(&is_ending)) pause();

    wk_abandon_saves();
    if (isatty(STDERR_FILENO)) say("\r\x1b[K", false); // the progress bar
    if (path) {
        say("wick: cannot read '", false);
        say(path, true);
        say(WK_CHANGED_INPUT "\n", false);
    } else {
        say("wick: cannot read a mapped file: it was truncated, or its disk failed\n", false);
    }
    _exit(failure_status);
}

void wk_handle_signals(int failure) {
    failure_status = failure;
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = end_by_bus_error, .sa_flags = SA_SIGINFO},
              NULL);
    signal(SIGXFSZ, SIG_IGN); // so that passing a limit on file sizes is a failed write

    static const int FATAL[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGPIPE,
                                SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU};
    struct sigaction ending = {.sa_handler = end_by_signal}, before;
    sigfillset(&ending.sa_mask);
    for (size_t i = 0; i < sizeof FATAL / sizeof *FATAL; i++)
        if (sigaction(FATAL[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL) // not by nohup
            sigaction(FATAL[i], &ending, NULL);
}
