cmake_minimum_required(VERSION 3.21)

file(STRINGS include/wick/types.h version_line REGEX "define WK_VERSION")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(wick VERSION ${version} DESCRIPTION "PyTorch's tensor operators in C" LANGUAGES C)

option(WICK_BUILD_COMMAND "Build the wick command" ${PROJECT_IS_TOP_LEVEL})
option(WICK_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(WICK_BUILD_PYTHON "Build the Python extension" OFF)
option(WICK_BUILD_TESTS "Build the C tests (needs cmocka)" OFF)
option(WICK_BUILD_TOOLS "Build the benchmarks and the accuracy tool (need SLEEF and MPFR)" OFF)
option(WICK_CBLAS "Hand large float32 and float64 matrix products to a CBLAS" OFF)
option(WICK_WERROR "Make warnings errors" OFF)
set(WICK_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")
set(WICK_ISAS "" CACHE STRING "Instruction sets to compile, best first; all by default")

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  # Make starts a process to print each of a thousand file names, which is 5% of the build.
  set_property(GLOBAL PROPERTY RULE_MESSAGES OFF)
  find_program(WICK_CCACHE ccache)
  if(WICK_CCACHE AND NOT DEFINED CMAKE_C_COMPILER_LAUNCHER)
    set(CMAKE_C_COMPILER_LAUNCHER ${WICK_CCACHE})
  endif()
endif()

# The build type of an enclosing project is not wick's to set. Where that project chose neither a
# type nor an -O option, wick's own sources get the flags of a release: unoptimised kernels are
# dozens of times slower.
if(CMAKE_BUILD_TYPE STREQUAL Release)
  set(wick_release_flags "${CMAKE_C_FLAGS_RELEASE}")
elseif(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES AND NOT CMAKE_C_FLAGS MATCHES "(^| )-O")
  set(wick_release_flags "${CMAKE_C_FLAGS_RELEASE}")
  string(APPEND CMAKE_C_FLAGS " ${wick_release_flags}")
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_definitions(_POSIX_C_SOURCE=200809L)
add_compile_options(-Wall -Wextra -Wshadow $<$<BOOL:${WICK_WERROR}>:-Werror>)

if(WICK_SANITIZE)
  add_compile_options(-fsanitize=${WICK_SANITIZE} -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=${WICK_SANITIZE})
  if(WICK_SANITIZE MATCHES address)
    add_compile_definitions(WK_ADDRESS_SANITIZER)
  endif()
endif()

# Inlining across files shortens small calls. Only for a wheel: an installed static library must
# link with any compiler.
if(SKBUILD)
  include(CheckIPOSupported)
  check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION)
endif()

find_package(Threads REQUIRED)
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_FIND_ROOT_PATH OR CMAKE_SYSROOT) # or it would find the host's
  find_package(ZLIB 1.2.9 QUIET)
endif()
if(NOT ZLIB_FOUND)
  message(NOTICE "wick: without zlib, this build reads no compressed .npz, and is larger")
endif()
include(GNUInstallDirs)
include(cmake/kernels.cmake)
if(WICK_CBLAS)
  include(cmake/cblas.cmake)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
list(FILTER sources EXCLUDE REGEX /src/cpu/[^/]*/kernels/[^/]*$)
add_library(wick-core OBJECT ${sources})
wick_add_kernels(kernel_targets)
foreach(part wick-core ${kernel_targets})
  list(APPEND wick_objects $<TARGET_OBJECTS:${part}>)
  target_include_directories(${part} PRIVATE include src)
  target_compile_options(${part} PRIVATE
    -Wmissing-prototypes
    -ffp-contract=off    # the only fused operations are those spelled vfma
    -fno-math-errno -fno-trapping-math # lets loops vectorise, and changes no value
    -fno-strict-aliasing # a view may give memory another dtype
    $<$<PLATFORM_ID:Linux>:-fno-semantic-interposition>)
endforeach()

# Gives the folders and files of src/ that match a pattern an optimisation level, in place of a release's -O3.
function(wick_optimize level folders)
  if(wick_release_flags MATCHES -O3)
    list(FILTER sources INCLUDE REGEX "/src/(${folders})[/.]")
    set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS ${level})
  endif()
endfunction()
# These have few loops that -O3 would vectorise. Dispatch and the operators that tiny calls go
# through keep -O3, for its inlining.
wick_optimize(-O2 "autograd|cpu/(attention|conv|fourier|linalg|lowbit|matmul|nn|sorting)|io")
wick_optimize(-O2 "ops/(copies|factories|matmul|reductions|resizing|testing)|program|quant")
# These only call other code, and each such call takes far longer than they do.
wick_optimize(-Os "cuda|vulkan|gpu|autograd/(derivatives|generated)")
wick_optimize(-Os "ops/(aten|attention|conv|fourier|linalg|nn|indexing|sequences|sorting|random)")
wick_optimize(-Os "dispatch/generated|program/(calibrate|import|profile|rewrite)")
wick_optimize(-Os "quant/(calibration|feedback|files|parts|rotated|stored)|io/(gguf|npy|open|save|shards|sniff)")

# These call none of the user's code but a context's handlers, which must not throw.
if(wick_release_flags MATCHES -O3)
  set(leaves "autograd/(derivatives|generated)/|dispatch/generated/descriptors")
  string(APPEND leaves "|(cpu|cuda|gpu|iter|ops|quant|vulkan|program/(import|rewrite))/")
  string(APPEND leaves "|io/(checkpoint|elements|encoding|gguf|json|npy|npz|pickle|print|safetensors|zip)")
  list(FILTER sources INCLUDE REGEX "/src/(${leaves})")
  set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS -fno-asynchronous-unwind-tables -fno-unwind-tables)
endif()

if(ZLIB_FOUND)
  target_compile_definitions(wick-core PRIVATE WK_HAS_ZLIB=1)
  target_link_libraries(wick-core PRIVATE ZLIB::ZLIB)
endif()
include(cmake/embed.cmake)
include(cmake/cuda.cmake)
include(cmake/vulkan.cmake)

function(wick_add_library kind)
  string(TOUPPER ${kind} KIND)
  add_library(wick-${kind} ${KIND} ${wick_objects})
  add_library(wick::${kind} ALIAS wick-${kind})
  set_target_properties(wick-${kind} PROPERTIES OUTPUT_NAME wick EXPORT_NAME ${kind})
  target_include_directories(wick-${kind} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(wick-${kind} PUBLIC Threads::Threads m ${CMAKE_DL_LIBS}
                                     PRIVATE ${wick_cblas_libraries} $<TARGET_NAME_IF_EXISTS:ZLIB::ZLIB>)
endfunction()

wick_add_library(static)
if(NOT SKBUILD)
  wick_add_library(shared)
  set_target_properties(wick-shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
  # The pool's threads run the library's code until the process ends, so it must stay loaded.
  target_link_options(wick-shared PRIVATE
                      $<$<PLATFORM_ID:Linux>:LINKER:-z,nodelete LINKER:-Bsymbolic-functions>)
  include(cmake/relocations.cmake)
  include(cmake/install.cmake)
endif()

if(WICK_BUILD_COMMAND OR WICK_BUILD_PYTHON OR WICK_BUILD_TESTS)
  add_subdirectory(cli)
endif()
if(WICK_BUILD_COMMAND)
  install(TARGETS wick-cli)
endif()
if(WICK_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(WICK_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(WICK_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(tests/cuda)
  add_subdirectory(tests/vulkan)
endif()
if(WICK_BUILD_TESTS OR WICK_SANITIZE MATCHES fuzzer)
  add_subdirectory(tests/fuzz)
endif()
if(WICK_BUILD_TOOLS)
  add_subdirectory(bench)
  add_subdirectory(tools/accuracy)
endif()
