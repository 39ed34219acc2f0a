find_library(CMOCKA cmocka REQUIRED)

add_library(wick-test-support STATIC support.c)
target_include_directories(wick-test-support PUBLIC . ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/cli)
target_link_libraries(wick-test-support PUBLIC wick::static ${CMOCKA})

# Each test runs once for each instruction set, and skips those that the processor lacks.
file(GLOB tests CONFIGURE_DEPENDS test_*.c)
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
