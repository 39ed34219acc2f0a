/** What every shader starts with. One that is built for two widths has WORD_BITS, 32 or 64.
 *
 *  No shader says `precise`: vulkan/spirv.c forbids contraction everywhere but in fma. It also cuts
 *  out the cases that a `switch` on a specialisation constant does not take, so none of those may
 *  fall through. Mesa 22 ends an invocation's loops after 65535 iterations in all. */
#extension GL_EXT_control_flow_attributes : require
#if defined(WORD_BITS) && WORD_BITS == 64
#extension GL_ARB_gpu_shader_int64 : require
#endif

#include "vulkan/shaders/codes.h"

#include "long.glsl"

#include "box.glsl"
#include "dtypes.glsl"

#include "convert.glsl"
#include "memory.glsl"
