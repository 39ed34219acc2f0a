wick_template(keys ${wick_unsigned} AVX2_SUFFICES uint8)
wick_template(leaf ${wick_unsigned})
wick_template(network uint32)
