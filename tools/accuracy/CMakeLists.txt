find_package(PkgConfig REQUIRED)
pkg_check_modules(references REQUIRED IMPORTED_TARGET mpfr sleef)

add_executable(wick-accuracy errors.c formats.c functions.c inputs.c main.c measure.c)
target_link_libraries(wick-accuracy PRIVATE wick::static PkgConfig::references)
# Without contraction a seed gives the same inputs everywhere. The rest lets loops vectorise.
target_compile_options(wick-accuracy PRIVATE -ffp-contract=off -fno-math-errno -fno-trapping-math)

# The widest vectors that this machine has decide how long --full takes.
if(WICK_X86_64 AND NOT CMAKE_CROSSCOMPILING)
  target_compile_options(wick-accuracy PRIVATE -march=native -mprefer-vector-width=512)
endif()

if(WICK_BUILD_TESTS)
  add_test(NAME accuracy COMMAND wick-accuracy)
  add_test(NAME accuracy.same_bits_on_every_isa
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/same-bits $<TARGET_FILE:wick-accuracy> ${wick_isas})
endif()
