wick_template(leaves float32 float64 ${wick_complex} GCC_OPTIONS -O2)
wick_template(lanes float32 float64 GCC_OPTIONS -O2)
wick_template(condense float32 float64 GCC_OPTIONS -O2)
