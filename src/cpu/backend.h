/** The CPU back end. */
#pragma once

#include "tensor/backend.h"

extern const wk_backend wk_cpu_backend;
