wick_template(line_norms ${wick_floats})
wick_template(softmax_bands ${wick_floats})
wick_template(softmax_lines ${wick_floats})
