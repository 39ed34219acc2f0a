/** A model from its config.json and its weights. */
#include "model.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define TWO_PI 6.283185307179586

enum { REQUIRED = -1, MAX_SIZE = 1 << 24, MAX_HEAD_SIZE = 4096 };

static double number_in(wk_ctx *c, const json_t *config, const char *key, double usual) {
    const json_t *value = json_object_get(config, key);
    double number = json_number_value(value);
    if ((!value || json_is_null(value)) && usual > 0) return usual;
    if (number <= 0) fail(c, "config.json: %s must be a positive number", key);
    return number > 0 ? number : 1;
}

static int64_t size_in(wk_ctx *c, const json_t *config, const char *key, int64_t usual) {
    double size = number_in(c, config, key, (double)usual);
    if (size <= MAX_SIZE && size == (double)(int64_t)size) return (int64_t)size;
    fail(c, "config.json: %s must be a whole number up to %d", key, MAX_SIZE);
    return 1;
}

typedef struct {
    wk_ctx *c;
    const wk_file *file;
    char prefix[48];
    bool has_inputs_first; // and so a quantised matrix must be the transpose
} reader;

enum { ANY = -1, VECTOR = 0 }; // in place of a size

static int64_t rows_of(wk_ctx *c, module m) {
    return m.quantized ? wk_quantized_rows(m.quantized) : wk_size(c, m.weight, 0);
}

static void check_shape(wk_ctx *c, const char *key, module m, int64_t rows, int64_t columns) {
    bool is_vector = columns == VECTOR;
    if ((m.quantized ? 2 : wk_ndim(m.weight)) != (is_vector ? 1 : 2))
        fail(c, "%s must be a %s", key, is_vector ? "vector" : "matrix");
    int64_t found[] = {rows_of(c, m),
                       m.quantized ? wk_quantized_columns(m.quantized) : wk_size(c, m.weight, -1)};
    int64_t wanted[] = {rows, is_vector ? ANY : columns};
    for (int d = 0; d < 2; d++)
        if (wanted[d] != ANY && found[d] != wanted[d])
            fail(c, "%s has %" PRId64 " %s, where config.json implies %" PRId64, key, found[d],
                 is_vector ? "elements"
                 : d       ? "columns"
                           : "rows",
                 wanted[d]);
}

static module read_module(const reader *from, const char *name, int64_t rows, int64_t columns) {
    wk_ctx *c = from->c;
    module read = {0};
    char key[sizeof read.name];
    snprintf(key, sizeof key, "%s%s.bias", from->prefix, name);
    if (wk_file_find(from->file, key) >= 0)
        read.bias = wk_to_dtype(c, wk_get(c, from->file, key), WK_FLOAT32);

    snprintf(key, sizeof key, "%s%s.weight", from->prefix, name);
    memcpy(read.name, key, sizeof key);
    if (wk_file_is_quantized(from->file, key)) {
        read.quantized = wk_get_quantized(c, from->file, key);
        if (wk_quantized_is_transposed(read.quantized) != from->has_inputs_first)
            fail(c, "%s was quantised the wrong way round, and needs --%stranspose", key,
                 from->has_inputs_first ? "" : "no-");
    } else {
        read.weight = wk_get(c, from->file, key); // a matrix stays in the file, in its own dtype
        if (wk_ndim(read.weight) == 1) read.weight = wk_to_dtype(c, read.weight, WK_FLOAT32);
        if (wk_ndim(read.weight) == 2 && from->has_inputs_first) read.weight = wk_t(c, read.weight);
    }
    check_shape(c, key, read, rows, columns);
    return read;
}

static void check_no_more_layers(const reader *from, const char *stem, int64_t count,
                                 const char *norm) {
    char key[96];
    snprintf(key, sizeof key, "%s%" PRId64 ".%s.weight", stem, count, norm);
    if (wk_file_find(from->file, key) >= 0)
        fail(from->c, "the weights have more layers than the %" PRId64 " of config.json", count);
}

static void configure_gpt2(wk_ctx *c, model *self, const json_t *config) {
    self->layer_count = size_in(c, config, "n_layer", REQUIRED);
    self->heads = self->key_heads = size_in(c, config, "n_head", REQUIRED);
    self->width = size_in(c, config, "n_embd", REQUIRED);
    self->head_size = self->width / self->heads;
    if (self->width % self->heads) fail(c, "config.json: n_head must divide n_embd");
    self->context = size_in(c, config, "n_positions", REQUIRED);
    self->epsilon = number_in(c, config, "layer_norm_epsilon", 1e-5);
    if ((has(config, "activation_function") && !says(config, "activation_function", "gelu_new")) ||
        has(config, "scale_attn_by_inverse_layer_idx") ||
        json_is_false(json_object_get(config, "scale_attn_weights")))
        fail(c, "config.json: only GPT-2's own activation and scale of attention are supported");
}

static void read_gpt2(reader from, model *self) {
    const char *root = wk_file_find(from.file, "wte.weight") < 0 ? "transformer." : "";
    snprintf(from.prefix, sizeof from.prefix, "%s", root);
    int64_t width = self->width;
    check_no_more_layers(&from, *root ? "transformer.h." : "h.", self->layer_count, "ln_1");
    self->embedding = read_module(&from, "wte", ANY, width);
    self->places = read_module(&from, "wpe", self->context, width);
    self->last_norm = read_module(&from, "ln_f", width, VECTOR);
    from.has_inputs_first = true;
    for (int i = 0; i < self->layer_count; i++) {
        snprintf(from.prefix, sizeof from.prefix, "%sh.%d.", root, i);
        self->layers[i] = (layer){
            .first_norm = read_module(&from, "ln_1", width, VECTOR),
            .query = read_module(&from, "attn.c_attn", 3 * width, width),
            .attention_out = read_module(&from, "attn.c_proj", width, width),
            .second_norm = read_module(&from, "ln_2", width, VECTOR),
            .up = read_module(&from, "mlp.c_fc", ANY, width),
            .down = read_module(&from, "mlp.c_proj", width, ANY),
        };
    }
}

/** Llama 3's RoPE scaling: lowers the frequencies whose period is long beside the original context.
 */
static wk_tensor *stretch(wk_ctx *c, wk_tensor *frequencies, const json_t *rope) {
    double low = number_in(c, rope, "low_freq_factor", REQUIRED),
           high = number_in(c, rope, "high_freq_factor", REQUIRED);
    double context = number_in(c, rope, "original_max_position_embeddings", REQUIRED);
    wk_tensor *turns = wk_mul(c, frequencies, wk_float(c, context / TWO_PI));
    wk_tensor *share = wk_div(c, wk_sub(c, turns, wk_float(c, low)), wk_float(c, high - low));
    wk_tensor *slowed = wk_div(c, frequencies, wk_float(c, number_in(c, rope, "factor", REQUIRED)));
    return wk_lerp(c, slowed, frequencies, wk_clamp(c, share, WK_MIN(0), WK_MAX(1)));
}

static bool is_plain(const json_t *rope) {
    const char *key = has(rope, "rope_type") ? "rope_type" : "type"; // as older files call it
    if (has(rope, key)) return says(rope, key, "default");
    return !rope || json_is_null(rope) || (json_is_object(rope) && !has(rope, "factor"));
}

static void configure_llama(wk_ctx *c, model *self, const json_t *config) {
    self->layer_count = size_in(c, config, "num_hidden_layers", REQUIRED);
    self->heads = size_in(c, config, "num_attention_heads", REQUIRED);
    self->key_heads = size_in(c, config, "num_key_value_heads", self->heads);
    self->width = size_in(c, config, "hidden_size", REQUIRED);
    self->head_size = size_in(c, config, "head_dim", self->width / self->heads);
    if (self->head_size % 2 || self->head_size > MAX_HEAD_SIZE)
        fail(c, "config.json: a head's size must be even and at most %d, not %" PRId64,
             MAX_HEAD_SIZE, self->head_size);
    if (self->heads % self->key_heads)
        fail(c, "config.json: num_key_value_heads must divide num_attention_heads");
    self->context = size_in(c, config, "max_position_embeddings", 2048);
    self->epsilon = number_in(c, config, "rms_norm_eps", 1e-6);
    if (has(config, "hidden_act") && !says(config, "hidden_act", "silu"))
        fail(c, "config.json: hidden_act must be silu");

    const json_t *rope =
        json_object_get(config, has(config, "rope_scaling") ? "rope_scaling" : "rope_parameters");
    double base = number_in(c, rope, "rope_theta", number_in(c, config, "rope_theta", 10000));
    wk_tensor *steps =
        wk_arange(c, wk_int(c, 0), wk_int(c, self->head_size), WK_STEP(2), WK_DTYPE(WK_FLOAT64));
    self->frequencies = wk_pow(c, wk_float(c, base), wk_div(c, steps, wk_int(c, -self->head_size)));
    if (says(rope, "rope_type", "llama3"))
        self->frequencies = stretch(c, self->frequencies, rope);
    else if (!is_plain(rope))
        fail(c, "config.json: rope_type must be default or llama3");
}

static void read_llama(reader from, model *self) {
    int64_t width = self->width, queries = self->heads * self->head_size,
            keys = self->key_heads * self->head_size;
    check_no_more_layers(&from, "model.layers.", self->layer_count, "input_layernorm");
    self->embedding = read_module(&from, "model.embed_tokens", ANY, width);
    self->last_norm = read_module(&from, "model.norm", width, VECTOR);
    for (int i = 0; i < self->layer_count; i++) {
        snprintf(from.prefix, sizeof from.prefix, "model.layers.%d.", i);
        self->layers[i] = (layer){
            .first_norm = read_module(&from, "input_layernorm", width, VECTOR),
            .query = read_module(&from, "self_attn.q_proj", queries, width),
            .key = read_module(&from, "self_attn.k_proj", keys, width),
            .value = read_module(&from, "self_attn.v_proj", keys, width),
            .attention_out = read_module(&from, "self_attn.o_proj", width, queries),
            .second_norm = read_module(&from, "post_attention_layernorm", width, VECTOR),
            .gate = read_module(&from, "mlp.gate_proj", ANY, width),
            .up = read_module(&from, "mlp.up_proj", ANY, width),
            .down = read_module(&from, "mlp.down_proj", width, ANY),
        };
    }
}

static void configure(wk_ctx *c, model *self, const json_t *config) {
    self->is_llama = says(config, "model_type", "llama");
    if (!self->is_llama && !says(config, "model_type", "gpt2"))
        fail(c, "config.json: model_type must be gpt2 or llama");
    (self->is_llama ? configure_llama : configure_gpt2)(c, self, config);
    if (self->layer_count > MAX_LAYERS) {
        fail(c, "config.json: there may be at most %d layers", MAX_LAYERS);
        self->layer_count = 0;
    }

    self->needs_own_head = json_is_false(json_object_get(config, "tie_word_embeddings"));
    const json_t *ends = json_object_get(config, "eos_token_id"); // one, or a list
    size_t count = json_is_array(ends) ? json_array_size(ends) : ends && !json_is_null(ends);
    for (size_t i = 0; i < count; i++) {
        const json_t *id = json_is_array(ends) ? json_array_get(ends, i) : ends;
        double number = json_is_number(id) ? json_number_value(id) : (double)NAN;
        if (i < MAX_END_TOKENS && fabs(number) <= MAX_SIZE && number == (double)(int64_t)number)
            self->end_tokens[self->end_token_count++] = (int64_t)number;
        else
            fail(c, "config.json: eos_token_id must be a whole number, or a list of up to %d",
                 MAX_END_TOKENS);
    }
}

void load_model(wk_ctx *c, model *self, const char *folder, const char *weights) {
    json_t *config = read_json(c, folder, "config.json");
    configure(c, self, config);
    json_decref(config);
    file_path usual = path_in(c, folder, "model.safetensors");
    file_path index = path_in(c, folder, "model.safetensors.index.json");
    if (access(usual.chars, F_OK) != 0 && access(index.chars, F_OK) == 0) usual = index;
    reader from = {.c = c, .file = wk_open(c, weights ? weights : usual.chars)};
    if (!(self->file = from.file)) return;
    (self->is_llama ? read_llama : read_gpt2)(from, self);
    self->vocabulary = rows_of(c, self->embedding);
    bool is_tied = !self->needs_own_head && wk_file_find(from.file, "lm_head.weight") < 0;
    self->head =
        is_tied ? self->embedding : read_module(&from, "lm_head", self->vocabulary, self->width);
}
