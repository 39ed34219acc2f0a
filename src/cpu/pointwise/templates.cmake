# gcc makes a copy of a loop for each combination of repeated inputs. That pays only beside a light
# kernel, so the templates of heavy ones turn it off.
set(one_loop GCC_OPTIONS -fno-unswitch-loops)

wick_template(activations ${wick_floats} UNITY)
wick_template(arithmetic ${wick_all} AVX2_SUFFICES ${wick_rare} UNITY)
wick_template(comparison ${wick_all} AVX2_SUFFICES ${wick_rare} UNITY)
wick_template(complex ${wick_floats} ${wick_complex} AVX2_SUFFICES ${wick_rare} UNITY)
wick_template(division ${wick_integers} ${wick_floats} ${wick_complex} AVX2_SUFFICES ${wick_rare} UNITY)
wick_template(layers ${wick_floats} UNITY)
wick_template(logic bool ${wick_integers} AVX2_SUFFICES ${wick_rare} UNITY)
wick_template(losses ${wick_floats} ${one_loop})
wick_template(math ${wick_floats} ${wick_complex} AVX2_SUFFICES ${wick_rare} UNITY)
wick_template(normalization ${wick_floats} UNITY)
wick_template(rounding ${wick_integers} ${wick_floats} AVX2_SUFFICES ${wick_integers} UNITY)
wick_template(selection ${wick_all} AVX2_SUFFICES ${wick_rare} UNITY)
wick_template(slopes ${wick_floats} ${one_loop})
wick_template(special ${wick_all} AVX2_SUFFICES bool ${wick_rare} complex64 ${one_loop})
