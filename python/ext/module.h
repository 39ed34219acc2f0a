/** The tables and initialisers that each file contributes to the module wick._C, which module.c and
 *  tensor_type.c put together. The tables end with an entry of zeros. */
#pragma once

#include "common.h"

typedef struct {
    const char *name;
    uint32_t spelling; // a WK_OP_ flag, or 0 for the first signature of the name
} py_op_name;

extern const py_op_name py_op_names[];
extern const wk_op *py_ops[]; // the operator for each of those names
extern PyMethodDef py_op_functions[], py_op_methods[], py_op_linalg[], py_op_functional[];
extern PyMethodDef py_op_wrapped[], py_op_fft[], py_op_special[], py_op_windows[];
extern PyGetSetDef py_op_properties[];

extern PyMethodDef py_setting_functions[], py_promotion_functions[], py_call_functions[];
extern PyMethodDef py_command_functions[], py_capture_functions[];
extern PyMethodDef py_array_functions[], py_list_methods[];
extern PyMethodDef py_exchange_functions[], py_exchange_methods[];
extern PyMethodDef py_file_functions[], py_program_functions[], py_device_functions[];
extern PyMethodDef py_property_methods[];
extern PyMethodDef py_gradient_functions[], py_gradient_methods[], py_callback_functions[];
extern PyGetSetDef py_properties[], py_gradient_properties[];
extern PyType_Slot py_lifetime_slots[], py_operator_slots[], py_subscript_slots[],
    py_buffer_slots[];

bool py_init_context(PyObject *module);
bool py_init_constants(PyObject *module);
bool py_init_size(PyObject *module);
bool py_init_generator(PyObject *module);
bool py_init_call(void);
bool py_init_tensor(PyObject *module);
bool py_init_program(PyObject *module);
bool py_init_caller(PyObject *module);
bool py_init_quant(PyObject *module);

// program.c

/** False for NULL. */
bool py_is_program(PyObject *object);

/** A tuple of the outputs. */
PyObject *py_run_program(PyObject *self, PyObject *const *args, Py_ssize_t given);
