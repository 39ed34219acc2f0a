"""The public headers, and the entry points behind them."""

import textwrap

from descriptors import index_name
from table import C_NOTICE, Op, Param, Table

# Keywords whose macros have other names, because WK_FROM is already a subscript.
MACRO_NAMES = {"from": "WK_LOW", "to": "WK_HIGH"}


def macro_name(keyword: Param) -> str:
    return MACRO_NAMES.get(keyword.name, f"WK_{keyword.name.upper()}")


def prototype(op: Op) -> str:
    params = [param.type.public.format(param.name) for param in op.required]
    params += [f"wk_tensor **{name}" for name in op.row.result_names[1:]]
    params = ["wk_ctx *c", *params, *["const wk_arg *keywords"] * op.row.takes_keyword_list]
    return f"{op.row.result_type.c_type}(wk_{op.key})({', '.join(params)})"


def keyword_macro_name(op: Op, param: Param) -> str:
    return "WK_OUTS" if param.name == "out" and op.row.result_names else macro_name(param)


def comment(op: Op) -> str:
    lines = textwrap.wrap(op.doc, 94)
    if names := op.row.result_names:
        lines.append(f"Returns {names[0]}. The other results come by pointers that may be NULL.")
    keywords = [
        keyword_macro_name(op, p) + ("" if p.default in ("None", "False") else f" ({p.default})")
        for p in op.params
        if p.default is not None
    ]
    if keywords:
        lines += textwrap.wrap(f"Keywords: {', '.join(keywords)}.", 94)
    return "/** " + "\n *  ".join(lines) + " */"


def declaration(op: Op) -> str:
    if not op.row.takes_keyword_list:
        return f"{comment(op)}\nWK_API {prototype(op)};\n"
    fixed = prototype(op).count(",")
    macro = f"#define wk_{op.key}(...) WK_AFTER_{fixed}_(wk_{op.key}, __VA_ARGS__, WK_END)"
    return f"{comment(op)}\nWK_API {prototype(op)};\n{macro}\n"


def header(name: str, about: str, body: str) -> str:
    guard = f"WICK_{name.upper().replace('/', '_')}_H"
    return f"{C_NOTICE}\n/** {about} */\n#ifndef {guard}\n#define {guard}\n\n{body}\n#endif\n"


def keyword_macros(keyword: Param) -> str:
    name, key = macro_name(keyword), f"WK_KEY_{keyword.name.upper()}"
    macros = [name + keyword.type.keyword.replace("KEY", key)]
    if keyword.type_name == "bool":
        macros = [f"{name} wk_arg_bool({key}, true)", macros[0].replace("(", "_IF(", 1)]
    elif keyword.type_name in ("int[]", "float[]"):
        maker = "wk_arg_" + keyword.type_name.replace("[]", "s")
        macros.append(f"{name}_LIST(items, count) {maker}({key}, (items), (count))")
    elif keyword.name == "out":
        macros.append(f"WK_OUTS(...) wk_arg_tensors({key}, WK_TENSORS(__VA_ARGS__))")
    return "".join(f"#define {macro}\n" for macro in macros)


def keywords_header(table: Table) -> str:
    keys = "".join(f"    WK_KEY_{k.name.upper()} = {i},\n" for i, k in enumerate(table.keywords, 1))
    macros = "".join(map(keyword_macros, table.keywords))
    body = f"#include <wick/args.h>\n\nenum {{\n{keys}}};\n\n{macros}"
    return header("keywords", "The keys of keyword arguments, and a macro that writes each.", body)


def entry_point(op: Op) -> str:
    names = op.row.result_names
    packed = ", ".join(param.type.pack.format(param.name) for param in op.required)
    array = "wk_internal_ops" if op.row.is_internal else "wk_ops"
    index = index_name(op.names[0], op)
    keywords = "keywords" if op.row.takes_keyword_list else "NULL"
    lines = [
        f"const wk_arg required[] = {{{packed}}};",
        f"wk_arg results[{len(names) or 1}];",
        f"wk_dispatch(c, &{array}[{index}], required, {keywords}, results);",
        *(f"if ({name}) *{name} = results[{i}].as.tensor;" for i, name in enumerate(names) if i),
        f"return {op.row.result_type.load.format('results[0]')};",
    ]
    return prototype(op) + " {\n" + "".join(f"    {line}\n" for line in lines) + "}\n"


def files(table: Table) -> dict[str, str]:
    made = {"include/wick/keywords.h": keywords_header(table)}
    for family, about in table.public_families().items():
        declarations = [declaration(op) for op in table.ops(family) if "c" in op.spellings]
        body = "\n".join(["#include <wick/keywords.h>\n", *declarations])
        made[f"include/wick/ops/{family}.h"] = header(f"ops/{family}", about, body)
    includes = "".join(f"#include <wick/ops/{family}.h>\n" for family in table.public_families())
    made["include/wick/ops.h"] = header("ops", "Every operator.", includes)

    in_c = [op for op in table.ops() if "c" in op.spellings] + table.internal_ops()
    entry_points = [entry_point(op) for op in in_c]
    made["src/ops/generated/internal.h"] = "\n".join(
        [C_NOTICE, "#pragma once\n\n#include <wick/args.h>\n"]
        + [f"{comment(op)}\n{prototype(op)};\n" for op in table.internal_ops()]
    )
    includes = '#include "dispatch/dispatch.h"\n#include "dispatch/generated/indices.h"\n'
    includes += '#include "ops/generated/internal.h"\n\n#include <wick/ops.h>\n'
    made["src/dispatch/generated/entry_points.c"] = "\n".join([C_NOTICE, includes, *entry_points])
    return made
