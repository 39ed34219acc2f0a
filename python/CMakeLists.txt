find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

file(GLOB sources CONFIGURE_DEPENDS ext/*.c ext/generated/*.c)
Python_add_library(wick-python MODULE ${sources})
target_include_directories(wick-python PRIVATE ext)
target_compile_definitions(wick-python PRIVATE Py_LIMITED_API=0x030b0000)
target_compile_options(wick-python PRIVATE $<$<PLATFORM_ID:Linux>:-fno-plt>) # a jump less for each call of Python
target_link_libraries(wick-python PRIVATE wick-command wick::static)
# Calls into the library stay direct, and its symbols meet no other copy of it in the process.
target_link_options(wick-python PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--exclude-libs,ALL>)
set_target_properties(wick-python PROPERTIES OUTPUT_NAME _C SUFFIX .abi3.so
                                             LIBRARY_OUTPUT_DIRECTORY wick)

if(SKBUILD)
  install(TARGETS wick-python DESTINATION wick)
else()
  # With this folder on PYTHONPATH, the package runs from the build tree.
  file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} wick/*)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/wick)
  foreach(module IN LISTS modules)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${CMAKE_CURRENT_BINARY_DIR}/${module} SYMBOLIC)
  endforeach()
endif()
