# What the Vulkan back end adds to wick-core. This file is also the script that builds one shader.

if(CMAKE_SCRIPT_MODE_FILE)
  execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND ${compiler} -I ${root}/src ${macros} ${source}
                  -o ${output}.spv)
  execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND ${packer} INPUT_FILE ${output}.spv
                  OUTPUT_FILE ${output})
  return()
endif()

option(WICK_VULKAN "Build the Vulkan back end, which needs a shader compiler" ON)
find_program(WICK_GLSLC glslc HINTS $ENV{VULKAN_SDK}/bin)
set(wick_shader_compiler "")
if(WICK_VULKAN AND WICK_GLSLC)
  # Not optimised: that would inline every function, and src/vulkan/spirv.c needs them apart.
  set(wick_shader_compiler ${WICK_GLSLC} --target-env=vulkan1.1 -O0 -Werror)
elseif(WICK_VULKAN)
  set(advice "Vulkan needs the shader compiler glslc (Debian: glslc; Homebrew, conda-forge: shaderc).")
  if(SKBUILD) # tools/wheel/backend.py has had pip fetch another, if this system can use it
    execute_process(COMMAND ${Python_EXECUTABLE} -c "import importlib.metadata as m; m.version('slangpy')"
                    RESULT_VARIABLE is_missing ERROR_QUIET)
    if(is_missing) # pip would hide a warning
      message(FATAL_ERROR "${advice} Install it, or give pip -Ccmake.define.WICK_VULKAN=OFF.")
    endif()
    set(wick_shader_compiler ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/tools/wheel/compile_shader.py)
  else()
    message(WARNING "This build leaves Vulkan out. ${advice} -DWICK_VULKAN=OFF silences this.")
  endif()
endif()

file(GLOB vulkan_sources ${PROJECT_SOURCE_DIR}/src/vulkan/*.c)
set(vulkan_absent ${PROJECT_SOURCE_DIR}/src/vulkan/absent.c)
if(NOT wick_shader_compiler)
  list(REMOVE_ITEM vulkan_sources ${vulkan_absent})
  set_source_files_properties(${vulkan_sources} PROPERTIES HEADER_FILE_ONLY ON)
  return()
endif()
set_source_files_properties(${vulkan_absent} PROPERTIES HEADER_FILE_ONLY ON)

set(shader_folder ${PROJECT_BINARY_DIR}/vulkan/shaders)
file(MAKE_DIRECTORY ${shader_folder})
file(GLOB_RECURSE shader_headers CONFIGURE_DEPENDS src/vulkan/*.glsl src/vulkan/shaders/*.h
     src/gpu/math/*.h src/gpu/generated/*.h)
list(APPEND shader_headers ${PROJECT_SOURCE_DIR}/src/gpu/pointwise.h
     ${PROJECT_SOURCE_DIR}/src/tensor/primitives/random_transforms.h)
set(shaders "")

# The packer runs during the build, so a cross-compiler cannot make it.
set(packer ${PROJECT_BINARY_DIR}/vulkan/pack_shader)
if(CMAKE_CROSSCOMPILING)
  find_program(WICK_HOST_CC NAMES cc gcc clang REQUIRED NO_CMAKE_FIND_ROOT_PATH)
  add_custom_command(OUTPUT ${packer} VERBATIM
    DEPENDS ${CMAKE_CURRENT_LIST_DIR}/pack_shader.c ${PROJECT_SOURCE_DIR}/src/vulkan/delta_coding.h
    COMMAND ${WICK_HOST_CC} -I ${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_LIST_DIR}/pack_shader.c -o ${packer})
else()
  add_executable(wick-pack-shader ${CMAKE_CURRENT_LIST_DIR}/pack_shader.c)
  target_include_directories(wick-pack-shader PRIVATE ${PROJECT_SOURCE_DIR}/src)
  # A fuzzer's instrumentation, say, is no use to it.
  set_target_properties(wick-pack-shader PROPERTIES COMPILE_OPTIONS "" LINK_OPTIONS "")
  set(packer $<TARGET_FILE:wick-pack-shader>)
endif()

function(wick_shader name source)
  set(source ${PROJECT_SOURCE_DIR}/src/vulkan/shaders/${source}.comp)
  list(TRANSFORM ARGN PREPEND -D OUTPUT_VARIABLE macros)
  add_custom_command(OUTPUT ${shader_folder}/${name} VERBATIM
    DEPENDS ${source} ${shader_headers} ${packer} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    COMMAND ${CMAKE_COMMAND} "-Dcompiler=${wick_shader_compiler}" -Droot=${PROJECT_SOURCE_DIR}
            -Dpacker=${packer} -Dsource=${source} "-Dmacros=${macros}" -Doutput=${shader_folder}/${name}
            -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE})
  set(shaders ${shaders} ${shader_folder}/${name} PARENT_SCOPE)
endfunction()

foreach(name copy ramp sort compact choose)
  wick_shader(${name} ${name})
endforeach()
wick_shader(pointwise_bool pointwise T_BOOL=1 T_INT=0 T_FLOAT=0 T_COMPLEX=0)
wick_shader(pointwise_int pointwise T_BOOL=0 T_INT=1 T_FLOAT=0 T_COMPLEX=0)
foreach(bits 32 64) # of a real number, or of each part of a complex one
  wick_shader(pointwise_float${bits} pointwise WORD_BITS=${bits} T_BOOL=0 T_INT=0 T_FLOAT=1
              T_COMPLEX=0)
  wick_shader(pointwise_complex${bits} pointwise WORD_BITS=${bits} T_BOOL=0 T_INT=0 T_FLOAT=0
              T_COMPLEX=1)
  foreach(name reduce scan lines lookup random dots tiles)
    wick_shader(${name}${bits} ${name} WORD_BITS=${bits})
  endforeach()
endforeach()
wick_embed(wk_vk_shaders ${shader_folder} ${shaders})
