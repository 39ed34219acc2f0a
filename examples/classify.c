/** Prints the likeliest class of an image, by a ResNet that export_models.py wrote. */
#include <stb_image.h>
#include <stdio.h>
#include <wick/wick.h>

/** The middle of the image as [1, 3, 224, 224], scaled as ImageNet's training images were. */
static wk_tensor *read_image(wk_ctx *c, const char *path) {
    int width = 0, height = 0, channels;
    unsigned char *pixels = stbi_load(path, &width, &height, &channels, 3);
    if (!pixels) wk_raise(c, WK_EFORMAT, "cannot read the image");
    wk_tensor *x = wk_from_data(c, pixels, WK_UINT8, WK_LIST(1, height, width, 3));
    stbi_image_free(pixels);

    const int side = ((width < height ? width : height) * 7 + 7) / 8;
    x = wk_narrow(c, wk_narrow(c, x, 1, (height - side) / 2, side), 2, (width - side) / 2, side);
    x = wk_interpolate(c, wk_permute(c, x, WK_LIST(0, 3, 1, 2)), WK_SIZE(224, 224),
                       WK_MODE("bicubic"), WK_ANTIALIAS);
    wk_tensor *mean =
        wk_from_data(c, (float[]){0.485f, 0.456f, 0.406f}, WK_FLOAT32, WK_LIST(3, 1, 1));
    wk_tensor *std =
        wk_from_data(c, (float[]){0.229f, 0.224f, 0.225f}, WK_FLOAT32, WK_LIST(3, 1, 1));
    return wk_div(c, wk_sub(c, wk_div(c, x, wk_int(c, 255)), mean), std);
}

int main(int count, char **words) {
    if (count != 4) return fputs("usage: wick-classify MODEL.pt2 LABELS.txt IMAGE\n", stderr), 2;
    wk_ctx *c = wk_ctx_new(NULL);
    wk_program *model = wk_load_program(c, words[1]);
    wk_tensor *logits = wk_list_at(c, wk_run(c, model, WK_TENSORS(read_image(c, words[3]))), 0);
    const int64_t best = wk_item_int(c, wk_argmax(c, logits));
    const double chance = wk_item_float(c, wk_max(c, wk_softmax(c, logits, -1)));

    char label[1024];
    FILE *labels = fopen(words[2], "r");
    for (int64_t line = 0; line <= best; line++)
        if (!labels || !fgets(label, sizeof label, labels))
            wk_raise(c, WK_EIO, "cannot read the label");
    if (labels) fclose(labels);

    const bool failed = wk_status(c) != WK_OK; // the first error sticks, so one check is enough
    if (failed) fprintf(stderr, "wick-classify: %s\n", wk_message(c));
    if (!failed) printf("%.1f%%  %s", 100 * chance, label);
    wk_ctx_free(c);
    return failed;
}
