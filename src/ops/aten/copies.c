/** The forms of views that return copies. */
#include "ops/aten/aten.h"
#include "tensor/list.h"

wk_tensor *wk_op_copy_of_view(wk_ctx *c, wk_tensor *view) {
    return wk_clone(c, view, WK_MEMORY_FORMAT(WK_CONTIGUOUS_FORMAT));
}

wk_list *wk_op_copies_of_views(wk_ctx *c, const wk_list *views) {
    wk_list *copies = views ? wk_list_new(c, (int64_t)views->count) : NULL;
    for (size_t i = 0; copies && i < views->count; i++)
        if (!wk_list_append(copies, wk_op_copy_of_view(c, views->items[i]))) return NULL;
    return copies;
}
