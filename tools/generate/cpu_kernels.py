"""What the back ends need of the pointwise rows: their numbers, their facts and their loops."""

import json

from param_types import DTYPE_CLASSES
from table import C_NOTICE, Param, Row, Table

MIN_COST_TO_WIDEN = 8  # a cheaper kernel would be slowed noticeably by the copies


def declaration(row: Row) -> str:
    return f"extern const wk_pointwise wk_kernel_{row.key};\n"


def facts(row: Row) -> str:
    dtypes = [dtype for name in row.dtypes for dtype in DTYPE_CLASSES[name][1]]
    scalars = sum(param.type_name == "Scalar" for param in row.inputs)
    fields = {
        "id": f"WK_KERNEL_ID_{row.key}",
        "tensors": len(row.inputs) - scalars,
        "scalars": scalars,
        "promotion": f"WK_PROMOTE_{row.promote.upper()}",
        "result": f"WK_RESULT_{row.result.upper()}",
        "has_condition": "true" * (row.inputs[0].name == "condition"),
        "is_cpu_only": "true" * (not row.has_gpu_kernel),
        "cost": row.cost,
        "dtypes": " | ".join(f"1U << WK_{dtype.upper()}" for dtype in dtypes),
        "integer_fault": json.dumps(row.fault) if row.fault else "",
    }
    body = "".join(f"    .{name} = {value},\n" for name, value in fields.items() if value)
    return f"const wk_pointwise wk_kernel_{row.key} = {{\n{body}}};\n"


def source(row: Row, param: Param, index: int) -> tuple[str, str]:
    """How a loop declares one input, and how it reads a batch of it."""
    name, pointer = param.name, f"operands[{index}]"
    if param.type_name == "Scalar":
        return f"batch {name} = splat_batch((const T *){pointer});", name
    if name == "condition" or len(row.inputs) == 1:
        read = "get_bool" if name == "condition" else "get"
        return f"const void *{name} = {pointer};", f"{read}({name}, i)"
    return f"stream {name} = stream_of(operands, {index}, repeated);", f"fetch({name}, i)"


def is_widened(row: Row) -> bool:
    """Whether the 16-bit floats run the row's float32 loop, through buffers."""
    is_plain = row.result == "same" and row.inputs[0].name != "condition"
    return (
        is_plain and "float" in row.dtypes and row.cost >= MIN_COST_TO_WIDEN and not row.in_float64
    )


def loop(row: Row) -> str:
    if row.own_loop:
        return ""
    declarations, reads = zip(*(source(row, param, i) for i, param in enumerate(row.inputs, 1)))
    put = "put" if row.result == "same" else f"put_{row.result}"
    lines = [
        "void *out = operands[0];",
        *declarations,
        "for (int64_t i = 0; i < count; i += LANES)",
        f"    {put}(out, i, {row.key}_kernel({', '.join(reads)}));",
        "return true;",
    ]
    if len(row.inputs) == 1:
        lines.insert(0, "(void)repeated;")
    check = f"if (!is_sound({row.key}_fault, operands, count, repeated)) return false;"
    body = "".join(f"    {line}\n" for line in lines)
    if is_widened(row):
        call = f"map_as_float32(&wk_kernel_{row.key}, operands, count, repeated)"
        body = f"#if WK_T_HALF\n    return {call};\n#else\n{body}#endif\n"
    return (
        f"static bool {row.key}_loop(char *const *operands, int64_t count, unsigned repeated) {{\n"
        + (f"#if WK_T_INT\n    {check}\n#endif\n" if row.fault else "")
        + body
        + "}\n"
    )


def narrow_loop(row: Row, dtype: str) -> str:
    """A row that is computed in float64 has only that variant, which serves the other floats."""
    call = f"wk_map_as_float64(&wk_kernel_{row.key}, WK_{dtype.upper()}, operands, count, repeated)"
    params = "char *const *operands, int64_t count, unsigned repeated"
    return f"static bool {row.key}_{dtype}({params}) {{\n    return {call};\n}}\n"


def loops(rows: list[Row]) -> str:
    by_condition: dict[str, list[Row]] = {}
    for row in rows:
        condition = " || ".join(DTYPE_CLASSES[name][0] for name in row.dtypes)
        by_condition.setdefault(condition, []).append(row)

    definitions = registrations = ""
    for condition, group in by_condition.items():
        definitions += f"#if {condition}\n{''.join(map(loop, group))}#endif\n\n"
        lines = "".join(
            f"    kernels->pointwise[wk_kernel_{row.key}.id][WK_T_DTYPE] = {row.key}_loop;\n"
            for row in group
        )
        registrations += f"#if {condition}\n{lines}#endif\n"
    for row in (row for row in rows if row.in_float64):
        for dtype in ("float16", "bfloat16", "float32"):
            definitions += narrow_loop(row, dtype)
            slot = f"kernels->pointwise[wk_kernel_{row.key}.id][WK_{dtype.upper()}]"
            registrations += f"    {slot} = {row.key}_{dtype};\n"
    return (
        f"{C_NOTICE}\n{''.join(map(declaration, rows))}\n{definitions}"
        f"void WK_REGISTER(wk_cpu_kernels *kernels) {{\n{registrations}}}\n"
    )


def files(table: Table) -> dict[str, str]:
    # Templates find a row's number at run time, so that a new row recompiles only its own family.
    rows = [row for row in table.rows if row.dtypes]
    ids = "".join(f"    WK_KERNEL_ID_{row.key},\n" for row in rows)
    count = f"enum {{\n{ids}    WK_KERNEL_COUNT\n}};\n"
    made = {
        "src/tensor/generated/kernels.h": (
            f'{C_NOTICE}#pragma once\n\n#include "tensor/pointwise.h"\n\n{count}\n'
            + "".join(map(declaration, rows))
        ),
        "src/tensor/generated/kernels.c": "\n".join(
            [C_NOTICE, '#include "tensor/generated/kernels.h"\n'] + [facts(row) for row in rows]
        ),
    }
    for family in table.families:
        if own := [row for row in rows if row.family == family]:
            made[f"src/cpu/pointwise/kernels/generated/{family}.h"] = loops(own)
    return made
