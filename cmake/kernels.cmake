# Compiles each template of src/cpu/*/kernels once for every instruction set and dtype, and writes
# the C file that lists the results. One such compilation is a variant.

set(wick_floats float16 bfloat16 float32 float64)
set(wick_unsigned uint8 uint16 uint32 uint64)
set(wick_integers ${wick_unsigned} int8 int16 int32 int64)
set(wick_complex complex64 complex128)
set(wick_all bool ${wick_integers} ${wick_floats} ${wick_complex})
set(wick_rare int8 int16 uint16 uint32 uint64 complex128) # programs seldom compute in these

# wick_template(NAME DTYPE... [AVX2_SUFFICES DTYPE...] [GCC_OPTIONS OPTION...] [UNITY])
#
# Declares kernels/NAME.c, beside the caller, and the dtypes that it is compiled for. For the dtypes
# after AVX2_SUFFICES the AVX-512 tier runs the AVX2 variant, which saves compiling its own. That is
# sound only if no other template shares buffers with this one that are laid out in whole vectors.
# The UNITY templates of a family are compiled as one file, since starting the compiler takes longer
# than a small variant does. They cannot have options, nor static names in common.
macro(wick_template name)
  cmake_path(GET CMAKE_CURRENT_LIST_DIR FILENAME family)
  list(APPEND wick_templates ${family}_${name})
  set(wick_${family}_${name}_source cpu/${family}/kernels/${name}.c)
  cmake_parse_arguments(wick_${family}_${name} UNITY "" "DTYPES;AVX2_SUFFICES;GCC_OPTIONS" DTYPES ${ARGN})
  set(wick_${family}_${name}_unit ${family}_${name})
  if(wick_${family}_${name}_UNITY)
    set(wick_${family}_${name}_unit ${family}_unity)
  endif()
endmacro()

file(GLOB lists CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/cpu/*/templates.cmake)
foreach(list IN LISTS lists)
  include(${list})
endforeach()

# An instruction set, and its flags. wk_processor_runs checks for the same features.
set(wick_avx2_flags -mavx2 -mfma -mf16c)
set(wick_avx512_flags ${wick_avx2_flags} -mavx512f -mavx512dq -mavx512bw -mavx512vl
                      -mprefer-vector-width=512)

include(CheckSymbolExists)
check_symbol_exists(__x86_64__ "" WICK_X86_64)
check_symbol_exists(__aarch64__ "" WICK_AARCH64)
if(WICK_ISAS)
  set(wick_isas ${WICK_ISAS})
elseif(WICK_X86_64)
  set(wick_isas avx512 avx2)
elseif(WICK_AARCH64)
  set(wick_isas neon)
endif()
list(APPEND wick_isas portable)
list(REMOVE_DUPLICATES wick_isas)

# Behind a faster tier, the portable one runs only on processors that lack that tier, so a release
# compiles it for size.
if(NOT wick_isas STREQUAL portable AND wick_release_flags MATCHES -O3)
  set(wick_portable_is_fallback ON)
  set(wick_portable_flags -Os)
endif()

# Without these passes gcc takes a sixth less time, and some kernels take a tenth more. So only the
# variants that seldom run go without them.
set(wick_quicker_compilation -fno-schedule-insns2 -fno-tree-vrp -fno-gcse -fno-gcse-after-reload
                             -fno-tree-partial-pre -fno-ipa-icf -fno-rerun-cse-after-loop)

# Parsing immintrin.h takes gcc longer than compiling most variants does.
function(wick_precompile_intrinsics target)
  target_precompile_headers(${target} PRIVATE <immintrin.h>)
  if(CMAKE_C_COMPILER_LAUNCHER MATCHES "(^|/)ccache$") # or it would cache none of these objects
    set_target_properties(${target} PROPERTIES C_COMPILER_LAUNCHER
                          "env;CCACHE_SLOPPINESS=pch_defines,time_macros;${CMAKE_C_COMPILER_LAUNCHER}")
  endif()
endfunction()

# Writes a source that sets a few macros and includes the templates, which have the same options.
function(wick_add_unit unit isa dtype)
  set(variant ${unit}_${isa}_${dtype})
  set(source ${PROJECT_BINARY_DIR}/kernels/${variant}.c)
  string(TOUPPER ${isa} ISA)
  string(TOUPPER ${dtype} DTYPE)
  set(text "#define WK_ISA_${ISA} 1\n#define WK_T_${DTYPE} 1\n#define WK_T_DTYPE WK_${DTYPE}\n")
  foreach(template IN LISTS ARGN)
    if(NOT template STREQUAL ARGV3) # the first one's header has declared only its function
      string(APPEND text "#undef WK_REGISTER\n"
                         "void wk_register_${template}_${isa}_${dtype}(wk_cpu_kernels *kernels);\n")
    endif()
    string(APPEND text "#define WK_REGISTER wk_register_${template}_${isa}_${dtype}\n"
                       "#include \"${wick_${template}_source}\"\n")
  endforeach()
  file(CONFIGURE OUTPUT ${source} CONTENT "${text}")
  target_sources(wick-kernels-${isa} PRIVATE ${source})

  set(options "")
  if(CMAKE_C_COMPILER_ID STREQUAL GNU)
    set(options ${wick_${ARGV3}_GCC_OPTIONS})
    if(NOT wick_release_flags MATCHES -O3) # the user's own level stands
      list(FILTER options EXCLUDE REGEX "^-O")
    endif()
    if(unit MATCHES ^pointwise AND dtype IN_LIST wick_rare)
      list(APPEND options -fno-unswitch-loops) # one loop, whichever inputs are repeated
    endif()
    if(dtype IN_LIST wick_rare AND unit MATCHES "^(pointwise|copy_cast|indexing_combine|reduction)"
       OR isa STREQUAL portable AND wick_portable_is_fallback)
      list(APPEND options ${wick_quicker_compilation})
    endif()
  endif()
  # Forced inlining is most of a kernel's size. The fallback keeps it only for the float32 loops
  # that models spend their time in.
  set(hot "matmul_(blocks|packing|panels)|attention|nn|conv_im2col|reduction_sums|reduction_extremes")
  if(isa STREQUAL portable AND wick_portable_is_fallback AND NOT variant MATCHES "^(${hot})_.*float32$")
    list(APPEND options -DWK_OPTIMIZE_FOR_SIZE)
  endif()
  set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "${options}")
endfunction()

# Adds an object library for each instruction set, and sets `targets` to their names.
function(wick_add_kernels targets)
  foreach(isa IN LISTS wick_isas)
    set(target wick-kernels-${isa})
    list(APPEND all ${target})
    add_library(${target} OBJECT)
    set_target_properties(${target} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
    target_compile_options(${target} PRIVATE ${wick_${isa}_flags})
    if(wick_release_flags MATCHES -O3) # kernels run no user code, so no exception crosses them
      target_compile_options(${target} PRIVATE -fno-asynchronous-unwind-tables -fno-unwind-tables)
    endif()
    if(CMAKE_C_COMPILER_ID STREQUAL GNU) # these pad or copy code, and gain vector loops nothing
      target_compile_options(${target} PRIVATE -fno-align-jumps -fno-align-labels -fno-split-paths
                                               -fno-split-loops -fno-thread-jumps)
    endif()
    if(isa MATCHES ^avx AND CMAKE_C_COMPILER_ID STREQUAL GNU)
      wick_precompile_intrinsics(${target})
    endif()

    set(calls "")
    set(units "")
    foreach(template IN LISTS wick_templates)
      foreach(dtype IN LISTS wick_${template}_DTYPES)
        if(isa STREQUAL avx512 AND avx2 IN_LIST wick_isas AND dtype IN_LIST wick_${template}_AVX2_SUFFICES)
          set(register wk_register_${template}_avx2_${dtype})
        else()
          set(register wk_register_${template}_${isa}_${dtype})
          list(APPEND members_${wick_${template}_unit}_${isa}_${dtype} ${template})
          list(APPEND units ${wick_${template}_unit})
          string(APPEND prototypes "void ${register}(wk_cpu_kernels *kernels);\n")
        endif()
        string(APPEND calls "    ${register}(kernels);\n")
      endforeach()
    endforeach()
    list(REMOVE_DUPLICATES units)
    foreach(unit IN LISTS units)
      foreach(dtype IN LISTS wick_all)
        if(members_${unit}_${isa}_${dtype})
          wick_add_unit(${unit} ${isa} ${dtype} ${members_${unit}_${isa}_${dtype}})
        endif()
      endforeach()
    endforeach()
    string(APPEND functions "static void register_${isa}(wk_cpu_kernels *kernels) {\n${calls}}\n\n")
    string(APPEND entries "    {\"${isa}\", register_${isa}},\n")
  endforeach()

  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/kernels/isas.c CONTENT [[
#include "cpu/kernels.h"

${prototypes}
${functions}const wk_cpu_isa wk_cpu_isas[] = {
${entries}    {NULL, NULL},
};
]])
  target_sources(wick-core PRIVATE ${PROJECT_BINARY_DIR}/kernels/isas.c)
  set(${targets} ${all} PARENT_SCOPE)
endfunction()
