#include "program/import/archive_parts.h"

const wk_arg *wk_pt2_sample_leaves(wk_ctx *c, WK_UNUSED const wk_pt2 *archive,
                                   WK_UNUSED size_t *count) {
    return wk_fail(c, WK_EUNSUPPORTED, "sample inputs are not read yet");
}

wk_tensor *wk_pt2_write(wk_ctx *c, WK_UNUSED const wk_pt2 *archive,
                        WK_UNUSED const wk_pt2_weight *weights, WK_UNUSED size_t count,
                        WK_UNUSED const char *path) {
    return wk_fail(c, WK_EUNSUPPORTED, "programs are not written yet");
}
