# The expression language is a library of its own, so that tests and fuzzers can link it.
file(GLOB expression_sources CONFIGURE_DEPENDS expression/*.c)
add_library(wick-expression STATIC ${expression_sources})
target_include_directories(wick-expression PUBLIC .)
target_compile_options(wick-expression PRIVATE -ffp-contract=off) # numbers must round as Python's
target_link_libraries(wick-expression PUBLIC wick::static)

file(GLOB command_sources CONFIGURE_DEPENDS *.c quantize/*.c)
if(WICK_BUILD_COMMAND OR WICK_BUILD_TESTS)
  add_executable(wick-cli ${command_sources})
  target_link_libraries(wick-cli PRIVATE wick-expression wick::static)
  set_target_properties(wick-cli PROPERTIES OUTPUT_NAME wick
                                            RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()

# The Python extension holds the command as a function, which the script that pip installs calls.
if(WICK_BUILD_PYTHON)
  add_library(wick-command STATIC ${command_sources})
  target_compile_definitions(wick-command PRIVATE main=wk_command_main)
  # clang-tidy would check each source twice, and its va_list check misfires the second time.
  set_target_properties(wick-command PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_link_libraries(wick-command PRIVATE wick-expression wick::static)
endif()
