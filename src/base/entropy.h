/** Random bytes from the operating system. */
#pragma once

#include <stddef.h>

/** Fills at most 256 bytes. Returns 0 or a value of errno. */
int wk_system_entropy(void *bytes, size_t size);
