/** Several pointwise kernels and casts as one pass over memory. They run in turn on blocks that
 *  stay in the L1 cache, and so give the same bits as they do one by one. */
#pragma once

#include "cpu/kernels.h"
#include "tensor/task.h"

#include <stdalign.h>

enum {
    WK_MAX_FUSED_DIMS = 6,
    WK_MAX_FUSED_INSTRUCTIONS = 48,
    WK_MAX_FUSED_SLOTS = 96,
    WK_MAX_FUSED_BUFFERS = 20, // that the slots may need at once; see `buffer`
};

/** An array of the iteration's shape: an operand in memory, or a temporary. */
typedef struct {
    wk_dtype dtype;
    bool is_loaded, is_stored; // a temporary is neither
    bool is_scalar;            // its one element is converted to `scalar_dtype`, and repeated
    bool keeps_buffer;         // it is only loaded, and no other slot uses its buffer
    wk_dtype scalar_dtype;
    uint8_t buffer; // that holds its part of a block, where that is not used as it lies in memory
    int64_t strides[WK_MAX_FUSED_DIMS]; // in bytes
} wk_fused_slot;

typedef struct {
    const wk_pointwise *kernel; // NULL for a copy, which may convert
    wk_dtype dtype;             // that the kernel computes in
    uint8_t operand_count;
    uint8_t slots[WK_MAX_OPERANDS]; // the output's first
} wk_fused_instruction;

/** Dimension 0 is the innermost. No two slots that are loaded or stored overlap if one is stored.
 */
typedef struct {
    int ndim, slot_count, instruction_count;
    int64_t sizes[WK_MAX_FUSED_DIMS];
    wk_fused_slot *slots;
    wk_fused_instruction *instructions;
} wk_fused_map;

/** `addresses` has one for each slot that is loaded or stored. */
void wk_cpu_run_fused(const wk_fused_map *map, char *const *addresses, int threads);

/** On one thread, roughly. */
double wk_fused_nanoseconds(const wk_fused_map *map);

// For a caller that takes the map's result piece by piece

typedef struct {
    const wk_fused_map *map;
    char *const *addresses;
    const wk_cpu_kernels *kernels;
    int64_t block, lanes; // the most elements at a time, and a count that is whole in any dtype
    int64_t widest;       // element
    uintptr_t share;      // of a block's bytes, for one instruction to fetch
    wk_loop loops[WK_MAX_FUSED_INSTRUCTIONS];
    uint8_t repeated[WK_MAX_FUSED_INSTRUCTIONS];
    uint8_t moving[WK_MAX_FUSED_SLOTS]; // the slots that are in memory, and no scalars
    bool is_repeated[WK_MAX_FUSED_SLOTS];
    int moving_count;
    alignas(WK_MAX_ITEM_SIZE) char scalars[WK_MAX_FUSED_SLOTS][WK_MAX_ITEM_SIZE];
} wk_fused_job;

void wk_cpu_begin_fused(wk_fused_job *job, const wk_fused_map *map, char *const *addresses);

/** Writes some elements of the only stored slot, which is dense, to `target` instead. */
void wk_cpu_compute_fused(const wk_fused_job *job, int slot, void *target, int64_t first,
                          int64_t count);
