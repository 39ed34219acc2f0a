/** Sharing tensors with other libraries, without a copy, by DLPack 1.x. Include DLPack's own
 *  header if you need to look inside its structures. */
#ifndef WICK_DLPACK_H
#define WICK_DLPACK_H

#include <wick/types.h>

struct DLManagedTensorVersioned;
struct DLManagedTensor; // from before DLPack 1.0, with no version and no read-only flag

/** The consumer calls the result's deleter once, from any thread. Until then the memory lives
 *  and is not moved, so out= cannot grow it. */
WK_API struct DLManagedTensorVersioned *wk_to_dlpack(wk_ctx *c, wk_tensor *tensor);

/** The same; a read-only tensor is refused. */
WK_API struct DLManagedTensor *wk_to_dlpack_unversioned(wk_ctx *c, wk_tensor *tensor);

/** On success wick owns `managed`, and calls its deleter when the last view is dropped. On
 *  failure it is still yours. */
WK_API wk_tensor *wk_from_dlpack(wk_ctx *c, struct DLManagedTensorVersioned *managed);
WK_API wk_tensor *wk_from_dlpack_unversioned(wk_ctx *c, struct DLManagedTensor *managed);

/** Call the deleter of a structure that no consumer took. Both accept NULL. */
WK_API void wk_dlpack_delete(struct DLManagedTensorVersioned *managed);
WK_API void wk_dlpack_delete_unversioned(struct DLManagedTensor *managed);

#endif
