wick_template(bits uint32)
wick_template(reals float32 float64)

# Otherwise gcc puts each of Philox's independent chains together, and they wait for the multiplier.
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
  set(wick_random_bits_flags -fno-tree-ter)
endif()
