wick_template(cast bool ${wick_integers} float32 float64 AVX2_SUFFICES ${wick_rare})
wick_template(move ${wick_unsigned})
