/** Sharing tensors with other libraries, without a copy, by DLPack 1.x. Include DLPack's own
 *  header if you need to look inside its structures.
 *
 *  Tensors on the CPU and on CUDA devices can be shared. wick's CUDA work is all on the legacy
 *  default stream: an export is ready in that stream's order, and so must an import be. */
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

/** DLPack's IS_COPIED flag. Set it on the export of a copy that nothing else will use. */
WK_API void wk_dlpack_mark_copied(struct DLManagedTensorVersioned *managed);
WK_API bool wk_dlpack_is_copied(const struct DLManagedTensorVersioned *managed);

/** Before an export to a consumer that works on another CUDA stream: makes that cudaStream_t wait
 *  for all that wick has given the tensor's device. The host does not wait. From then on the
 *  deleters of that device's exports wait for every stream, so that no memory is reused too soon.
 */
WK_API bool wk_make_stream_wait(wk_ctx *c, wk_tensor *tensor, void *stream);

/** On success wick owns `managed`, and calls its deleter when the last view is dropped and wick's
 *  kernels are done with it. On failure it is still yours. */
WK_API wk_tensor *wk_from_dlpack(wk_ctx *c, struct DLManagedTensorVersioned *managed);
WK_API wk_tensor *wk_from_dlpack_unversioned(wk_ctx *c, struct DLManagedTensor *managed);

/** Call the deleter of a structure that no consumer took. Both accept NULL. */
WK_API void wk_dlpack_delete(struct DLManagedTensorVersioned *managed);
WK_API void wk_dlpack_delete_unversioned(struct DLManagedTensor *managed);

#endif
