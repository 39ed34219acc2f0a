"""The reference pages."""

from c_api import prototype
from table import MODULES, NOTICE, Op, Row, Table

SPELLINGS = {"function": "wick.{}()", "method": "x.{}()", "property": "x.{}"}
SPELLINGS |= {spelling: f"wick.{module}.{{}}()" for spelling, module in MODULES.items()}
DTYPE_WORDS = {"bool": "bool", "int": "integers", "float": "floats", "complex": "complex"}


def section(row: Row, ops: list[Op]) -> str:
    name = ops[0].names[0]
    code = [op.signature(op.names[0]) for op in ops]
    code += [
        prototype(op).replace(f"(wk_{op.key})", f"wk_{op.key}") for op in ops if "c" in op.spellings
    ]
    python = [
        f"`{SPELLINGS[spelling].format(op.names[0])}`"
        for op in ops
        for spelling in op.spellings
        if spelling in SPELLINGS
    ]
    python += [f"`wick.special.{other}()`" for other in row.special if other != name]
    notes = [row.doc]
    if row.promote == "to_float":
        notes.append("Integers and bool promote to the default dtype.")
    if row.dtypes and row.promote != "to_bool":
        notes.append(f"For {', '.join(DTYPE_WORDS[name] for name in row.dtypes)}.")
    if row.gpu == "none":
        notes.append("Runs only on the CPU.")
    if row.grad == "none" and row.result_type.has_one_kind and any(p.is_tensor for p in row.params):
        notes.append("Has no gradient.")
    if python:
        notes.append(f"In Python: {', '.join(python)}.")
    if row.aliases:
        notes.append(f"Also named {', '.join(f'`{alias}`' for alias in row.aliases)}.")
    lines = "\n".join(code)
    return f"## `{name}`\n\n{' '.join(notes)}\n\n```\n{lines}\n```\n"


def page(table: Table, family: str) -> str:
    ops = table.ops(family)
    rows = [op.row for op in ops if not op.is_in_place_form]
    sections = [section(row, [op for op in ops if op.row is row]) for row in rows]
    head = f"<!-- {NOTICE} -->\n# {family.capitalize()}\n\n{table.families[family]}"
    return "\n".join([f"{head} See [how to read a signature](README.md).\n", *sections])


def files(table: Table) -> dict[str, str]:
    return {
        f"docs/reference/{family}.md": page(table, family) for family in table.public_families()
    }
