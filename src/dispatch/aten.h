/** The ATen overloads that the rows serve, by the names that torch.export writes. */
#pragma once

#include "dispatch/dispatch.h"

typedef struct wk_aten_overload wk_aten_overload;

/** The entry for a name such as "add.Tensor" or "relu.default", or NULL.
 *
 *  Several rows may serve one overload, with some of its results or all. This chooses the first
 *  that gives at least the first `used_results`. A row that returns a list gives them all. */
const wk_aten_overload *wk_aten_find(const char *name, size_t used_results);

const wk_op *wk_aten_op(const wk_aten_overload *overload);

enum { WK_ATEN_IGNORED = -1, WK_ATEN_UNKNOWN = -2 };

/** The index of the parameter that takes ATen's argument of that name, or one of the two above.
 *  Several tensors may go to one `Tensor[] out`, in order. A `Tensor?[]` goes to a `Subscript[]`,
 *  where None stands for a whole dimension. */
int wk_aten_parameter(const wk_aten_overload *overload, const char *argument);

/** Sets `value` to what a parameter gets if ATen's argument is absent or None, or if ATen has no
 *  such argument. Returns false if that is the row's own default, or the row has none. */
bool wk_aten_default(const wk_aten_overload *overload, int parameter, wk_arg *value);
