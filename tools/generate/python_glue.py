"""The Python extension's thunks and its type stubs."""

import json
import re
from keyword import iskeyword

from descriptors import enumeration
from table import C_NOTICE, MODULES, NOTICE, Op, Param, Table

ARGUMENTS = "PyObject *const *args, Py_ssize_t count, PyObject *names"
SPELLINGS = {
    "function": "PyMethodDef py_op_functions",
    "wrapped": "PyMethodDef py_op_wrapped",
    "method": "PyMethodDef py_op_methods",
    "property": "PyGetSetDef py_op_properties",
} | {spelling: f"PyMethodDef py_op_{spelling}" for spelling in MODULES}
FREE = ("function", "wrapped", *MODULES)  # the spellings that have no receiver
MODULE_IMPORTS = """\
from builtins import bool as _bool
from builtins import float as _float
from collections.abc import Sequence
from typing import Any, SupportsIndex, overload

from wick._C import Generator, Tensor, _device, _dtype, _Ints, _layout, _Operand
"""


def spelled_as(table: Table, spelling: str) -> dict[str, list[Op]]:
    found = {
        name: [op for op in ops if spelling in op.spellings]
        for name, ops in table.by_name().items()
    }
    return {name: ops for name, ops in found.items() if ops}


def python_name(spelling: str, name: str) -> str:
    """A wrapped operator is private to wick._C: a function written in Python calls it."""
    return "_" * (spelling == "wrapped") + name


def index_name(spelling: str, name: str) -> str:
    return f"{spelling.upper()}_{name}"


def docstring(name: str, ops: list[Op]) -> str:
    return json.dumps("\n\n".join(f"{op.signature(name)}\n{op.doc}" for op in ops))


def thunk(spelling: str, name: str) -> str:
    index = index_name(spelling, name)
    head = f"static PyObject *{spelling}_{name}(PyObject *self, "
    if spelling == "property":
        call = f"(void)closure;\n    return py_call(py_ops[{index}], self, NULL, 0, NULL);"
        return f"{head}void *closure) {{\n    {call}\n}}\n"
    first, receiver = ("(void)self;\n    ", "NULL") if spelling in FREE else ("", "self")
    call = f"{first}return py_call(py_ops[{index}], {receiver}, args, count, names);"
    return f"{head}{ARGUMENTS}) {{\n    {call}\n}}\n"


def definition(spelling: str, name: str, ops: list[Op]) -> str:
    function, doc = f"{spelling}_{name}", docstring(name, ops)
    if spelling == "property":
        return f'    {{"{name}", {function}, NULL, {doc}, NULL}},\n'
    name = python_name(spelling, name)
    return f'    {{"{name}", PY_METHOD({function}), METH_FASTCALL | METH_KEYWORDS, {doc}}},\n'


def thunks(table: Table) -> str:
    spelled = [(spelling, name) for spelling in SPELLINGS for name in spelled_as(table, spelling)]
    flags = {spelling: f"WK_OP_{spelling.upper()}" for spelling in SPELLINGS} | {"wrapped": "0"}
    names = "".join(f'    {{"{name}", {flags[spelling]}}},\n' for spelling, name in spelled)
    parts = [
        C_NOTICE,
        '#include "call.h"\n#include "module.h"\n',
        f"const py_op_name py_op_names[] = {{\n{names}    {{0}},\n}};",
        enumeration([*(index_name(*pair) for pair in spelled), "OP_COUNT"]),
        "const wk_op *py_ops[OP_COUNT];\n",
    ]
    for spelling, array in SPELLINGS.items():
        found = spelled_as(table, spelling)
        parts += [thunk(spelling, name) for name in found]
        entries = "".join(definition(spelling, name, ops) for name, ops in found.items())
        parts.append(f"{array}[] = {{\n{entries}    {{0}},\n}};\n")
    return "\n".join(parts)


def annotated(param: Param) -> str:
    default = param.default if param.type_name != "memory_format" else param.default and "..."
    name = "input" if param.name == "self" else param.name + "_" * iskeyword(param.name)
    text = f"{name}: {param.type.python}{' | None' * param.optional}"
    return text if default is None else f"{text} = {default}"


def stub_params(op: Op, spelling: str, loose: bool) -> str:
    receiver, params = ([], op.params) if spelling in FREE else (["self"], op.params[1:])
    positional = [annotated(param) for param in params if not param.keyword_only]
    keywords = [annotated(param) for param in params if param.keyword_only]
    for index, param in enumerate(params):
        if iskeyword(param.name):  # such as `from`, which a call cannot spell
            positional.insert(index + 1, "/")
    if loose:
        name = positional.pop().split(":")[0]
        item = "Tensor" if op.row.variadic else "SupportsIndex"
        return ", ".join([*receiver, *positional, f"*{name}: {item}", *keywords])
    return ", ".join([*receiver, *positional, *["*"] * bool(keywords), *keywords])


def stub_result(op: Op) -> str:
    return (
        f"_{'_'.join(op.row.result_names)}_result"
        if op.row.result_names
        else op.row.result_type.python
    )


def stubs(table: Table, spelling: str, indent: str) -> str:
    lines: list[str] = []
    for name, ops in spelled_as(table, spelling).items():
        forms = [(op, loose) for op in ops for loose in [False, True][: 1 + op.takes_loose_items]]
        for op, loose in forms:
            lines += ["@property"] * (spelling == "property") + ["@overload"] * (len(forms) > 1)
            params = stub_params(op, spelling, loose)
            lines.append(f"def {python_name(spelling, name)}({params}) -> {stub_result(op)}:")
            lines.append(f'    """{op.doc}"""')
    return "".join(f"{indent}{line}\n" for line in lines)


def result_classes(table: Table) -> str:
    """Rows with the same results share a class, so that their overloads may overlap."""
    classes = dict.fromkeys(
        f"class _{'_'.join(row.result_names)}_result(NamedTuple):\n"
        + "".join(f"    {name}: Tensor\n" for name in row.result_names)
        for row in table.rows
        if row.result_names and set(row.spellings) & set(SPELLINGS)
    )
    return "".join(classes)


def module_stub(spelling: str, functions: str) -> str:
    results = sorted(set(re.findall(r"-> (_\w+_result):", functions)))
    imports = "".join(f"from wick._C import {name}\n" for name in results)
    if spelling == "functional":
        name = "multi_head_attention_forward"
        imports += f"from wick.nn._attention import {name} as {name}\n"
    error = "class LinAlgError(RuntimeError): ...\n\n" * (spelling == "linalg")
    return f"# {NOTICE}\n\n{MODULE_IMPORTS}{imports}\n{error}{functions}"


def files(table: Table, stub_template: str) -> dict[str, str]:
    methods = stubs(table, "property", "    ") + stubs(table, "method", "    ")
    functions = result_classes(table) + stubs(table, "function", "") + stubs(table, "wrapped", "")
    body = stub_template.split("\n\n", 1)[1]
    body = body.replace("    # OPERATOR METHODS\n", methods)
    body = body.replace("# OPERATOR FUNCTIONS\n", functions)
    modules = {
        f"python/wick/{module.replace('.', '/')}.pyi": module_stub(spelling, text)
        for spelling, module in MODULES.items()
        if (text := stubs(table, spelling, ""))
    }
    return modules | {
        "python/ext/generated/thunks.c": thunks(table),
        "python/wick/_C.pyi": f"# {NOTICE}\n\n{body}",
    }
