#include "network.h"

#include <math.h>

static const double RATE = 1e-3, BETA_1 = 0.9, BETA_2 = 0.999, EPS = 1e-8, WEIGHT_DECAY = 1e-2;

network new_network(wk_ctx *c, int64_t height, int64_t width, uint64_t seed, wk_device device) {
    const int64_t shapes[LAYERS][4] = {
        {32, 1, 3, 3}, {64, 32, 3, 3}, {128, 64 * (height / 2) * (width / 2)}, {CLASSES, 128}};
    network net = {.seed = seed};
    wk_generator *generator = wk_generator_new(c, seed);
    for (int i = 0; i < PARAMETERS; i++) {
        const int64_t *shape = shapes[i / 2], taps = shape[2] ? shape[2] * shape[3] : 1;
        const double bound = 1 / sqrt((double)(shape[1] * taps));
        wk_tensor *value = wk_empty(c, shape, i % 2 ? 1 : shape[2] ? 4 : 2, WK_DEVICE(device));
        wk_uniform_(c, value, WK_LOW(-bound), WK_HIGH(bound), WK_GENERATOR(generator));
        net.tensors[VALUE][i] = wk_set_requires_grad(c, value, true);
        net.tensors[MEAN][i] = wk_zeros_like(c, value);
        net.tensors[SQUARE][i] = wk_zeros_like(c, value);
    }
    return net;
}

wk_tensor *scores(wk_ctx *c, const network *net, wk_tensor *images) {
    wk_tensor *const *w = net->tensors[VALUE];
    wk_tensor *x = wk_relu_(c, wk_conv2d(c, images, w[0], WK_BIAS(w[1]), WK_PADDING(1)));
    x = wk_relu_(c, wk_conv2d(c, x, w[2], WK_BIAS(w[3]), WK_PADDING(1)));
    x = wk_flatten(c, wk_max_pool2d(c, x, WK_LIST(2)), WK_START_DIM(1));
    x = wk_relu_(c, wk_linear(c, x, w[4], WK_BIAS(w[5])));
    return wk_linear(c, x, w[6], WK_BIAS(w[7]));
}

/** Adam with decoupled weight decay (Loshchilov and Hutter, 2019). The means start at 0, so they
 *  are divided by 1 - beta^step, Adam's bias correction. */
static void update(wk_ctx *c, const network *net, int i) {
    wk_tensor *value = net->tensors[VALUE][i], *grad = wk_grad_of(c, value);
    wk_tensor *mean = net->tensors[MEAN][i], *square = net->tensors[SQUARE][i];
    const double warmth = 1 - pow(BETA_1, (double)net->steps);
    const double root = sqrt(1 - pow(BETA_2, (double)net->steps));
    wk_lerp_(c, mean, grad, wk_float(c, 1 - BETA_1));
    wk_addcmul_(c, wk_mul_(c, square, wk_float(c, BETA_2)), grad, grad, WK_VALUE(1 - BETA_2));
    wk_mul_(c, value, wk_float(c, 1 - RATE * WEIGHT_DECAY));
    wk_addcdiv_(c, value, mean, wk_add_(c, wk_sqrt(c, square), wk_float(c, EPS * root)),
                WK_VALUE(-RATE * root / warmth));
    wk_set_grad(c, value, NULL);
}

double train_on(wk_ctx *c, network *net, wk_tensor *images, wk_tensor *labels) {
    const size_t mark = wk_mark(c);
    wk_tensor *loss = wk_cross_entropy(c, scores(c, net, images), labels);
    wk_unwind(c, mark, WK_KEEP(loss)); // the graph keeps what it needs, and frees that as it goes
    wk_backward(c, loss);

    net->steps++;
    const bool was_enabled = wk_set_grad_enabled(c, false);
    for (int i = 0; i < PARAMETERS; i++) {
        update(c, net, i);
        wk_unwind(c, mark, WK_KEEP(loss));
    }
    wk_set_grad_enabled(c, was_enabled);
    const double value = wk_item_float(c, loss);
    wk_unwind(c, mark, WK_KEEP_NONE);
    return value;
}
