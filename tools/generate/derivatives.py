"""The functions that a backward pass runs, from the `grad` field of each row."""

import json

from formulas import Formula, bits
from param_locals import declaration
from table import C_NOTICE, Op, Row, Table, TableError

OVERWRITTEN = {"self": "zeros_for(grad)"}  # the formula of an in-place row with grad = "none"
# The dimensions that a reduction took, as a C expression, by the type of its `dim`.
OVER = {
    "": "NULL",
    "int": "&(wk_ints){&dim, 1}",
    "int?": "dim ? &(wk_ints){dim, 1} : NULL",
    "int[]": "&dim",
    "int[]?": "dim",
}


def formulas_of(op: Op) -> dict[str, str]:
    """The op's formulas. Each key names the parameters that it is for, separated by commas."""
    grad = op.row.grad
    if isinstance(grad, dict):
        return {names: text for names, text in grad.items() if text != "none"}
    return OVERWRITTEN if grad == "none" and op.writes_self else {}


def name_of(op: Op) -> str:
    """What the op's descriptor calls its derivative; empty if it has none."""
    if not formulas_of(op):
        return ""
    return f"wk_derivative_{op.row.key}"


def local(formula: Formula, name: str, target: int) -> str:
    """Declares a name that the formula for the parameter at position `target` reads."""
    row = formula.row
    # A pointwise formula computes in the row's dtype, and rounds once.
    promotes = row.is_pointwise and formula.roundings > 1 and name not in ("condition", "mask")
    promoted = "wk_promoted(c, s, {})" if promotes else "{}"
    if name in formula.params:
        index = formula.params[name]
        param = row.params[index]
        if param.is_tensor and not param.optional:
            return f"wk_tensor *{name} = {promoted.format(f's->args[{index}].as.tensor')};"
        if param.is_tensor:
            value = f"s->of[{index}] ? s->of[{index}]->value : NULL"
            return f"wk_tensor *{name} = {promoted.format(value)};"
        return declaration(param, index, "s->args")
    if name == "blank":
        return "wk_tensor *blank = wk_blank(c, s->of[0]->meta, s->grads[0]);"
    if name == "accumulated":
        return f"wk_tensor *accumulated = wk_accumulated(c, s->of[{target}], s->grads[0]);"
    if name == "over":
        dim = "".join(p.type_name + "?" * p.optional for p in row.params if p.name == "dim")
        return f"const wk_over over = wk_over_dims(s->of[0]->meta, {OVER[dim]});"
    value = "s->grads[0]" if name == "grad" else f"s->results[{formula.results[name]}].value"
    return f"wk_tensor *{name} = {promoted.format(value)};"


def block(formula: Formula, indices: list[int]) -> str:
    wanted = " || ".join(f"wk_wants(s->of[{index}])" for index in indices)
    lines = [local(formula, name, indices[0]) for name in formula.names]
    if formula.accumulates:
        operand = f"s->of[{indices[0]}]"
        lines.append(f"if (wk_ready(c)) {formula.value.code};")
        lines.append(f"if (!{operand}->total) wk_give(c, {operand}, accumulated);")
    elif formula.gives_itself:
        lines.append(f"if (wk_ready(c)) {formula.value.code};")
    else:
        lines.append(f"if (wk_ready(c)) wk_give(c, s->of[{indices[0]}], {formula.value.code});")
    lines.append("wk_scope_drop(c, s->mark);")
    is_list = formula.row.params[indices[0]].type_name == "Tensor[]"
    head = "{" if is_list else f"if ({wanted}) {{"
    return f"    {head}\n" + "".join(f"        {line}\n" for line in lines) + "    }\n"


def saves_body(row: Row, formulas: list[tuple[Formula, int]]) -> str:
    tested = dict.fromkeys(name for formula, _ in formulas for name in formula.tested)
    lines = [declaration(p, i, "args") for i, p in enumerate(row.params) if p.name in tested]
    terms = [
        f"(wanted & {mask} ? {bits(f.value.saves)} : 0)" for f, mask in formulas if f.value.saves
    ]
    lines = [*(lines or ["(void)args;"]), f"return {' | '.join(terms)};"]
    return "".join(f"    {line}\n" for line in lines) if terms else ""


def display_name(row: Row) -> str:
    name = {"index": "index", "assign_": "index_put"}.get(row.key, row.name or row.key)
    return "".join(word[:1].upper() + word[1:] for word in name.split("_")) + "Backward0"


def is_fused(row: Row, formulas: list[Formula]) -> bool:
    """Whether it may have several pointwise steps. A function in C usually has."""
    calls = max(
        formula.value.code.replace("wk_conjugated", "").count("wk_") for formula in formulas
    )
    has_function = any("_backward(" in formula.value.code for formula in formulas)
    return (row.is_pointwise or row.fused) and (calls > 1 or has_function)


def definition(op: Op, ops: dict[str, Op]) -> str:
    row, formulas, body = op.row, [], ""
    for names, text in formulas_of(op).items():
        formula = Formula(row, text, ops)
        indices = [formula.params[name] for name in names.split(", ")]
        formulas.append((formula, sum(1 << index for index in indices)))
        body += block(formula, indices)
    if row.piecewise_linear:
        body += "    if (c->records) wk_connect_gradients(c, s);\n"
    accumulating = [mask for formula, mask in formulas if formula.accumulates]
    if accumulating and len(formulas) > 1:
        raise TableError("a formula that uses `accumulated` must be the row's only one")
    saves = saves_body(row, formulas)
    fields = {
        "name": json.dumps(display_name(row)),
        "inputs": sum(mask for _, mask in formulas),
        "copies": row.mask_of(row.saves_copy),
        "accumulates": sum(accumulating),
        "reshapes": "true" * row.call.startswith("become("),
        "has_fallback": "true" * any(formula.has_fallback for formula, _ in formulas),
        "is_fused": "true" * is_fused(row, [formula for formula, _ in formulas]),
        "saves": saves and f"saves_{row.key}",
        "apply": f"apply_{row.key}",
    }
    saves_head = f"static uint32_t saves_{row.key}(const wk_arg *args, uint32_t wanted)"
    initializers = ", ".join(f".{name} = {value}" for name, value in fields.items() if value)
    return (
        (saves and f"{saves_head} {{\n{saves}}}\n")
        + f"static void apply_{row.key}(wk_ctx *c, const wk_step *s) {{\n{body}}}\n"
        + f"const wk_derivative {name_of(op)} = {{{initializers}}};\n"
    )


def files(table: Table) -> dict[str, str]:
    every_op = table.ops() + table.private_ops()
    callable_ops = {op.key: op for op in every_op if {"c", "internal"} & set(op.spellings)}
    definitions: dict[str, str] = {}
    for op in every_op:
        try:
            if name_of(op) and name_of(op) not in definitions:
                definitions[name_of(op)] = definition(op, callable_ops)
        except TableError as error:
            raise TableError(f"ops/{op.row.family}.toml, row {op.row.key}: {error}") from error
    declarations = "".join(f"extern const wk_derivative {name};\n" for name in definitions)
    return {
        "src/autograd/generated/derivatives.h": (
            f'{C_NOTICE}#pragma once\n\n#include "autograd/graph.h"\n\n{declarations}'
        ),
        "src/autograd/generated/derivatives.c": (
            f'{C_NOTICE}#include "autograd/generated/derivatives.h"\n\n'
            f'#include "autograd/derivatives/derivatives.h"\n\n' + "\n".join(definitions.values())
        ),
    }
