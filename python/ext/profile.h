#pragma once

#include "common.h"

/** A tuple of the summary's numbers and a list of the steps, in the order of the fields of
 *  wick.export.Profile and Step. NULL for a NULL profile. */
PyObject *py_from_profile(const wk_profile *profile);
