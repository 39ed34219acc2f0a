/** Reading a device argument. */
#pragma once

#include "common.h"

/** WK_NO_DEVICE, which the library refuses, unless the object is a wick.device. */
wk_device py_device_of(PyObject *object);
