wick_template(multiply float32)
wick_template(pack uint8)
wick_template(round float32)
