# Has the linker pack the shared library's relocations, which the operators' descriptors have
# thousands of. The loader must know that format too, so a program tries it first.

if(CMAKE_SYSTEM_NAME STREQUAL Linux AND NOT CMAKE_CROSSCOMPILING)
  include(CheckCSourceRuns)
  include(CMakePushCheckState)
  cmake_push_check_state(RESET)
  set(CMAKE_REQUIRED_FLAGS -fPIE)
  set(CMAKE_REQUIRED_LINK_OPTIONS -pie LINKER:--fatal-warnings,-z,pack-relative-relocs)
  check_c_source_runs("int x, *volatile p = &x; int main(void) { return p != &x; }" WICK_PACKS_RELOCATIONS)
  cmake_pop_check_state()
endif()
if(WICK_PACKS_RELOCATIONS)
  target_link_options(wick-shared PRIVATE LINKER:-z,pack-relative-relocs)
endif()
