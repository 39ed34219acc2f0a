#pragma once

#include "base/context.h"

/** Fails unless the context is ready, and a measurement may take that long. */
bool wk_check_measuring_time(wk_ctx *c, double seconds);
