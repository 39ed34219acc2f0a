#include "progress.h"

#include "terminal.h"

#include <unistd.h>

enum { BAR_COLUMNS = 24, LABEL_BYTES = 44 }; // 80 columns in all: a wrapped line cannot be erased

void wk_hide_progress(void) {
    if (isatty(STDERR_FILENO)) fputs("\r\x1b[K", stderr);
}

void wk_show_progress(double share, const char *label) {
    if (!isatty(STDERR_FILENO)) return;
    wk_hide_progress();
    fputc('[', stderr);
    for (int i = 0; i < BAR_COLUMNS; i++) fputc(i < (int)(share * BAR_COLUMNS) ? '#' : '-', stderr);
    fprintf(stderr, "] %3d%% ", (int)(share * 100));
    wk_show(stderr, label, LABEL_BYTES);
}
