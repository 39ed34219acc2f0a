"""The kernels that the GPU back ends share, from the `gpu` field of each pointwise row."""

from table import C_NOTICE, Row, Table

RESULT_TYPES = {"same": "T", "bool": "bool"}


def kernel(row: Row, dtype_class: str) -> str:
    result = RESULT_TYPES.get(row.result, "real" if dtype_class == "complex" else "T")
    params = ", ".join(f"{'bool' if p.name == 'condition' else 'T'} {p.name}" for p in row.inputs)
    body = f"return {row.gpu_expression(dtype_class)};"
    return f"FUNCTION {result} {row.key}_kernel({params}) {{ {body} }}\n"


def files(table: Table) -> dict[str, str]:
    sections = [
        f"#if T_{name.upper()}\n"
        + "".join(
            kernel(row, name) for row in table.rows if name in row.dtypes and row.has_gpu_kernel
        )
        + "#endif\n"
        for name in ("bool", "int", "float", "complex")
    ]
    return {"src/gpu/generated/kernels.h": "\n".join([C_NOTICE, *sections])}
