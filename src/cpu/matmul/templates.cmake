wick_template(blocks ${wick_floats} uint32 uint64 AVX2_SUFFICES uint32 uint64)
wick_template(packing ${wick_floats} uint32 uint64 AVX2_SUFFICES uint32 uint64)
wick_template(panels float32)
wick_template(small float32 float64 GCC_OPTIONS -O2)
