#version 450
/** A workgroup takes a tile of results, of which each invocation holds 8 rows by 4 columns. The
 *  inner dimensions are the columns and the rows, and the outer ones the batch. */
#include "common/all.glsl"
#include "math/prelude.glsl"

#include "common/product.glsl"

const uint SLICE = 512 / WORD_BITS; // of k, that is in shared memory at a time
const uint QUADS = PRODUCT_TILE / 4;

// Each row has one quad of padding, so that reading a column causes no bank conflict.
shared quad lefts[SLICE][QUADS + 1], rights[SLICE][QUADS + 1];

/** A factor's part of the tile: `count` rows or columns, `across` bytes apart. */
struct panel {
    uint at, count, across, along;
};

/** Neighbouring invocations read neighbouring memory. */
uvec2 k_and_quad(panel p, uint number) {
    return p.along < p.across ? uvec2(number % SLICE, number / SLICE)
                              : uvec2(number / QUADS, number % QUADS);
}

quad load_quad(int slot, int dtype, panel p, uint k, uint first) {
    quad values = quad(0);
    for (uint i = 0; i < 4; i++)
        if (k < opaque(k_size) && first + i < p.count)
            values[i] = load_real(slot, dtype, p.at + k * p.along + (first + i) * p.across);
    return values;
}

void add_rows(inout quad sums[4], quad left, quad right) {
    sums[0] = fma(left.xxxx, right, sums[0]);
    sums[1] = fma(left.yyyy, right, sums[1]);
    sums[2] = fma(left.zzzz, right, sums[2]);
    sums[3] = fma(left.wwww, right, sums[3]);
}

void put_row(uvec4 corner, uint row, uint column, quad sums, uvec2 sizes) {
    corner += row * box.dims[1].strides;
    for (uint i = 0; i < 4; i++)
        if (row < sizes.y && column + i < sizes.x)
            put_real(corner + (column + i) * box.dims[0].strides, sums[i]);
    flush();
}

void main() {
    uvec2 sizes = uvec2(box.dims[0].size, box.dims[1].size);
    uvec2 tiles = (sizes + PRODUCT_TILE - 1) / PRODUCT_TILE;
    uint group = group_number(), matrix = group / (tiles.x * tiles.y), own = gl_LocalInvocationID.x;
    if (matrix >= box.outer_count) return;
    uvec2 start = uvec2(group % tiles.x, group / tiles.x % tiles.y) * PRODUCT_TILE;
    uvec4 corner =
        outer_place(matrix).at + start.x * box.dims[0].strides + start.y * box.dims[1].strides;
    sizes -= start;
    panel left = panel(corner[1], sizes.y, box.dims[1].strides[1], opaque(left_stride));
    panel right = panel(corner[2], sizes.x, box.dims[0].strides[2], opaque(right_stride));

    uint x = own % QUADS, y = own / QUADS * 2;
    quad upper[4] = {quad(0), quad(0), quad(0), quad(0)}, lower[4] = upper;
    for (uint k = 0; k < opaque(k_size); k += SLICE) {
        for (uint i = 0; i < SLICE * QUADS; i += GROUP_SIZE) {
            uvec2 a = k_and_quad(left, own + i), b = k_and_quad(right, own + i);
            lefts[a.x][a.y] = load_quad(1, LEFT, left, k + a.x, 4 * a.y);
            rights[b.x][b.y] = load_quad(2, RIGHT, right, k + b.x, 4 * b.y);
        }
        barrier();
        for (uint i = 0; i < SLICE; i++) {
            quad columns = rights[i][x];
            add_rows(upper, lefts[i][y], columns);
            add_rows(lower, lefts[i][y + 1], columns);
        }
        barrier();
    }
    for (uint i = 0; i < 8; i++)
        put_row(corner, 4 * y + i, 4 * x, i < 4 ? upper[i & 3] : lower[i & 3], sizes);
}
