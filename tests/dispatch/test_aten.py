"""The rows' `aten` fields, against PyTorch's own schemas."""

import ast
import re
import sys
from pathlib import Path

import pytest
import torch

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tools/generate"))

import aten  # noqa: E402
from descriptors import SYNONYMS  # noqa: E402
from table import read_table  # noqa: E402

OVERLOADS = aten.overloads(read_table(ROOT / "ops"))

NUMBER = {"Scalar", "Operand", "Tensor"}  # a program makes a tensor of a number
# The types of parameter that can take each of ATen's types.
TAKEN_BY = {
    "Tensor": {"Tensor", "Operand"},
    "number": NUMBER | {"float"},
    "float": NUMBER | {"float"},
    "int": {"int", "int[]", "Scalar"},
    "bool": {"bool"},
    "str": {"str"},
    "List[int]": {"int[]"},
    "List[bool]": {"int[]"},
    "List[number]": {"float[]"},
    "List[float]": {"float[]"},
    "List[Tensor]": {"Tensor[]"},
    "List[Optional[Tensor]]": {"Subscript[]"},
    "ScalarType": {"dtype"},
    "Layout": {"layout"},
    "Device": {"device"},
    "MemoryFormat": {"memory_format"},
    "Generator": {"Generator"},
}
# Tensors that ATen reads as one number, and gives no gradient.
READ_AS_NUMBERS = {"linspace", "logspace", "narrow", "randint_like"}
# What ATen's defaults call the constants that the rows name.
CONSTANTS = {"contiguous_format": 0, "preserve_format": 1, "int64": 4}


def operator(name):
    *namespace, base, overload = name.split(".")
    packet = getattr(getattr(torch.ops, namespace[0] if namespace else "aten"), base)
    return getattr(packet, overload)


def type_of(argument):
    """Its type's name, and whether it may be None."""
    kind = argument.real_type
    is_optional = isinstance(kind, torch.OptionalType)
    return str(kind.getElementType() if is_optional else kind).replace("SymInt", "int"), is_optional


def parameter_for(overload, name):
    """As wk_aten_parameter: the parameter's name, "" if it is ignored, or None."""
    names = [param.name for param in overload.op.params]
    if name in overload.renamed:
        return overload.renamed[name]
    for candidate in [name, *(word for word in SYNONYMS if name in SYNONYMS[word])]:
        if candidate in names:
            return candidate
    if "out" in names and name in overload.op.row.result_names:
        return "out"
    return "" if name == "pin_memory" else None


def same_default(text, theirs):
    ours = CONSTANTS[text] if text in CONSTANTS else ast.literal_eval(text)
    if isinstance(theirs, list) and not isinstance(ours, list):
        return all(item == ours for item in theirs) if theirs else ours is None
    return ours == theirs


def check_argument(overload, argument, param):
    kind, is_optional = type_of(argument)
    takers = TAKEN_BY.get(kind, set())
    if argument.is_out:
        takers = {"Tensor", "Tensor[]"}
    elif kind == "Tensor" and overload.name.split(".")[0] in READ_AS_NUMBERS:
        takers = takers | {"Scalar", "int"}
    assert param.type_name in takers, f"{argument.name} cannot go to {param}"
    assert argument.is_out == (param.name == "out"), f"{argument.name} goes to {param}"

    default = overload.defaults.get(param.name, param.default)
    if argument.has_default_value() and argument.default_value is not None:
        assert default and same_default(default, argument.default_value), (
            f"{argument.name} has the default {argument.default_value}, and not {default}"
        )
    elif is_optional and param.optional:
        is_given = not argument.has_default_value()
        assert is_given or default == "None" or param.name in overload.defaults, (
            f"{argument.name} has the default None, and not {default}"
        )
    elif is_optional:
        assert default, f"{argument.name} may be None, and {param} has no default"


def check(overload):
    schema, op = operator(overload.name)._schema, overload.op
    params = {param.name: param for param in op.params}
    unknown = set(overload.renamed) - {argument.name for argument in schema.arguments}
    assert not unknown, f"there are no arguments {unknown}"
    given = []
    for argument in schema.arguments:
        name = parameter_for(overload, argument.name)
        assert name is not None, f"no parameter takes {argument.name}"
        if name:
            assert name not in given or params[name].type_name == "Tensor[]", f"two go to {name}"
            check_argument(overload, argument, params[name])
            given.append(name)
    lacking = {param.name for param in op.required} - {*given, *overload.defaults}
    assert not lacking, f"nothing goes to {lacking}"

    first = schema.arguments[0] if schema.arguments else None
    writes_self = bool(first and first.is_write and not first.is_out)
    if overload.name == "detach_.default":  # it writes no element, and later nodes read its result
        writes_self = False
    assert writes_self == op.writes_self, "only one of them works in place"
    assert not writes_self or given[0] == op.params[0].name, "they write to different arguments"
    results = [type_of(result)[0] for result in schema.returns]
    if op.row.returns == "Tensor[]":
        assert results == ["List[Tensor]"] or len(results) > 1, "it has no list of results"
    elif results:  # a check has none, and its row's is not used
        ours = ["Tensor"] * len(op.row.result_names) or [op.row.returns]
        assert ours == results[: len(ours)], f"it returns {op.row.returns}"
        assert "out" not in given or given.count("out") == len(ours), "out has another length"


@pytest.mark.parametrize("family", sorted({each.op.row.family for each in OVERLOADS}))
def test_each_entry_fits_its_schema(family):
    faults = []
    for overload in OVERLOADS:
        if overload.op.row.family == family:
            try:
                check(overload)
            except AssertionError as error:
                reason = str(error).splitlines()[0]
                faults.append(f"{overload.op.key}: {reason}: {operator(overload.name)._schema}")
    assert not faults, "\n".join(faults)


# Patterns for the overloads that no row serves, by the reason.
REASONS = {
    "the interpreter computes these numbers itself": r"sym_.* _local_scalar_dense.default",
    "only the private torch._C._nn gives these an out": r"""
        .*(pool|pad)\dd.*\.(out|output|grad_input) (glu|im2col|col2im).out .*_forward.output""",
    "only a direct call of the overload gives these an out": r"""
        .*batch_norm.*out index.Tensor_out (split|unbind).*_copy.*out
        _linalg_(det|eigh|slogdet|solve_ex|svd)\.(?!default).*""",
}
UNSERVED = " ".join(REASONS.values()).split()


def aten_overloads():
    """Those that have a kernel, which leaves out TorchScript's operators on numbers and lists."""
    for full_name in torch._C._dispatch_get_all_op_names():
        namespace, _, name = full_name.partition("::")
        if namespace == "aten":
            yield name if "." in name else f"{name}.default"


def is_wanted(name, served_names):
    tags, schema = operator(name).tags, operator(name)._schema
    if torch.Tag.generated in tags and any(argument.is_out for argument in schema.arguments):
        return False  # no function of PyTorch's calls it
    return torch.Tag.core in tags or name.split(".")[0].rstrip("_") in served_names


def test_core_aten_and_every_overload_of_a_served_name_is_served():
    served = {overload.name for overload in OVERLOADS}
    served_names = {name.split(".")[0].rstrip("_") for name in served}
    lacking = {name for name in aten_overloads() if is_wanted(name, served_names)} - served
    excused = {name for name in lacking for pattern in UNSERVED if re.fullmatch(pattern, name)}
    assert lacking == excused, "\n".join(
        sorted(str(operator(n)._schema) for n in lacking - excused)
    )
    assert all(any(re.fullmatch(pattern, name) for name in lacking) for pattern in UNSERVED)


def test_a_row_says_so_if_aten_may_return_a_view():
    """Programs rely on that to tell which of their weights and inputs are written to."""
    silent = {
        overload.op.key
        for overload in OVERLOADS
        for result in operator(overload.name)._schema.returns
        if result.alias_info and not result.alias_info.is_write and not overload.op.row.may_alias
    }
    assert silent == {"clone", "neg"}  # which copy where ATen makes a lazy view
