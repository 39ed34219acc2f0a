/** Calibration: statistics of layers' inputs, with which quantising loses far less.
 *
 *  A layer's statistics are one *Gram matrix*, x.T @ x, where each row of x is an input that the
 *  layer might meet. Its scale does not matter, so those of several runs can be added.
 *
 *      wk_file *statistics = wk_open(c, "statistics.safetensors");
 *      wk_quantized *q = wk_quantize(c, weight, 4, WK_RULE("rotated"),
 *                                    WK_GRAM(wk_get_gram(c, statistics, "up.weight")),
 *                                    WK_GRAM_ROWS(wk_gram_rows(statistics, "up.weight"))); */
#ifndef WICK_CALIBRATION_H
#define WICK_CALIBRATION_H

#include <wick/quant.h>

/** Runs a program as wk_run does. Adds the inputs of its linear layers to `grams`, and their
 *  numbers of rows to `rows`. Both lists have an item for each of the program's weights, in order.
 *  A layer's NULL becomes a new float32 matrix, and layers with the same input get the same one.
 *  Takes no keywords. */
WK_API wk_list *wk_calibrate_program(wk_ctx *c, const wk_program *program, wk_tensor *const *inputs,
                                     size_t input_count, wk_tensor **grams, int64_t *rows,
                                     size_t count, const wk_arg *keywords);
#define wk_calibrate_program(...) WK_AFTER_7_(wk_calibrate_program, __VA_ARGS__, WK_END)

/** Saves Gram matrices under their weights' names, as .safetensors whatever the path's extension.
 *  A NULL is left out, and a matrix that is given for several names is stored once. `rows` may be
 *  NULL. Takes no keywords.
 *
 *  It replaces no file but an empty one or an earlier calibration. With a count of 0 it only checks
 *  that, and that the path can be written. */
WK_API bool wk_save_calibration(wk_ctx *c, const char *path, const char *const *names,
                                wk_tensor *const *grams, const int64_t *rows, size_t count,
                                const wk_arg *keywords);
#define wk_save_calibration(...) WK_AFTER_6_(wk_save_calibration, __VA_ARGS__, WK_END)

/** Whether a file of statistics has a matrix for the weight of that name. False for NULL. */
WK_API bool wk_has_gram(const wk_file *file, const char *name);

/** Reads that matrix into memory of its own. */
WK_API wk_tensor *wk_get_gram(wk_ctx *c, const wk_file *file, const char *name);

/** How many rows of inputs that matrix is from, or 0 if the file does not say. */
WK_API int64_t wk_gram_rows(const wk_file *file, const char *name);

#endif
