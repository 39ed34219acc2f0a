/** A *box* is what one launch works on: some dimensions, and strides over them for each *slot*,
 *  which is one of a shader's four storage-buffer bindings.
 *
 *  A binding may be as small as 128 MiB, and shaders count in 32 bits. So a box of any size is cut
 *  into pieces whose operands each lie within a *window*, the most bytes that one launch may
 *  span. */
#pragma once

#include "iter/plan.h"
#include "vulkan/pipelines.h"

/** After the slots comes an operand with no memory, whose address is any number that the shader
 *  needs, such as an element's position. */
enum { WK_VK_COUNTER = WK_VK_SLOTS, WK_VK_OPERANDS };

typedef struct {
    wk_vk_address address; // 0 for a slot that is not used
    int64_t extent;        // the bytes that the shader may touch from each place on
    int64_t strides[BOX_DIMS];
} wk_vk_operand;

/** Dimension 0 is the innermost. A shader that works on lines has them along the inner dimensions,
 *  of which there is at least one; to any other, all dimensions are inner. */
typedef struct {
    int inner_rank, rank;
    int64_t sizes[BOX_DIMS];
    wk_vk_operand operands[WK_VK_OPERANDS];
} wk_vk_box;

/** For one dimension: bytes for each slot, and then the counter's step. */
typedef struct {
    int64_t of[WK_VK_OPERANDS];
} wk_vk_strides;

/** A bit for each dimension. */
typedef uint32_t wk_vk_dims;

/** Each adds a dimension outside the existing ones of its kind. */
void wk_vk_add_inner(wk_vk_box *box, int64_t size, wk_vk_strides strides);
void wk_vk_add_outer(wk_vk_box *box, int64_t size, wk_vk_strides strides);

wk_vk_strides wk_vk_strides_along(const wk_vk_box *box, int dim);

/** The same operands and outer dimensions, and no inner one yet. */
wk_vk_box wk_vk_without_inner(const wk_vk_box *box);

/** The plan's dimensions, and no operand yet. */
wk_vk_box wk_vk_box_of(const wk_plan *plan);
wk_vk_operand wk_vk_operand_of(const wk_plan *plan, int operand);

WK_INLINE void wk_vk_bind(wk_vk_box *box, int slot, wk_vk_address address, int64_t extent) {
    box->operands[slot].address = address;
    box->operands[slot].extent = extent;
}

WK_INLINE wk_vk_dims wk_vk_all_dims(const wk_vk_box *box) { return (1U << box->rank) - 1; }
WK_INLINE wk_vk_dims wk_vk_inner_dims(const wk_vk_box *box) { return (1U << box->inner_rank) - 1; }

WK_INLINE wk_vk_dims wk_vk_outer_dims(const wk_vk_box *box) {
    return wk_vk_all_dims(box) & ~wk_vk_inner_dims(box);
}

/** The dimensions along which an operand's stride is not 0. */
wk_vk_dims wk_vk_varying_dims(const wk_vk_box *box, const wk_vk_operand *operand);

int64_t wk_vk_count(const wk_vk_box *box, wk_vk_dims dims);

/** The bytes from the first that an operand touches along `dims` to just past the last. */
int64_t wk_vk_span(const wk_vk_box *box, const wk_vk_operand *operand, wk_vk_dims dims);

/** How much of the span lies before the address: a flip copies with negative strides. */
int64_t wk_vk_bytes_before(const wk_vk_box *box, const wk_vk_operand *operand);

/** An operand in new scratch, with `extent` bytes for each place of `dims`. It repeats along the
 *  others. */
wk_vk_operand wk_vk_dense_scratch(wk_vk_job *job, const wk_vk_box *box, wk_vk_dims dims,
                                  int64_t extent);

/** The most elements and bytes that a piece may have along `dims`. Only those dimensions are
 *  cut. */
typedef struct {
    wk_vk_dims dims;
    int64_t count, span;
    wk_vk_dims ordered; // the pieces must keep the order of the elements along these
} wk_vk_limits;

bool wk_vk_fits(const wk_vk_box *box, const wk_vk_limits *limits);

typedef void (*wk_vk_visitor)(wk_vk_job *job, const wk_vk_box *piece, void *state);

/** Halves a box until the pieces fit the limits, and visits each. A visit's scratch is dropped when
 *  it returns. */
void wk_vk_cut(wk_vk_job *job, const wk_vk_box *box, const wk_vk_limits *limits,
               wk_vk_visitor visit, void *state);
