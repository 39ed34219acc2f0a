wick_template(keys ${wick_unsigned})
wick_template(leaf ${wick_unsigned})
wick_template(network uint32)
