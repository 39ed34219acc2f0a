# Gathers and scatters wait for memory, and gain little from wider vectors.
wick_template(combine bool ${wick_integers} float32 float64 ${wick_complex}
              AVX2_SUFFICES bool ${wick_integers} float64 ${wick_complex})
wick_template(compact ${wick_unsigned})
wick_template(lookup ${wick_unsigned} AVX2_SUFFICES uint8 uint16)
