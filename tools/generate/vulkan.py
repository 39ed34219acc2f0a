"""The switch by which the Vulkan back end's pointwise shader chooses a row's kernel."""

import zlib

from table import C_NOTICE, Row, Table


def selector(row: Row) -> str:
    """The row's case in the switch: a hash of its key, which no other row can change. Should two
    ever collide, the shader does not compile."""
    return f"0x{zlib.crc32(row.key.encode()) >> 1:08x}"


def case(row: Row) -> str:
    operands = ", ".join(
        "condition(at)" if param.name == "condition" else f"operand({i}, at)"
        for i, param in enumerate(row.inputs)
    )
    return f"    case {selector(row)}: return encoded({row.key}_kernel({operands}));\n"


def files(table: Table) -> dict[str, str]:
    rows = [row for row in table.rows if row.dtypes]
    sections = "".join(
        f"#if T_{name.upper()}\n"
        + "".join(case(row) for row in rows if name in row.dtypes and row.has_gpu_kernel)
        + "#endif\n"
        for name in ("bool", "int", "float", "complex")
    )
    function = (
        "uvec4 selected_kernel(uvec4 at) {\n    switch (KERNEL) {\n"
        f"{sections}    }}\n    return uvec4(0);\n}}\n"
    )
    selectors = "".join(f"    {selector(row)}, // {row.key}\n" for row in rows)
    return {
        "src/vulkan/generated/selection.glsl": f"{C_NOTICE}\n{function}",
        "src/vulkan/generated/selectors.h": (
            f"{C_NOTICE}#pragma once\n\n#include <stdint.h>\n\n"
            "// The value of the shader's KERNEL constant, by wk_pointwise.id.\n"
            f"static const uint32_t WK_VK_KERNEL_SELECTORS[] = {{\n{selectors}}};\n"
        ),
    }
