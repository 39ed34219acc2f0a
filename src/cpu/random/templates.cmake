# Without the option, gcc runs Philox's independent chains one after another, and each waits for the
# multiplier.
wick_template(bits uint32 GCC_OPTIONS -fno-tree-ter)
wick_template(reals float32 float64)
