#version 450
/** A team takes the dot product for each result: for vectors, thin matrices and integers. */
#include "common/all.glsl"
#include "math/prelude.glsl"

#include "common/product.glsl"

shared uvec2 sums[GROUP_SIZE];

uvec2 sum_of(uvec2 a, uvec2 b) {
    return is_integer(LEFT) ? long_plus(a, b) : encoded(real_in(a) + real_in(b)).xy;
}

uvec2 with_term(uvec2 sum, uint left, uint right) {
    if (is_integer(LEFT))
        return long_plus(sum, long_times(load(1, LEFT, left).xy, load(2, RIGHT, right).xy));
    return encoded(fma(load_real(1, LEFT, left), load_real(2, RIGHT, right), real_in(sum))).xy;
}

void main() {
    member m = member_of(layout_of_team);
    uint own = gl_LocalInvocationID.x;
    uvec4 at = m.line.at;
    uvec2 sum = LONG_ZERO;
    for (uint i = m.lane; i < (m.has_line ? k_size : 0); i += m.lanes)
        sum = with_term(sum, at[1] + i * left_stride, at[2] + i * right_stride);

    for (uint apart = m.lanes >> 1; apart > 0; apart >>= 1) {
        if (m.lane >= apart && m.lane < 2 * apart) sums[own] = sum;
        barrier();
        if (m.lane < apart) sum = sum_of(sum, sums[own + apart * m.spacing]);
    }
    if (!m.has_line || m.lane != 0) return;
    if (is_integer(LEFT)) {
        if (C_DTYPE != NO_DTYPE) sum = long_plus(sum, load(3, C_DTYPE, at[3]).xy);
        store(0, OUTPUT, at[0], uvec4(sum, 0, 0));
    } else {
        put_real(at, real_in(sum));
        flush();
    }
}
