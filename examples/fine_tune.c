/** Fine-tunes an exported classifier by gradient descent, and saves it for PyTorch or wick.
 *
 *      wick-fine-tune MODEL.pt2 DATA.npz TUNED.pt2 [PREFIX]
 *
 *  DATA holds "inputs" and their int64 "labels". The model takes a batch of any size, and its first
 *  output is the logits. With PREFIX, only the parameters whose names start so are trained. */
#include <stdio.h>
#include <string.h>
#include <wick/wick.h>

enum { STEPS = 100, BATCH = 16 };
static const double LEARNING_RATE = 0.01;

static void choose_parameters(wk_ctx *c, const wk_program *model, const char *prefix) {
    const wk_value_info *weight;
    size_t count = 0;
    for (size_t i = 0; (weight = wk_program_weight(model, i)); i++) {
        if (!weight->requires_grad || strncmp(weight->name, prefix, strlen(prefix)) != 0) continue;
        wk_set_requires_grad(c, wk_get_weight(c, model, weight->name), true);
        count++;
    }
    if (!count) wk_raise(c, WK_ENAME, "the model has no such parameters to train");
}

static void descend(wk_ctx *c, const wk_program *model) {
    wk_set_grad_enabled(c, false);
    for (size_t i = 0; i < wk_program_weight_count(model); i++) {
        wk_tensor *weight = wk_get_weight(c, model, wk_program_weight(model, i)->name);
        wk_tensor *grad = wk_grad_of(c, weight);
        if (!grad) continue;
        wk_sub_(c, weight, grad, WK_ALPHA(LEARNING_RATE));
        wk_set_grad(c, weight, NULL);
    }
    wk_set_grad_enabled(c, true);
}

static void train(wk_ctx *c, const wk_program *model, const wk_file *data) {
    wk_tensor *inputs = wk_get(c, data, "inputs"), *labels = wk_get(c, data, "labels");
    const size_t mark = wk_mark(c);
    for (int step = 1; step <= STEPS && !wk_status(c); step++) {
        wk_tensor *batch = wk_randint(c, 0, wk_numel(labels), WK_LIST(BATCH));
        wk_list *outputs = wk_run(c, model, WK_TENSORS(wk_index_select(c, inputs, 0, batch)));
        wk_tensor *loss =
            wk_cross_entropy(c, wk_list_at(c, outputs, 0), wk_index_select(c, labels, 0, batch));
        wk_backward(c, loss);
        descend(c, model);
        const double value = wk_item_float(c, loss);
        if (step % 10 == 0 && !wk_status(c)) printf("step %3d  loss %.4f\n", step, value);
        wk_unwind(c, mark, WK_KEEP_NONE); // drops the step's tensors
    }
}

int main(int count, char **words) {
    if (count != 4 && count != 5) {
        fputs("usage: wick-fine-tune MODEL.pt2 DATA.npz TUNED.pt2 [PREFIX]\n", stderr);
        return 2;
    }
    wk_ctx *c = wk_ctx_new(NULL);
    wk_manual_seed(c, 0);
    wk_program *model = wk_load_program(c, words[1]);
    choose_parameters(c, model, count == 5 ? words[4] : "");
    train(c, model, wk_open(c, words[2]));
    const bool is_saved = wk_save_program(c, words[3], model);
    if (!is_saved) fprintf(stderr, "wick-fine-tune: %s\n", wk_message(c));
    wk_ctx_free(c);
    return !is_saved;
}
