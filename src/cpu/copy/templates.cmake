wick_template(cast bool ${wick_integers} float32 float64 AVX2_SUFFICES ${wick_rare})
wick_template(move ${wick_unsigned})
wick_template(pad ${wick_unsigned} AVX2_SUFFICES uint8 uint16 uint64 GCC_OPTIONS -O2)
