find_library(CMOCKA cmocka REQUIRED)

add_library(wick-test-support STATIC support/support.c)
target_include_directories(wick-test-support PUBLIC support ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/cli)
target_link_libraries(wick-test-support PUBLIC wick::static ${CMOCKA})

# Each test runs once for each instruction set, and skips those that the processor lacks.
file(GLOB tests CONFIGURE_DEPENDS */test_*.c)
list(FILTER tests EXCLUDE REGEX "/(cuda|vulkan)/[^/]*$") # those folders add their own
foreach(source IN LISTS tests)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE wick-expression wick-test-support)
  foreach(isa IN LISTS wick_isas)
    add_test(NAME ${name}.${isa} COMMAND ${name})
    set_tests_properties(${name}.${isa} PROPERTIES ENVIRONMENT WICK_ISA=${isa} SKIP_RETURN_CODE 77
                                                   TIMEOUT 600)
  endforeach()
endforeach()

# What a call allocates is the same on every tier, and takes large inputs to measure.
foreach(isa IN LISTS wick_isas)
  if(WICK_SANITIZE OR CMAKE_CROSSCOMPILING OR (isa STREQUAL portable AND NOT wick_isas STREQUAL portable))
    set_tests_properties(test_growth.${isa} PROPERTIES DISABLED ON)
  endif()
endforeach()

# ThreadSanitizer and qemu-user cannot start threads in the child of a process that has some.
if(WICK_SANITIZE MATCHES thread OR CMAKE_CROSSCOMPILING)
  target_compile_definitions(test_pool PRIVATE WK_TEST_CANNOT_FORK_THREADS)
endif()

# The SIMD layer's test is a template, compiled as the kernels are.
foreach(isa IN LISTS wick_isas)
  foreach(dtype float32 float64)
    set(name test_simd_${dtype}_${isa})
    string(TOUPPER "WK_ISA_${isa};WK_T_${dtype}" variant)
    add_executable(${name} simd/primitives.c)
    target_compile_definitions(${name} PRIVATE ${variant})
    target_compile_options(${name} PRIVATE ${wick_${isa}_flags} -ffp-contract=off)
    target_link_libraries(${name} PRIVATE wick-test-support)
    add_test(NAME test_simd_${dtype}.${isa} COMMAND ${name})
    set_tests_properties(test_simd_${dtype}.${isa} PROPERTIES ENVIRONMENT WICK_ISA=${isa}
                                                              SKIP_RETURN_CODE 77)
  endforeach()
endforeach()

if(NOT CMAKE_CROSSCOMPILING)
  set(check_syntax ${CMAKE_C_COMPILER} -std=c11 -fsyntax-only -I${PROJECT_SOURCE_DIR}/include
                   ${CMAKE_CURRENT_SOURCE_DIR}/include/last_argument.c)
  add_test(NAME a_keyword_compiles COMMAND ${check_syntax} -Wall -Wextra -Wpedantic -Werror
                                           "-DARGUMENT=WK_OUT(x)")
  add_test(NAME a_bare_number_does_not_compile COMMAND ${check_syntax} -DARGUMENT=0)
  set_tests_properties(a_bare_number_does_not_compile PROPERTIES WILL_FAIL ON)
endif()

# The C++ compiler may be of another make than the C one, and lack its sanitizers' libraries.
if(NOT CMAKE_CROSSCOMPILING AND NOT WICK_SANITIZE)
  include(CheckLanguage)
  check_language(CXX)
  if(CMAKE_CXX_COMPILER)
    enable_language(CXX)
    add_executable(test_from_cxx include/from_cxx.cpp)
    set_target_properties(test_from_cxx PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF)
    target_link_libraries(test_from_cxx PRIVATE wick::shared)
    add_test(NAME test_from_cxx COMMAND test_from_cxx)
    add_test(NAME a_fraction_is_no_dimension COMMAND ${CMAKE_CXX_COMPILER} -std=c++17 -fsyntax-only
             -I${PROJECT_SOURCE_DIR}/include "-DARGUMENT=WK_DIM(0.5)" -x c++
             ${CMAKE_CURRENT_SOURCE_DIR}/include/last_argument.c)
    set_tests_properties(a_fraction_is_no_dimension PROPERTIES
                         PASS_REGULAR_EXPRESSION "this list takes integers")
  endif()
endif()
