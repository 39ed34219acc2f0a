# libFuzzer's targets, which ./run builds with clang. Other builds only list them for clang-tidy.
foreach(name file checkpoint expression program)
  add_executable(fuzz-${name} EXCLUDE_FROM_ALL ${name}.c)
  target_link_libraries(fuzz-${name} PRIVATE wick-expression)
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
endforeach()

# A build of the tests under AddressSanitizer can be fuzzed too, with coverage of the parsers alone.
if(WICK_SANITIZE MATCHES address AND CMAKE_C_COMPILER_ID STREQUAL Clang)
  file(GLOB_RECURSE parsers ${PROJECT_SOURCE_DIR}/src/io/*.c ${PROJECT_SOURCE_DIR}/src/program/*.c)
  set_property(SOURCE ${parsers} TARGET_DIRECTORY wick-core APPEND
               PROPERTY COMPILE_OPTIONS -fsanitize=fuzzer-no-link)
  target_compile_options(wick-expression PRIVATE -fsanitize=fuzzer-no-link)
endif()
