/** A progress bar on standard error, if that is a terminal. */
#pragma once

/** Redraws the bar in place. `share` is from 0 to 1. */
void wk_show_progress(double share, const char *label);

/** Erases the bar. */
void wk_hide_progress(void);
