# The C benchmarks. They use the public API alone, through the shared library.

find_package(PkgConfig REQUIRED)
pkg_check_modules(SLEEF REQUIRED IMPORTED_TARGET sleef)

add_library(wick-bench-harness OBJECT harness.c)

add_executable(wick-bench-overhead overhead.c)
target_link_libraries(wick-bench-overhead PRIVATE wick-bench-harness wick::shared)

add_executable(wick-bench-bandwidth bandwidth.c)
target_link_libraries(wick-bench-bandwidth PRIVATE wick-bench-harness wick::shared)

add_executable(wick-bench-packing packing.c)
target_link_libraries(wick-bench-packing PRIVATE wick-bench-harness wick::shared)

add_executable(wick-bench-math math.c)
target_link_libraries(wick-bench-math PRIVATE wick-bench-harness wick::shared PkgConfig::SLEEF)

add_executable(wick-bench-products products.c)
target_link_libraries(wick-bench-products PRIVATE wick-bench-harness wick::shared)

add_executable(wick-bench-program program.c)
target_link_libraries(wick-bench-program PRIVATE wick-bench-harness wick::shared)

# Compiles the loops that wick is compared with for vectors of `bits` bits, with the flags that follow.
function(wick_add_loops bits)
  add_library(wick-bench-sleef${bits} OBJECT sleef_loops.c)
  target_compile_definitions(wick-bench-sleef${bits} PRIVATE VECTOR_BITS=${bits})
  target_compile_options(wick-bench-sleef${bits} PRIVATE ${ARGN})
  target_link_libraries(wick-bench-sleef${bits} PRIVATE PkgConfig::SLEEF)
  target_link_libraries(wick-bench-math PRIVATE wick-bench-sleef${bits})
endfunction()

wick_add_loops(128)
if(WICK_X86_64)
  wick_add_loops(256 ${wick_avx2_flags})
  wick_add_loops(512 ${wick_avx512_flags})
endif()
