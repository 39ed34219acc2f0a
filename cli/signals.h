/** Ending cleanly on a signal. */
#pragma once

/** After this an interrupt leaves no temporary file, and an input that is cut short ends the
 *  command with a message and the status `failure`. */
void wk_handle_signals(int failure);
