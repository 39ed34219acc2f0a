if(NOT wick_shader_compiler OR CMAKE_CROSSCOMPILING)
  return()
endif()

add_executable(test_vulkan test_vulkan.c)
target_link_libraries(test_vulkan PRIVATE wick-test-support)
add_test(NAME test_vulkan COMMAND test_vulkan)
# A device stays open until the process ends, and so does all that its driver allocates.
set_tests_properties(test_vulkan PROPERTIES TIMEOUT 600
                     ENVIRONMENT "ASAN_OPTIONS=detect_leaks=0;WICK_VULKAN_SOFTWARE=1")

find_path(WICK_VULKAN_HEADERS vulkan/vulkan_core.h HINTS $ENV{VULKAN_SDK}/include REQUIRED)
add_library(vulkan-disguise MODULE disguise.c)
target_include_directories(vulkan-disguise SYSTEM PRIVATE ${WICK_VULKAN_HEADERS})
target_link_libraries(vulkan-disguise PRIVATE ${CMAKE_DL_LIBS})
file(GENERATE OUTPUT disguise.json CONTENT "{\"file_format_version\": \"1.0.0\", \"ICD\":
  {\"library_path\": \"$<TARGET_FILE:vulkan-disguise>\", \"api_version\": \"1.1.0\"}}\n")
