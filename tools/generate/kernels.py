"""What the back ends need of the pointwise rows: their numbers, their facts and their loops."""

import json

from param_types import DTYPE_CLASSES
from table import C_NOTICE, Row, Table


def kernel_id(row: Row) -> str:
    return f"WK_KERNEL_{row.key.upper()}"


def facts(row: Row) -> str:
    dtypes = [dtype for name in row.dtypes for dtype in DTYPE_CLASSES[name][1]]
    scalars = sum(param.type_name == "Scalar" for param in row.inputs)
    fields = {
        "id": kernel_id(row),
        "tensors": len(row.inputs) - scalars,
        "scalars": scalars,
        "promotion": f"WK_PROMOTE_{row.promote.upper()}",
        "cost": row.cost,
        "dtypes": " | ".join(f"1 << WK_{dtype.upper()}" for dtype in dtypes),
        "integer_fault": json.dumps(row.fault) if row.fault else "",
    }
    body = "".join(f"    .{name} = {value},\n" for name, value in fields.items() if value)
    return f"const wk_pointwise wk_kernel_{row.key} = {{\n{body}}};\n"


def loop(row: Row) -> str:
    arguments = "operands, count, repeated"
    check = (
        f"#if WK_T_INT\n    if (!is_sound({row.key}_fault, {arguments})) return false;\n#endif\n"
    )
    return (
        f"static bool {row.key}_loop(char *const *operands, int64_t count, unsigned repeated) {{\n"
        + (check if row.fault else "")
        + f"    return map_{len(row.inputs)}({row.key}_kernel, {arguments});\n}}\n"
    )


def loops(rows: list[Row]) -> str:
    by_condition: dict[str, list[Row]] = {}
    for row in rows:
        condition = " || ".join(DTYPE_CLASSES[name][0] for name in row.dtypes)
        by_condition.setdefault(condition, []).append(row)

    definitions = registrations = ""
    for condition, group in by_condition.items():
        definitions += f"#if {condition}\n{''.join(map(loop, group))}#endif\n\n"
        lines = "".join(f"    loops[{kernel_id(row)}] = {row.key}_loop;\n" for row in group)
        registrations += f"#if {condition}\n{lines}#endif\n"
    return (
        f"{C_NOTICE}\n{definitions}void WK_REGISTER(wk_cpu_kernels *kernels) {{\n"
        f"    wk_loop *loops = kernels->pointwise[WK_T_DTYPE];\n{registrations}}}\n"
    )


def files(table: Table) -> dict[str, str]:
    rows = [row for row in table.rows if row.dtypes]
    ids = "".join(f"    {kernel_id(row)},\n" for row in rows)
    declarations = "".join(f"extern const wk_pointwise wk_kernel_{row.key};\n" for row in rows)
    made = {
        "src/tensor/generated/kernel_ids.h": (
            f"{C_NOTICE}#pragma once\n\nenum {{\n{ids}    WK_KERNEL_COUNT\n}};\n"
        ),
        "src/ops/generated/kernels.h": f"{C_NOTICE}#pragma once\n\n{declarations}",
        "src/ops/generated/kernels.c": "\n".join(
            [C_NOTICE, '#include "ops/ops.h"\n', *map(facts, rows)]
        ),
    }
    for family in table.families:
        if own := [row for row in rows if row.family == family]:
            made[f"src/cpu/kernels/generated/{family}.h"] = loops(own)
    return made
