"""A graph that is damaged, unknown or too large gives a message that names the cause."""

import copy
import itertools
import json
import random
import subprocess
import sys

import pytest
import wick
from exported import export, graph_of, load, meta, node, pack, program, tensor, with_graph

X, Y, Z = tensor("x"), tensor("y"), tensor("z")


def call(name, output, **arguments):
    return node(f"torch.ops.{name}", output, **arguments)


def of_nodes(*nodes):
    return program({"x": meta(2)}, list(nodes), Y)


def sine():
    return of_nodes(call("aten.sin.default", Y, self=X))


def test_the_undamaged_program_runs():
    assert load(pack(sine()))(wick.zeros(2)).tolist() == [0, 0]


@pytest.mark.parametrize("value", [-wick.inf, wick.inf, wick.nan])
def test_numbers_that_are_not_finite_may_be_bare_words_as_in_pytorch_2_6(value):
    graph = of_nodes(call("aten.add.Tensor", Y, self=X, other={"as_float": value}))
    assert str(load(pack(graph))(wick.zeros(2)).tolist()) == str([value, value])


def nested_wrappers(depth):
    inner = call("aten.sin.default", Y, self=X)
    for _ in range(depth):
        graph = {"inputs": [X], "outputs": [Y], "nodes": [inner], "tensor_values": {"y": meta(2)}}
        body = {"as_graph": {"graph": graph}}
        inner = call(
            "higher_order.wrap_with_set_grad_enabled", Y, a={"as_bool": False}, b=body, c=X
        )
    return of_nodes(inner)


def test_graphs_nest_up_to_the_limit():
    assert load(pack(nested_wrappers(31)))(wick.zeros(2)).tolist() == [0, 0]


CASES = {
    "uses the value 'z' before it is made": of_nodes(
        call("aten.sin.default", Y, self=Z), call("aten.sin.default", Z, self=Y)
    ),
    "uses the value 'y' before it is made": of_nodes(call("aten.sin.default", Y, self=Y)),
    "makes the value 'x' twice": of_nodes(call("aten.sin.default", X, self=X)),
    "no argument 'self'": of_nodes(call("aten.sin.default", Y)),
    "argument 'mood', which wick does not know": of_nodes(
        call("aten.sin.default", Y, self=X, mood={"as_int": 1})
    ),
    "kind that wick does not read, 'as_riddle'": of_nodes(
        call("aten.sin.default", Y, self={"as_riddle": 1})
    ),
    "float8": of_nodes(call("aten.to.dtype", Y, self=X, dtype={"as_scalar_type": 29})),
    "has a string for 'as_int', where an integer belongs": of_nodes(
        call("aten.add.Tensor", Y, self=X, other={"as_int": "1"})
    ),
    "version 9 of the schema": sine() | {"schema_version": {"major": 9, "minor": 0}},
    "lacks 'graph' in 'graph_module'": sine() | {"graph_module": {"signature": {}}},
    "over 16 dimensions": program({"x": meta(*[1] * 17)}, [], X),
    "not understand its size 'Zeta": program({"x": meta("Zeta(Symbol('s0'))")}, [], X),
    "graphs are nested over 32 deep": nested_wrappers(32),
    "JSON is nested over": "[" * 100_000,
    "JSON is damaged at byte": json.dumps(sine())[:300],
}


@pytest.mark.parametrize("message", CASES)
def test_the_cause_is_named(message):
    with pytest.raises(ValueError, match=message):
        load(pack(CASES[message]))


def test_every_missing_operator_is_named_at_once():
    graph = of_nodes(
        call("mine.warp.default", Z, self={"as_riddle": 1}), call("mine.weave.\x1b[2J", Y, self=Z)
    )
    with pytest.raises(NotImplementedError, match=r"'mine.warp.default', 'mine.weave.\\x1b\[2J'"):
        load(pack(graph))


def test_decomposing_is_suggested_only_for_pytorchs_own_operators():
    for name, is_suggested in [("aten.riddle.default", True), ("mine.warp.default", False)]:
        with pytest.raises(NotImplementedError) as caught:
            load(pack(of_nodes(call(name, Y, self=X))))
        assert ("run_decompositions" in str(caught.value)) == is_suggested


def test_too_many_missing_operators_are_counted():
    nodes = [call(f"mine.number_{i}.default", tensor(f"v{i}")) for i in range(100)]
    with pytest.raises(NotImplementedError, match=r"number_0.* and \d+ more"):
        load(pack(program({}, nodes, tensor("v0"))))


def places(value):
    children = value.items() if isinstance(value, dict) else enumerate(value)
    for key, child in children:
        if key != "metadata":
            yield value, key
            if isinstance(child, (dict, list)):
                yield from places(child)


def test_any_part_of_a_real_graph_may_be_wrong():
    torch = pytest.importorskip("torch")

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layer, self.norm = torch.nn.Linear(3, 3), torch.nn.BatchNorm1d(3)

        def forward(self, x):
            y = self.norm(self.layer(x))[:, torch.tensor([0, 2])].reshape(x.shape[0] * 2)
            return {"y": torch.cond(y.sum() > 0, torch.sin, torch.cos, (y,))}

    data = export(Model(), torch.ones(4, 3), free=({0: torch.export.Dim.AUTO},), decomposed=True)
    whole, generator, outcomes = graph_of(data), random.Random(0), set()
    for _ in range(600):
        graph = copy.deepcopy(whole)
        everywhere = list(places(graph))
        (holder, key), (source, other) = generator.sample(everywhere, 2)
        choices = [None, 0, -1, 2**63, "", "x", [], {}, True, copy.deepcopy(source[other])]
        holder[key] = generator.choice(choices)
        try:
            load(with_graph(data, graph))(wick.randn(5, 3))
            outcomes.add("ran")
        except (ValueError, TypeError, RuntimeError, IndexError) as error:
            outcomes.add("refused" if str(error) else "refused without a word")
    assert outcomes == {"ran", "refused"}


LONG_CHAIN = """
import resource, sys, wick
resource.setrlimit(resource.RLIMIT_AS, (int(sys.argv[2]) << 20,) * 2)
wick.set_num_threads(1)
try:
    print(wick.export.load(sys.argv[1]).module()(wick.zeros(2)).tolist())
except MemoryError:
    print("out of memory")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this limit")
@pytest.mark.parametrize("megabytes, want", [(300, "[100000.0, 100000.0]"), (70, "out of memory")])
def test_100000_nodes_under_a_cap_on_memory(tmp_path, megabytes, want):
    names = [X, *(tensor(f"v{i}") for i in range(99_999)), Y]
    nodes = [
        call("aten.add.Tensor", after, self=before, other={"as_int": 1})
        for before, after in itertools.pairwise(names)
    ]
    (tmp_path / "long.pt2").write_bytes(pack(of_nodes(*nodes)))
    command = [sys.executable, "-c", LONG_CHAIN, tmp_path / "long.pt2", str(megabytes)]
    assert subprocess.check_output(command, text=True).strip() == want
