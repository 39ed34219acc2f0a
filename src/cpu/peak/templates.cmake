wick_template(loops float32)
