/** How workgroups divide lines of elements. A line is cut into chunks, and a chunk goes to a team
 *  of a workgroup's invocations, its lanes. The division depends only on the shape, so results are
 *  reproducible. */
#pragma once

#include "vulkan/box.h"

/** As in shaders/common/team.glsl. */
typedef struct {
    uint32_t lane_bits, lanes_are_neighbours, chunks, chunk_length;
} wk_vk_team;

/** For lines along which memory is dense, or else across which it is. */
wk_vk_team wk_vk_team_for(int64_t lines, int64_t length, bool is_dense_along);

/** For the lines of slot 1. */
wk_vk_team wk_vk_team_of(const wk_vk_box *box);

int64_t wk_vk_groups_for(const wk_vk_team *team, const wk_vk_box *box);
