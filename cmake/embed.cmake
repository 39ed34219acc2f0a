# wick_embed(SYMBOL FOLDER FILE...) gives wick-core `const wk_embedded_file SYMBOL[]`, with the files
# under their paths from FOLDER. They may be outputs of the build, and are compressed if it has
# zlib. This file is also the script that writes the table.

if(NOT CMAKE_SCRIPT_MODE_FILE)
  function(wick_embed symbol folder)
    set(output ${PROJECT_BINARY_DIR}/embedded/${symbol}.c)
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/embedded)
    add_custom_command(OUTPUT ${output} DEPENDS ${ARGN} ${CMAKE_CURRENT_FUNCTION_LIST_FILE} VERBATIM
      COMMAND ${CMAKE_COMMAND} -Dsymbol=${symbol} -Dfolder=${folder} "-Dfiles=${ARGN}"
              -Dcompress=${ZLIB_FOUND} -Doutput=${output} -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE})
    target_sources(wick-core PRIVATE ${output})
  endfunction()
  return()
endif()

set(ENV{SOURCE_DATE_EPOCH} 0) # leaves the time out of gzip's header
set(arrays "")
set(entries "")
foreach(path IN LISTS files)
  file(RELATIVE_PATH name ${folder} ${path})
  string(MAKE_C_IDENTIFIER "file_${name}" array)
  file(SIZE ${path} size)
  if(compress)
    file(ARCHIVE_CREATE OUTPUT ${output}.gz PATHS ${path} FORMAT raw COMPRESSION GZip COMPRESSION_LEVEL 9)
    set(path ${output}.gz)
  endif()
  file(READ ${path} digits HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${digits}")
  string(APPEND arrays "static const unsigned char ${array}[] = {${bytes}};\n")
  string(APPEND entries "    {\"${name}\", ${array}, sizeof ${array}, ${size}},\n")
endforeach()
file(WRITE ${output} "#include \"gpu/embedded.h\"\n\n${arrays}\n"
                     "const wk_embedded_file ${symbol}[] = {\n${entries}    {0},\n};\n")
