"""The table of the ATen overloads that the rows serve, from their `aten` fields."""

import json
import re
from dataclasses import dataclass, replace

from descriptors import default_value, index_name
from table import C_NOTICE, Op, Param, Row, Table, TableError

ENTRY = re.compile(r"([\w.{},]+)(?:\((.+)\))?")
IN_PLACE_NAME = re.compile(r"\w*[^_]_|__i\w+__")
NAMESPACES = ("prims",)  # besides aten, which a name leaves out


@dataclass(frozen=True)
class Overload:
    name: str  # such as add.Tensor, relu.default or prims.cbrt.default
    op: Op
    renamed: dict[str, str]  # the parameter for each of ATen's arguments; empty if it is ignored
    defaults: dict[str, str]  # by parameter
    entry: str  # identifies the entry that it comes from

    @property
    def result_count(self) -> float:
        row = self.op.row
        return float("inf") if row.returns == "Tensor[]" else len(row.result_names) or 1

    @property
    def identifier(self) -> str:
        return f"{self.name.replace('.', '_')}_BY_{self.op.key}"

    @property
    def has_exceptions(self) -> bool:
        return bool(self.renamed or self.defaults)


def expand_braces(text: str) -> list[str]:
    if not (match := re.search(r"\{(.*?)\}", text)):
        return [text]
    before, after = text[: match.start()], text[match.end() :]
    return [name for word in match[1].split(",") for name in expand_braces(before + word + after)]


def read_entry(row: Row, text: str, number: int) -> list[Overload]:
    if not (match := ENTRY.fullmatch(text)):
        raise TableError(f"cannot read the aten entry {text!r}")
    renamed, defaults = {}, {}
    for part in match[2].split(", ") if match[2] else []:
        if part.startswith("-"):
            renamed[part[1:]] = ""
        elif "->" in part:
            argument, _, renamed_to = part.partition("->")
            renamed[argument] = renamed_to
        else:
            parameter, _, value = part.partition("=")
            defaults[parameter] = value
    found = []
    for name in expand_braces(match[1]):
        words = name.split(".")
        base, *overload = words[1:] if words[0] in NAMESPACES else words
        is_in_place = row.is_pointwise and row.in_place and bool(IN_PLACE_NAME.fullmatch(base))
        op = Op(row, is_in_place_form=is_in_place)
        if unknown := {*renamed.values(), *defaults} - {"", *(p.name for p in op.params)}:
            raise TableError(f"{name} names {sorted(unknown)}, which are no parameters")
        full_name = name if overload else f"{name}.default"
        found.append(Overload(full_name, op, renamed, defaults, f"{op.key}_{number}"))
    return found


def overloads(table: Table) -> list[Overload]:
    """Sorted by name, and then by the number of results."""
    found: dict[tuple[str, float], Overload] = {}
    for row in table.rows:
        try:
            if row.aten and not (row.spellings and row.result_type.has_one_kind):
                raise TableError("aten needs a spelling, and results of one kind")
            for number, text in enumerate(row.aten):
                for each in read_entry(row, text, number):
                    first = found.setdefault((each.name, each.result_count), each)
                    if first is not each:
                        raise TableError(f"{each.name} is served by {first.op.key} too")
        except TableError as error:
            raise TableError(f"ops/{row.family}.toml, row {row.key}: {error}") from error
    return [found[key] for key in sorted(found)]


def exception_list(overload: Overload) -> str:
    params: dict[str, Param] = {param.name: param for param in overload.op.params}
    positions = {"": "WK_ATEN_IGNORED"} | {name: str(i) for i, name in enumerate(params)}
    items = [
        f"{{.argument = {json.dumps(argument)}, .parameter = {positions[name]}}}"
        for argument, name in overload.renamed.items()
    ]
    items += [
        f"{{.parameter = {positions[name]}, "
        f".value = {{0, {default_value(replace(params[name], default=text))}}}}}"
        for name, text in overload.defaults.items()
    ]
    return f"{{(const wk_aten_exception[]){{{', '.join(items)}}}, {len(items)}}}"


def line(overload: Overload) -> str:
    op = overload.op
    exceptions = f"EXCEPTIONS_{overload.entry}" if overload.has_exceptions else 0
    return (
        f'    X({overload.identifier}, "{overload.name}", {index_name(op.names[0], op)}, '
        f"{json.dumps(op.row.is_private)}, {exceptions}) \\\n"
    )


def files(table: Table) -> dict[str, str]:
    served = overloads(table)
    lists = {each.entry: exception_list(each) for each in served if each.has_exceptions}
    numbers = "".join(f"    EXCEPTIONS_{entry},\n" for entry in lists)
    items = "".join(f"    [EXCEPTIONS_{entry}] = {text},\n" for entry, text in lists.items())
    source = [
        f"{C_NOTICE}#pragma once\n",
        f"enum {{\n    NO_EXCEPTIONS,\n{numbers}}};\n",
        f"static const wk_aten_exceptions exception_lists[] = {{\n    {{NULL, 0}},\n{items}}};\n",
        "// An identifier, the name, the operator, whether that is internal, and the exceptions.",
        f"#define WK_ATEN_OVERLOADS(X) \\\n{''.join(map(line, served))}\n",
    ]
    return {"src/dispatch/generated/aten_overloads.h": "\n".join(source)}
