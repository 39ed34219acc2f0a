#pragma once

#include "program/program.h"

/** A program with no weights runs wherever its first tensor is. `given` has an item for each input,
 *  which may be NULL. */
wk_device wk_device_of_run(const wk_program *program, wk_tensor *const *given);
