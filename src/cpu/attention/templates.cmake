wick_template(few_queries float32 float64)
wick_template(many_queries float32 float64)
