# Compiles each template of src/cpu/*/kernels once for every instruction set and dtype, and writes
# the C file that lists the results.

set(wick_floats float16 bfloat16 float32 float64)
set(wick_unsigned uint8 uint16 uint32 uint64)
set(wick_integers ${wick_unsigned} int8 int16 int32 int64)
set(wick_complex complex64 complex128)
set(wick_all bool ${wick_integers} ${wick_floats} ${wick_complex})

# A template in the `kernels` folder beside the caller, and the dtypes that it is compiled for.
# wick_<family>_<name>_flags may hold options for it.
macro(wick_template name)
  cmake_path(GET CMAKE_CURRENT_LIST_DIR FILENAME family)
  list(APPEND wick_templates ${family}_${name})
  set(wick_${family}_${name}_source cpu/${family}/kernels/${name}.c)
  set(wick_${family}_${name}_dtypes ${ARGN})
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
# Behind a faster tier the portable one is a last resort, and not worth the size that -O3 gives it.
if(NOT wick_isas STREQUAL portable AND wick_release_flags MATCHES -O3)
  set(wick_portable_flags -Os)
endif()

# Sets `result` to the sources. Each names a variant in a few macros and includes its template.
function(wick_kernel_sources result)
  set(folder ${PROJECT_BINARY_DIR}/kernels)
  set(sources ${folder}/isas.c)
  foreach(isa IN LISTS wick_isas)
    set(calls "")
    foreach(template IN LISTS wick_templates)
      foreach(dtype IN LISTS wick_${template}_dtypes)
        set(variant ${template}_${isa}_${dtype})
        string(TOUPPER ${isa} ISA)
        string(TOUPPER ${dtype} DTYPE)
        file(CONFIGURE OUTPUT ${folder}/${variant}.c CONTENT [[
#define WK_ISA_${ISA} 1
#define WK_T_${DTYPE} 1
#define WK_T_DTYPE WK_${DTYPE}
#define WK_REGISTER wk_register_${variant}
#include "${wick_${template}_source}"
]])
        set_source_files_properties(${folder}/${variant}.c PROPERTIES
                                    COMPILE_OPTIONS "${wick_${isa}_flags};${wick_${template}_flags}")
        list(APPEND sources ${folder}/${variant}.c)
        string(APPEND prototypes "void wk_register_${variant}(wk_cpu_kernels *kernels);\n")
        string(APPEND calls "    wk_register_${variant}(kernels);\n")
      endforeach()
    endforeach()
    string(APPEND functions "static void register_${isa}(wk_cpu_kernels *kernels) {\n${calls}}\n\n")
    string(APPEND entries "    {\"${isa}\", register_${isa}},\n")
  endforeach()

  file(CONFIGURE OUTPUT ${folder}/isas.c CONTENT [[
#include "cpu/kernels.h"

${prototypes}
${functions}const wk_cpu_isa wk_cpu_isas[] = {
${entries}    {NULL, NULL},
};
]])
  set(${result} ${sources} PARENT_SCOPE)
endfunction()
