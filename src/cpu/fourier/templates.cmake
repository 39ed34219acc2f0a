wick_template(transforms float32 float64 GCC_OPTIONS -O2)
