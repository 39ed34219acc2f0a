#include "vulkan/team.h"

enum {
    ENOUGH_INVOCATIONS = 1 << 15, // to keep a large GPU busy
    ADJACENT_READS = 32,          // that a GPU serves at once
    MIN_SHARE = 16,               // elements to a lane, to be worth merging
    SHORT_SHARE = 64,
    LONG_SHARE = 256,
};

wk_vk_team wk_vk_team_for(int64_t lines, int64_t length, bool is_dense_along) {
    int64_t max_lanes = GROUP_SIZE;
    if (is_dense_along && lines >= ENOUGH_INVOCATIONS / ADJACENT_READS) max_lanes = ADJACENT_READS;
    if (!is_dense_along)
        max_lanes = lines >= ENOUGH_INVOCATIONS ? 1 : GROUP_SIZE / wk_imin(lines, ADJACENT_READS);
    uint32_t lane_bits = 0;
    while (2 << lane_bits <= wk_imin(max_lanes, length / MIN_SHARE)) lane_bits++;

    bool is_large = lines * length >= (int64_t)ENOUGH_INVOCATIONS * SHORT_SHARE;
    uint32_t chunk_length = (uint32_t)(is_large ? LONG_SHARE : SHORT_SHARE) << lane_bits;
    return (wk_vk_team){lane_bits, is_dense_along, (uint32_t)wk_divide_up(length, chunk_length),
                        chunk_length};
}

wk_vk_team wk_vk_team_of(const wk_vk_box *box) {
    int64_t lines = wk_vk_count(box, wk_vk_outer_dims(box));
    const int64_t *strides = box->operands[1].strides;
    bool is_dense_along = lines == 1 || strides[0] <= strides[box->inner_rank];
    return wk_vk_team_for(lines, wk_vk_count(box, wk_vk_inner_dims(box)), is_dense_along);
}

int64_t wk_vk_groups_for(const wk_vk_team *team, const wk_vk_box *box) {
    int64_t lines = wk_vk_count(box, wk_vk_outer_dims(box));
    return wk_divide_up(lines, GROUP_SIZE >> team->lane_bits) * team->chunks;
}
