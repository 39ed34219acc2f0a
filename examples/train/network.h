/** A small convolutional network, and what AdamW keeps for it. */
#pragma once

#include <wick/wick.h>

enum { LAYERS = 4, PARAMETERS = 2 * LAYERS, CLASSES = 10 };

/** What is kept of each parameter: its value, and running means of its gradient and that squared.
 */
enum { VALUE, MEAN, SQUARE, KINDS };

typedef struct {
    wk_tensor *tensors[KINDS][PARAMETERS]; // each layer's weight, and then its bias
    int64_t steps;
    uint64_t seed;
} network;

/** Makes a network with random weights, for images of this height and width. */
network new_network(wk_ctx *c, int64_t height, int64_t width, uint64_t seed, wk_device device);

/** A score for each class, for images [batch, 1, height, width]. */
wk_tensor *scores(wk_ctx *c, const network *net, wk_tensor *images);

/** One step of AdamW on a batch. Returns the loss before it. */
double train_on(wk_ctx *c, network *net, wk_tensor *images, wk_tensor *labels);

/** A checkpoint is a .safetensors file, which is replaced only once the new one is whole. */
bool save_network(wk_ctx *c, const network *net, const char *path);

/** Loads a checkpoint into a network of the same shapes. */
bool load_network(wk_ctx *c, network *net, const char *path);
