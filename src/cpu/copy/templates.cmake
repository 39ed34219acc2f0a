wick_template(cast bool ${wick_integers} float32 float64)
wick_template(move ${wick_unsigned})
