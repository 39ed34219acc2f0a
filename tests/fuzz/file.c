/** Opens the input as a file in the working folder, and reads all that it holds in every way. The
 *  seeds decide which format is explored. */
#include "small_context.h"

#include <stdio.h>

static void read_entry(wk_ctx *c, const wk_file *file, const char *name) {
    wk_format(c, wk_get(c, file, name), NULL, 0);
    wk_clear(c);
    wk_get_copy(c, file, name);
    wk_clear(c);
    if (wk_file_is_quantized(file, name)) {
        wk_file_describe_quantized(c, file, name, &(wk_quantized_info){0});
        wk_dequantize(c, wk_get_quantized(c, file, name));
    }
    wk_clear(c);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    FILE *stream = fopen("input", "wb");
    if (!stream || fwrite(bytes, 1, size, stream) != size || fclose(stream)) abort();

    wk_ctx *c = new_small_context();
    wk_file *file = wk_open(c, "input");
    if (!file && !*wk_message(c)) abort();
    for (size_t i = 0; i < wk_file_count(file); i++) read_entry(c, file, wk_file_name(file, i));
    for (size_t i = 0; wk_file_metadata_key(file, i); i++)
        if (!wk_file_metadata(file, wk_file_metadata_key(file, i))) abort();
    wk_ctx_free(c);
    return 0;
}
