/** Stands for everything else in this folder, in a build without a shader compiler. */
#include "vulkan/backend.h"

static int count(const char **why_none) {
    *why_none = "this build leaves Vulkan out (install glslc, and build again)";
    return 0;
}

const wk_driver wk_vulkan_driver = {.count = count};
