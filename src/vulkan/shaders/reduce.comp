#version 450
/** Reduces lines to results in slots 0 and 2, or else to a state for each chunk in slot 0. */
#include "common/all.glsl"
#include "math/all.glsl"

#include "common/team_folds.glsl"

layout(constant_id = 4) const int FIRST = FLOAT32;
layout(constant_id = 5) const int SECOND = NO_DTYPE;

layout(push_constant) uniform Arguments {
    team layout_of_team;
    uvec4 divisor;
};

void main() {
    member m = member_of(layout_of_team);
    state s = chunk_state(m);
    if (!m.has_line || m.lane != 0) return;
    switch (FIRST) {
    case NO_DTYPE:
        if (SECOND == NO_DTYPE) store_state(0, m.line.at[0] + m.chunk * STATE_BYTES, s);
        if (SECOND != NO_DTYPE && FOLD == FOLD_EXTREME) store_long(2, m.line.at[2], s.bits.zw);
        break;
    default:
        uvec4 results = results_of(s, pair_in(opaque(divisor)));
        int from = FOLD <= FOLD_INTEGER_PRODUCT ? INT64 : part_dtype(FOLDED);
        store(0, FIRST, m.line.at[0], converted(from, FIRST, results));
        if (SECOND != NO_DTYPE)
            store(2, SECOND, m.line.at[2],
                  converted(FOLD == FOLD_EXTREME ? INT64 : from, SECOND, results.zwzw));
    }
}
