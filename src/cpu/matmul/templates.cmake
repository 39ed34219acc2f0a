wick_template(blocks ${wick_floats} uint32 uint64 AVX2_SUFFICES uint32 uint64)
wick_template(packing ${wick_floats} uint32 uint64 AVX2_SUFFICES uint32 uint64)
# Without the option, gcc keeps half of a tile's sums on the stack if inline assembly adds to them.
wick_template(panels float32 GCC_OPTIONS -fno-tree-coalesce-vars)
wick_template(small float32 float64 GCC_OPTIONS -O2)
