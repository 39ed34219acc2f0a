"""Inputs are checked against their sizes, their ranges and the guards."""

import math
import types

import pytest
import wick
from exported import export, load, meta, node, number, pack, program, tensor
from hypothesis import given
from hypothesis import strategies as st

FREE = "Symbol('s0', positive=True, integer=True)"


def guarded(*guards):
    return load(pack(program({"x": meta(FREE, "Symbol('s1')")}, [], tensor("x"), guards)))


def accepts(module, *inputs):
    try:
        module(*inputs)
    except RuntimeError as error:
        assert "was exported for inputs with" in str(error)
        return False
    return True


def formulas(inner):
    operators = ["+", "-", "*", "//", "%", "&", "|", "^", "<", "<=", "==", "!=", "and", "or"]
    return st.one_of(
        st.builds("{} {} {}".format, inner, st.sampled_from(operators), inner),
        st.builds("({} {} {})".format, inner, st.sampled_from(["/", ">", ">="]), inner),
        st.builds("({} if {} else {})".format, inner, inner, inner),
        st.builds("{}({}, {})".format, st.sampled_from(["max", "min"]), inner, inner),
        st.builds(
            str.format,
            st.sampled_from(["-{}", "({})", "(not {})", "abs({})", "({})**2", "({}) << 2"]),
            inner,
        ),
        st.builds("{}({})".format, st.sampled_from(["math.floor", "math.ceil", "round"]), inner),
    )


LEAVES = st.sampled_from(["L['x'].size()[0]", "L['x'].size()[1]", "0", "3", "-7", "2.5", "True"])


@given(st.recursive(LEAVES, formulas, max_leaves=6), st.integers(0, 9), st.integers(0, 9))
def test_a_guard_means_what_it_does_in_python(formula, rows, columns):
    x = wick.empty(rows, columns)
    module = guarded(f"({formula}) == L['x'].size()[0] - L['x'].size()[0] + 0")
    scope = {"L": {"x": types.SimpleNamespace(size=lambda: x.shape)}, "math": math}
    try:
        want = eval(formula, scope)
    except (ZeroDivisionError, TypeError):
        with pytest.raises((RuntimeError, TypeError), match=r"zero|integers"):
            module(x)
        return
    assert accepts(module, x) == (want == 0)
    assert accepts(guarded(f"({formula}) == {want!r}"), x)


@pytest.mark.parametrize(
    "guard",
    [
        "L['y'].size()[0] > 1",
        "L['x'].size()[2] > 1",
        "L['x'].size()[-1] > 1",
        "L['x'].numel() > 1",
        "L['x'] > 1",
        "G['limit'] > 1",
        "limit > 1",
        "print(1)",
        "1 < 2; 3",
        "1 <",
        "",
        "(" * 200 + "1" + ")" * 200,
        "+".join(["1"] * 2000),
    ],
    ids=lambda guard: guard[:30],
)
def test_a_guard_that_is_not_understood_is_refused(guard):
    with pytest.raises(
        ValueError, match=r"not understand its guard|nested|steps|no input determines"
    ):
        guarded(guard)


@pytest.mark.parametrize(
    "target, a, b, want",
    [
        ("_operator.floordiv", -7, 2, -4),
        ("_operator.mod", -7, 2, 1),
        ("_operator.mod", -(2**63), -1, 0),
        ("_operator.pow", -2, 63, -(2**63)),
        ("_operator.pow", 2, -1, 0.5),
        ("_operator.rshift", -5, 100, -1),
        ("_operator.lshift", 0, 100, 0),
        ("torch.sym_max", 2, 3, 3),
        ("_operator.add", 2**63 - 1, 1, "overflows"),
        ("_operator.floordiv", -(2**63), -1, "overflows"),
        ("_operator.lshift", 1, 63, "overflows"),
        ("_operator.pow", 3, 2**62, "overflows"),
        ("_operator.mod", 1, 0, "divided by zero"),
    ],
)
def test_arithmetic_in_a_graph(target, a, b, want):
    call = node(target, number("n"), a={"as_int": a}, b={"as_int": b})
    module = load(pack(program({}, [call], number("n"))))
    if isinstance(want, str):
        with pytest.raises(RuntimeError, match=f"{want}.*node 'n'"):
            module()
    else:
        assert module() == want


def test_a_range_may_end_beyond_int64_as_in_pytorch_2_6():
    graph = program({"x": meta(FREE)}, [], tensor("x"))
    graph["range_constraints"] = {"s0": {"min_val": 4, "max_val": 2**63 + 3}}
    assert [accepts(load(pack(graph)), wick.ones(n)) for n in (3, 4)] == [False, True]


def test_a_derived_size_is_shown_as_a_plain_formula():
    inputs = {"a": meta(FREE), "b": meta(f"Add(Mul(Integer(2), {FREE}), Integer(1))")}
    with pytest.raises(RuntimeError, match=r"'b.size\(0\) == 2\*a.size\(0\) \+ 1'"):
        load(pack(program(inputs, [], tensor("a"))))(wick.ones(2), wick.ones(2))


# Programs that PyTorch exports


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def test_the_branch_that_the_export_took_is_guarded(torch):
    free = ({0: torch.export.Dim.AUTO},)
    module = load(
        export(lambda x: x + 1 if len(x.shape) and x.shape[0] > 5 else x, torch.ones(6), free=free)
    )
    assert module(wick.ones(9)).sum().item() == 18
    with pytest.raises(RuntimeError, match=r"'x.size\(0\) >= 6', but 'x' has shape \[4\]"):
        module(wick.ones(4))


@pytest.mark.parametrize("shape", [(3, 5), (4,), (3, 4, 1)])
def test_an_input_of_the_wrong_shape_is_refused(torch, shape):
    module = load(export(lambda x: x.sin(), torch.ones(3, 4), free=({0: torch.export.Dim.AUTO},)))
    with pytest.raises(RuntimeError, match=r"'x' must have shape \[s\d+, 4\], not"):
        module(wick.ones(shape))
    assert module(wick.ones(1, 4)).shape == (1, 4)


def test_shared_and_derived_sizes(torch):
    n, m = torch.export.Dim("n", min=3, max=50), torch.export.Dim("m", max=10)
    inputs = torch.ones(9), torch.ones(4), torch.ones(4), torch.ones(11)
    free = ({0: 2 * n + 1}, {0: n}, {0: n}, {0: 3 * m + 2})
    module = load(export(lambda a, b, c, d: a.sum() + d.sum() + b * c, *inputs, free=free))
    cases = {
        (11, 5, 5, 8): True,
        (10, 5, 5, 8): False,
        (11, 5, 6, 8): False,
        (5, 2, 2, 8): False,
        (103, 51, 51, 8): False,
        (11, 5, 5, 9): False,
        (11, 5, 5, 32): True,
        (11, 5, 5, 35): False,
    }
    assert {sizes: accepts(module, *map(wick.ones, sizes)) for sizes in cases} == cases


def test_guards_on_inputs_within_containers(torch):
    def if_even(first, *rest, **named):
        tensors = first["k"][0], rest[0], named["y"]
        return sum(x.sum() for x in tensors if x.shape[0] % 2 == 0)

    size = {0: torch.export.Dim.AUTO}
    free = {"first": {"k": [size]}, "rest": (size,), "named": {"y": size}}
    module = load(
        export(if_even, {"k": [torch.ones(4)]}, torch.ones(6), y=torch.ones(8), free=free)
    )
    for odd in range(4):
        a, b, c = (wick.ones(10 + (i == odd)) for i in range(3))
        assert accepts(module, {"k": [a]}, b, c) == (odd == 3)
