wick_template(depthwise float32 float64)
wick_template(im2col float32 float64)
wick_template(winograd float32 float64)
wick_template(sliding float32)
