#version 450
/** Gathers and scatters: slot 0 is written from slot 1, and slot 2 has the indices. In a scatter,
 *  elements can collide along the inner dimensions, and arrive in their order. */
#include "common/all.glsl"
#include "math/all.glsl"

layout(constant_id = 0) const int STEP = LOOKUP_GATHER;
layout(constant_id = 1) const int DTYPE = FLOAT32;
layout(constant_id = 2) const int COMBINER = COMBINE_REPLACE;

layout(push_constant) uniform Arguments {
    uvec2 size;  // of the axis
    uvec2 first; // of the positions on it that are bound
    uint bound, stride;
    bool wraps;
};

const uint UNBOUND = ~0u;

uvec2 position_of(uvec2 index) {
    return opaque(wraps) && long_has_sign(index) ? long_plus(index, size) : index;
}

/** From the first position that is bound. */
uint key_of_index(uvec2 index) {
    uvec2 key = long_minus(position_of(index), first);
    return long_below(key, long_of(bound)) ? key.x : UNBOUND;
}

uvec2 checked_index(uint element, uvec4 at) {
    uvec2 index = load_long(2, at[2]);
    if (!long_below(position_of(index), size)) report_fault(box.offsets[3], element, index);
    return index;
}

uvec4 combined(uvec4 a, uvec4 b) {
    pair p = pair_in(a), q = pair_in(b);
    switch (COMBINER) {
    case COMBINE_REPLACE: return b;
    case COMBINE_ADD:
        if (DTYPE == BOOL) return a | b;
        return is_integer(DTYPE) ? uvec4(long_plus(a.xy, b.xy), 0, 0) : encoded(p + q);
    case COMBINE_MULTIPLY:
        if (is_integer(DTYPE)) return uvec4(long_times(a.xy, b.xy), 0, 0);
        if (!is_complex(DTYPE)) return encoded(p.x * q.x);
        return encoded(pair(p.x * q.x - p.y * q.y, p.x * q.y + p.y * q.x));
    default:
        if (is_nan_in(DTYPE, a.xy) || is_nan_in(DTYPE, b.xy)) return is_nan_in(DTYPE, b.xy) ? b : a;
        uvec2 there = key_of(DTYPE, a.xy), arriving = key_of(DTYPE, b.xy);
        if (COMBINER == COMBINE_LEAST) return long_below(arriving, there) ? b : a;
        return long_below(there, arriving) ? b : a;
    }
}

void gather(uint number) {
    uint count = elements_to_a_word(DTYPE);
    for (uint i = 0; i < count; i++) {
        uint element = number * count + i;
        if (element >= box.inner_count) continue;
        uvec4 at = place_of(element).at;
        uint key = key_of_index(checked_index(element, at));
        if (key != UNBOUND) put(DTYPE, at[0], load(1, DTYPE, at[1] + key * stride));
    }
    flush();
}

void scatter_in_turn(place line) {
    for (uint i = 0; i < opaque(box.inner_count); i++) {
        uvec4 at = inner_place(line, i).at;
        uint key = key_of_index(load_long(2, at[2])), entry = at[0] + key * stride;
        if (key != UNBOUND)
            store(0, DTYPE, entry, combined(load(0, DTYPE, entry), load(1, DTYPE, at[1])));
    }
}

/** Slot 2 has the line's sorted records. The first of equal keys does the work of all, or the last
 *  where that replaces the others. */
void scatter_sorted(place line, uint rank) {
    uint key = load_word(2, line.at[2] + 8 * rank + 4), entry = line.at[0] + key * stride;
    uint rival = COMBINER == COMBINE_REPLACE ? rank + 1 : rank - 1;
    if (key == UNBOUND) return;
    if (rival < box.inner_count && load_word(2, line.at[2] + 8 * rival + 4) == key) return;
    uvec4 value = load(0, DTYPE, entry);
    for (; rank < box.inner_count; rank++) {
        uvec2 record = load_long(2, line.at[2] + 8 * rank);
        if (record.y != key) break;
        value = combined(value, load(1, DTYPE, inner_place(line, record.x).at[1]));
    }
    store(0, DTYPE, entry, value);
}

void main() {
    uint number = invocation_number();
    switch (STEP) {
    case LOOKUP_CHECK:
        if (number < box.inner_count) checked_index(number, place_of(number).at);
        break;
    case LOOKUP_GATHER: gather(number); break;
    case LOOKUP_KEYS:
        if (number >= box.inner_count) break;
        uvec4 at = place_of(number).at;
        store_word(0, at[0], key_of_index(load_long(2, at[2])));
        break;
    case LOOKUP_SCATTER_IN_TURN:
        if (number < box.outer_count) scatter_in_turn(outer_place(number));
        break;
    default:
        if (number < box.outer_count * box.inner_count)
            scatter_sorted(outer_place(number % box.outer_count), number / box.outer_count);
    }
}
