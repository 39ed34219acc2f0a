/** What the two matrix products share: slot 0 = alpha slot 1 slot 2 + beta slot 3. */
#include "team.glsl"

layout(constant_id = 0) const int OUTPUT = FLOAT32;
layout(constant_id = 1) const int LEFT = FLOAT32;
layout(constant_id = 2) const int RIGHT = FLOAT32;
layout(constant_id = 3) const int C_DTYPE = NO_DTYPE;

layout(push_constant) uniform Arguments {
    team layout_of_team;
    uvec2 alpha, beta;
    uint k_size, left_stride, right_stride; // along k
};

void put_real(uvec4 at, real sum) {
    sum *= real_in(alpha);
    if (C_DTYPE != NO_DTYPE) sum += real_in(beta) * load_real(3, C_DTYPE, at[3]);
    put(OUTPUT, at[0], converted(REAL_DTYPE, OUTPUT, encoded(sum)));
}
