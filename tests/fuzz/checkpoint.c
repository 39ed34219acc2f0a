/** Opens the input as a checkpoint, reads its tensors in every way, and saves it again. */
#include "small_context.h"

static bool show(wk_ctx *c, void *state, size_t index, wk_tensor *tensor) {
    (void)state;
    (void)index;
    return wk_format(c, tensor, NULL, 0) > 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    enum { MAX_READ = 64 };
    wk_ctx *c = new_small_context();
    wk_file *file = wk_open_memory(c, bytes, size);
    if (!file && !*wk_message(c)) abort();
    for (size_t i = 0; i < wk_file_count(file) && i < MAX_READ; i++) {
        if (wk_file_find(file, wk_file_name(file, i)) != (int64_t)i) abort();
        wk_format(c, wk_get(c, file, wk_file_name(file, i)), NULL, 0);
        wk_clear(c);
    }
    if (wk_file_count(file) <= MAX_READ) wk_get_each(c, file, show, NULL, WK_COPY);
    wk_clear(c);

    // A tree without tensors can be saved as it is, and what is saved must open.
    wk_tensor *saved = wk_state_bytes(c, wk_file_state(file));
    if (saved && !wk_open_memory(c, wk_data(saved), (size_t)wk_numel(saved)) &&
        wk_status(c) != WK_ENOMEM)
        abort();
    wk_ctx_free(c);
    return 0;
}
