"""The descriptors that dispatch binds by, and the prototypes of the functions that it runs."""

import json
from dataclasses import replace

import derivatives
from param_locals import declaration, local
from param_types import TYPES
from table import C_NOTICE, QUANT_KEYWORDS, Op, Param, Row, Table, TableError

OPTIONS_VALUE = "&(wk_options){dtype, device, requires_grad}"
# Other words that PyTorch takes for a parameter, where a signature has none of that word itself.
SYNONYMS = {
    "self": ["input", "tensor", "a", "x", "x1"],
    "input": ["a", "x", "x1"],
    "other": ["x2"],
    "dim": ["axis"],
    "keepdim": ["keepdims"],
    "split_size": ["split_size_or_sections"],
    "split_sizes": ["split_size_or_sections", "split_size"],
}


def index_name(name: str, op: Op) -> str:
    """The constant for a descriptor's position. The compiler numbers these, so that a new row
    changes no other row's lines."""
    is_alias = name != op.names[0] and not op.row.is_private
    return f"INDEX_OF_{op.key}" + f"_AS_{name}" * is_alias


def key_name(word: str) -> str:
    return f"KEY_{word}"


def enumeration(constants: list[str]) -> str:
    return "enum {\n" + "".join(f"    {constant},\n" for constant in constants) + "};\n"


def function_params(row: Row) -> list[tuple[str, str]]:
    """The declaration of each parameter of the row's function, and what is passed for it."""
    params: list[tuple[str, str]] = []
    for param in row.params:
        options = ("const wk_options *options", OPTIONS_VALUE)
        if not param.in_options:
            params.append((local(param), param.name))
        elif options not in params:
            params.append(options)
    if row.is_pointwise:
        params.append(("wk_tensor *out", "out"))
    if row.out == "direct":
        pair = ("wk_tensor *const *dests", "dests")
        params.append(pair if row.result_names else ("wk_tensor *dest", "dest"))
    further = enumerate(row.result_names[1:], 1)
    return params + [(f"wk_tensor **{name}", f"&results[{i}].as.tensor") for i, name in further]


def function_prototype(row: Row) -> str:
    params = ", ".join(["wk_ctx *c", *(text for text, _ in function_params(row))])
    return f"{row.result_type.c_type}wk_op_{row.key}({params});\n"


def invocation(row: Row) -> str:
    if row.call:
        call = row.call.replace("options", OPTIONS_VALUE)
        return call if call.startswith("wk_") else "wk_op_" + call.replace("(", "(c, ", 1)
    if row.has_function:
        return f"wk_op_{row.key}({', '.join(['c', *(value for _, value in function_params(row))])})"
    inputs = ", ".join(
        f"wk_number_tensor(c, {param.name})" if param.type_name == "Scalar" else param.name
        for param in row.inputs
    )
    return f"wk_apply(c, &wk_kernel_{row.key}, (wk_tensor *[]){{{inputs}}}, out)"


def runner(op: Op) -> str:
    # `layout` has one value, and dispatch itself delivers to the `out` that a row asks for.
    unused = {"layout", "out" if op.row.out else ""}
    lines = [
        declaration(param, index, "args")
        for index, param in enumerate(op.params)
        if param.name not in unused
    ]
    if op.row.out == "direct" and op.row.result_names:
        out = f"args[{len(op.params) - 1}]"
        dests = f"{out}.kind == WK_KIND_NONE ? wk_no_dests : {out}.as.tensors.items"
        lines.append(f"wk_tensor *const *dests = {dests};")
    elif op.row.out == "direct":
        lines.append(declaration(replace(op.params[-1], name="dest"), len(op.params) - 1, "args"))
    if op.is_in_place_form:
        lines.append("wk_tensor *out = self;")
    if op.row.is_internal and op.row.is_pointwise:
        lines.append("wk_tensor *out = NULL;")
    if op.is_flag_form:
        lines.append("wk_tensor *out = inplace ? self : NULL;")
    lines.append(op.row.result_type.stored("results[0]", invocation(op.row)))
    body = "".join(f"    {line}\n" for line in lines)
    return (
        f"static void run_{op.key}(wk_ctx *c, const wk_arg *args, wk_arg *results) {{\n{body}}}\n"
    )


def default_value(param: Param) -> str:
    text = param.default
    if text is None or text == "None":
        return "WK_KIND_NONE, {.integer = 0}"
    if text in ("False", "True"):
        return f"WK_KIND_BOOL, {{.integer = {text.lower()}}}"
    if param.type_name == "memory_format":
        return f"WK_KIND_MEMORY_FORMAT, {{.integer = WK_{text.upper()}}}"
    if param.type_name == "dtype":
        return f"WK_KIND_DTYPE, {{.integer = WK_{text.upper()}}}"
    if param.type_name == "str":
        return f"WK_KIND_TEXT, {{.text = {json.dumps(text.strip(chr(39)))}}}"
    if param.type_name in ("int", "Scalar") and text.lstrip("-").isdigit():
        return f"WK_KIND_INT, {{.integer = {text}}}"
    if param.type_name == "int[]":
        items, count = text.strip("[]"), text.count(",") + 1
        return f"WK_KIND_INTS, {{.ints = {{(const int64_t[]){{{items}}}, {count}}}}}"
    if param.type_name in ("float", "Scalar", "Operand"):
        return f"WK_KIND_FLOAT, {{.real = {float(text)!r}}}"
    raise TableError(f"cannot write the default of {param}")


def param_entries(op: Op) -> str:
    return "".join(
        f"    {{{p.type.tag}, {json.dumps(p.optional)}, "
        f"{{{key_name(p.name)}, {default_value(p)}}}}},\n"
        for p in op.params
    )


def param_list(op: Op, owners: dict[str, str]) -> str:
    """Operators with the same parameters share the list of the first, which owns it."""
    entries, text = param_entries(op), ""
    if owners[entries] == op.key:
        text = f"static const wk_param params_{op.key}[] = {{\n{entries}}};\n"
    if names := op.row.result_names:
        quoted = ", ".join(map(json.dumps, names))
        text += f"static const char *const results_{op.key}[] = {{{quoted}}};\n"
    return text


def descriptor(name: str, op: Op, is_last: bool, owners: dict[str, str]) -> str:
    row = op.row
    flags = [
        f"WK_OP_{spelling.upper()}"
        for spelling in op.spellings
        if spelling not in ("c", "wrapped", "internal", "aten")
    ]
    flags += ["WK_OP_IN_PLACE"] * op.writes_self + ["WK_OP_POINTWISE"] * row.is_pointwise
    names = [param.name for param in op.params]
    derivative = derivatives.name_of(op)
    fields = {
        "name": json.dumps(name),
        "signature": json.dumps(op.signature(name)),
        "doc": "" if row.is_private else json.dumps(op.doc),
        "run": f"run_{op.key}",
        "params": f"params_{owners[param_entries(op)]}",
        "result_names": f"results_{op.key}" if row.result_names else "",
        "derivative": derivative and f"&{derivative}",
        "flags": " | ".join(flags),
        "refuses_grad": row.mask_of(row.refuses_grad),
        "param_count": len(op.params),
        "required_count": len(op.required),
        "positional_count": sum(not param.keyword_only for param in op.params),
        "result_count": len(row.result_names) or 1,
        "result_kind": row.result_type.kind,
        "takes_loose_items": "true" * op.takes_loose_items,
        "delivers_to_out": "true" * bool(row.out),
        "may_alias": "true" * row.may_alias,
        "is_replayable": "true" * row.is_replayable,
        "is_foldable": "true" * row.foldable,
        "is_fused": "true" * row.fused,
        "mixes_devices": "true" * row.mixes_devices,
        "is_recorded_in_parts": "true" * (row.grad == "through"),
        "out_param": "out" in names and names.index("out"),
        "inplace_param": op.is_flag_form and names.index("inplace"),
        "requires_grad_param": "requires_grad" in names and names.index("requires_grad"),
        "has_overload": "true" * (not is_last),
    }
    return "    {" + ",\n     ".join(f".{k} = {v}" for k, v in fields.items() if v) + "},\n"


def key_tables(table: Table) -> tuple[str, str]:
    """A constant for the key of each parameter name, and the tables of names and synonyms."""
    public = [keyword.name for keyword in table.keywords]
    words = {param.name for op in table.ops() + table.private_ops() for param in op.params}
    private = sorted(words.union(*SYNONYMS.values()) - {*public, *QUANT_KEYWORDS})
    # The private keys are numbered on from the last of ops/keywords.txt.
    constants = [f"{key_name(word)} = WK_KEY_{word.upper()}" for word in (*QUANT_KEYWORDS, *public)]
    constants += map(key_name, private)
    names = "".join(
        f'    {{{key_name(word)}, "{word}"}},\n' for word in (*public, *QUANT_KEYWORDS, *private)
    )
    synonyms = "".join(
        f"    {{{key_name(word)}, {key_name(name)}}},\n"
        for name in SYNONYMS
        for word in SYNONYMS[name]
    )
    return enumeration(constants), (
        f"const wk_named_key wk_named_keys[] = {{\n{names}    {{0, NULL}},\n}};\n\n"
        f"const wk_synonym wk_synonyms[] = {{\n{synonyms}    {{0, 0}},\n}};\n"
    )


def files(table: Table) -> dict[str, str]:
    public = [(name, op, op is ops[-1]) for name, ops in table.by_name().items() for op in ops]
    internal = [(op.names[0], op, True) for op in table.private_ops()]
    ops = table.ops() + table.private_ops()
    owners = {param_entries(op): op.key for op in reversed(ops)}
    key_constants, keys = key_tables(table)
    types = "".join(f'    [{kind.tag}] = "{name}",\n' for name, kind in TYPES.items())
    source = [
        C_NOTICE,
        '#include "autograd/generated/derivatives.h"\n#include "dispatch/dispatch.h"\n',
        '#include "ops/aten/aten.h"\n#include "ops/calls.h"\n\n#include <wick/quant.h>\n',
        key_constants,
        *(runner(op) + param_list(op, owners) for op in ops),
        *(
            f"const wk_op {array}[] = {{\n{''.join(descriptor(*e, owners) for e in entries)}}};"
            for array, entries in [("wk_internal_ops", internal), ("wk_ops", public)]
        ),
        "const size_t wk_op_count = WK_COUNT_OF(wk_ops);\n",
        f"const char *const wk_param_type_names[] = {{\n{types}}};\n",
        keys,
    ]
    indices = [
        f"// Positions in {array}.\n" + enumeration([index_name(name, op) for name, op, _ in found])
        for array, found in (("wk_ops", public), ("wk_internal_ops", internal))
    ]
    prototypes = "".join(function_prototype(row) for row in table.rows if row.has_function)
    return {
        "src/dispatch/generated/descriptors.c": "\n".join(source),
        "src/dispatch/generated/indices.h": "\n".join([f"{C_NOTICE}#pragma once\n", *indices]),
        "src/ops/generated/functions.h": f"{C_NOTICE}#pragma once\n\n{prototypes}",
    }
