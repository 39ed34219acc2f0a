/** The built-in allocator: malloc for small blocks, and a bounded cache of freed large ones.
 *
 *  The system hands out large blocks as fresh pages, and faulting those in costs more than most
 *  kernels do. A cached block has its pages already, and is often still in the processor's cache.
 */
#pragma once

#include <wick/context.h>

// malloc reuses blocks up to this size well by itself.
enum { WK_MAX_UNCACHED_BYTES = 16 << 10 };

extern const wk_allocator wk_caching_allocator;
