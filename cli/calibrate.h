/** wick run --calibrate */
#pragma once

#include <wick/wick.h>

/** Runs the program, and saves the statistics of its layers' inputs. `appends` adds them to those
 *  of the file, if there is one. */
bool wk_calibrate_to_file(wk_ctx *c, const wk_program *program, wk_tensor *const *inputs,
                          const char *path, bool appends);
