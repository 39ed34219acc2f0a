"""A planned run gives what the interpreter does. The first call with a layout is traced and the
later ones are replayed, so each test calls with several different values."""

import random

import pytest
import wick
from exported import export, load, meta, node, pack, program, tensor

DTYPE_NUMBERS = {wick.int32: 4, wick.int64: 5, wick.float16: 6, wick.float32: 7, wick.float64: 8}


class RandomGraph:
    """Builds a graph node by node, and runs each on examples to learn its shape and dtype."""

    def __init__(self, seed):
        self.random, self.nodes = random.Random(seed), []
        rows, columns = self.random.choice([(3, 5), (4, 64), (7, 300), (130, 129), (1, 1)])
        self.shapes = {"a": (rows, columns), "b": (rows, columns), "c": (columns,)}
        self.values = {name: wick.ones(shape) for name, shape in self.shapes.items()}

    def argument(self, value):
        if isinstance(value, str):
            return tensor(value)
        if isinstance(value, list):
            is_of_tensors = isinstance(value[0], str)
            return (
                {"as_tensors": [{"name": v} for v in value]}
                if is_of_tensors
                else {"as_ints": value}
            )
        if isinstance(value, wick.dtype):
            return {"as_scalar_type": DTYPE_NUMBERS[value]}
        return {f"as_{type(value).__name__}": value}

    def add(self, target, function, **arguments):
        def example(value):
            if isinstance(value, list):
                return list(map(example, value))
            return self.values[value] if isinstance(value, str) else value

        try:
            result = function(*map(example, arguments.values()))
        except (RuntimeError, IndexError, TypeError):
            return
        name = f"v{len(self.nodes)}"
        self.values[name] = result
        given = {key: self.argument(value) for key, value in arguments.items()}
        self.nodes.append(
            {
                **node(f"aten.{target}", tensor(name)),
                "inputs": [
                    {"name": key.removesuffix("_"), "arg": arg} for key, arg in given.items()
                ],
            }
        )

    def grow(self):
        pick, T = self.random.choice, wick.Tensor
        names = list(self.values)
        x, y, z = pick(names[-2:]), pick(names[-6:]), pick(names)
        unary, binary = pick(["sin", "neg", "exp", "abs", "relu"]), pick(["add", "mul", "sub"])
        dim, dtype = pick([0, -1]), pick(list(DTYPE_NUMBERS))
        common = [
            (f"{unary}.default", getattr(T, unary), {"self_": x}),
            (f"{binary}.Tensor", getattr(T, binary), {"self_": x, "other": z}),
            (f"{binary}.Tensor", getattr(T, binary), {"self_": y, "other": pick([2, 0.1])}),
        ]
        target, function, arguments = pick(
            [
                *common * 4,
                (f"{unary}_.default", getattr(T, f"{unary}_"), {"self_": y}),
                (f"{binary}_.Tensor", getattr(T, f"{binary}_"), {"self_": y, "other": z}),
                ("copy_.default", T.copy_, {"self_": y, "src": z}),
                ("gt.Tensor", T.gt, {"self_": x, "other": y}),
                ("where.self", wick.where, {"condition": x, "self_": y, "other": z}),
                ("to.dtype", T.to, {"self_": x, "dtype": dtype}),
                ("clone.default", T.clone, {"self_": y}),
                ("ones_like.default", wick.ones_like, {"self_": y}),
                ("transpose.int", T.transpose, {"self_": x, "dim0": 0, "dim1": -1}),
                ("select.int", T.select, {"self_": y, "dim": dim, "index": 0}),
                (
                    "narrow.default",
                    T.narrow,
                    {"self_": y, "dim": dim, "start": pick([0, 1]), "length": 2},
                ),
                ("reshape.default", T.reshape, {"self_": x, "shape": [-1]}),
                ("cat.default", wick.cat, {"tensors": [x, y], "dim": dim}),
                ("sum.dim_IntList", T.sum, {"self_": x, "dim": [dim], "keepdim": True}),
                ("softmax.int", T.softmax, {"self_": x, "dim": dim}),
                ("cumsum.default", T.cumsum, {"self_": x, "dim": dim}),
            ]
        )
        self.add(target, function, **arguments)

    def archive(self):
        """Its result joins a few of the values, so that others are only temporaries."""
        names = [*self.random.sample(list(self.values), 2), list(self.values)[-1]]
        for name in names:
            self.add("reshape.default", wick.reshape, self_=name, shape=[-1])
        self.add("cat.default", wick.cat, tensors=list(self.values)[-3:])
        inputs = {name: meta(*shape) for name, shape in self.shapes.items()}
        return pack(program(inputs, self.nodes, tensor(list(self.values)[-1])))


def outcome(module, inputs):
    inputs = [x.clone() for x in inputs]
    try:
        return [module(*inputs), *inputs]
    except RuntimeError as error:
        return str(error)


@pytest.mark.parametrize("first_seed", range(0, 1200, 300))
def test_random_graphs_give_the_same_bits_when_planned(first_seed):
    for seed in range(first_seed, first_seed + 300):
        graph = RandomGraph(seed)
        for _ in range(graph.random.choice([5, 20, 60])):
            graph.grow()
        data = graph.archive()
        planned, interpreted = load(data), load(data, optimize=False)
        wick.manual_seed(seed)
        for call in range(4):
            inputs = [wick.randn(shape) * 3 for shape in graph.shapes.values()]
            if call == 2:
                inputs[0][0, 0] = wick.nan
            if call == 3:
                inputs[1] = inputs[1].t().contiguous().t()
            got, want = outcome(planned, inputs), outcome(interpreted, inputs)
            if isinstance(want, str):
                assert got == want, seed
            else:
                wick.testing.assert_close(got, want, rtol=0, atol=0, equal_nan=True, msg=str(seed))


@pytest.mark.parametrize("planes", [2, 3, 4])
@pytest.mark.parametrize("keeps", [False, True])
def test_steps_over_a_few_planes_fuse_with_those_on_one(torch, planes, keeps):
    def function(x):
        around = x[:, :-2, 1:-1] + x[:, 2:, 1:-1] * 2
        around[0] += 1
        return around[0] * around[-1] - x[1, 1:-1, 1:-1], around if keeps else around[1].sin()

    shape = (planes, 40, 70)
    data = export(function, torch.randn(shape))
    planned, interpreted = load(data), load(data, optimize=False)
    for _ in range(3):
        x = wick.randn(shape)
        wick.testing.assert_close(planned(x), interpreted(x), rtol=0, atol=0)
    assert len(wick.export.profile(planned, [x], seconds=0).steps) == 1


def test_inputs_that_share_memory_do_not_mislead_a_plan():
    nodes = [
        node("aten.neg.default", tensor("n"), self=tensor("a")),
        node("aten.add.Tensor", tensor("y"), self=tensor("n"), other=tensor("b")),
    ]
    module = load(pack(program({"a": meta(2), "b": meta(2)}, nodes, tensor("y"))))
    x = wick.tensor([1.0, 2.0, 4.0, 8.0, 16.0, 32.0])
    pairs = [(x[:2], x[:2]), (x[:2], x[4:]), (x[:2], x[4:].clone()), (x[4:], x[:2])]
    for a, b in pairs * 2:
        assert module(a, b).tolist() == (b - a).tolist()


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def test_a_result_is_the_callers_own(torch):
    def constants(x):
        return torch.arange(3.0) * 2, x.sin().cos(), x[1:].unsqueeze(0)

    module = load(export(constants, torch.ones(3)))
    for _ in range(3):
        x = wick.zeros(3)
        ramp, ones, view = module(x)
        assert (ramp.tolist(), ones.tolist()) == ([0, 2, 4], [1, 1, 1])
        assert view.data_ptr() == x[1:].data_ptr()
        ramp.zero_(), ones.zero_()


def test_a_hidden_value_that_is_not_finite_stays_hidden(torch):
    def attend(q, v):
        return torch.nn.functional.scaled_dot_product_attention(q * 1, q, v, is_causal=True) + 0

    module = load(export(attend, torch.ones(1, 4, 8), torch.ones(1, 4, 8)))
    for last in (1, wick.inf, 2, wick.nan, 3):
        v = wick.ones(1, 4, 8)
        v[0, 3] = last
        y = module(wick.zeros(1, 4, 8), v)
        wick.testing.assert_close(
            y[0, :, 0], wick.tensor([1, 1, 1, (3 + last) / 4]), equal_nan=True
        )


def test_an_error_in_a_replay_names_its_node(torch):
    module = load(export(lambda a, b: (a + 1) // b, torch.arange(2), torch.ones(2).long()))
    assert module(wick.arange(2), wick.ones(2).long()).tolist() == [1, 2]
    with pytest.raises(RuntimeError, match=r"(?i)zero.*floor_divide"):
        module(wick.arange(2), wick.zeros(2).long())


def test_many_lengths(torch):
    free = ({0: torch.export.Dim.AUTO},)
    module = load(
        export(
            lambda x: (x * x.shape[0] + torch.arange(x.shape[0])).sum(), torch.ones(4), free=free
        )
    )
    for n in [*range(2, 60), *random.Random(0).choices(range(2, 40), k=300)]:
        assert module(wick.full((n,), 2.0)).item() == 2 * n * n + n * (n - 1) // 2


@pytest.mark.parametrize("length", [4, 100_000])
def test_a_range_that_is_partly_overwritten_keeps_the_rest(torch, length):
    def overwrite(x):
        ramp = torch.arange(float(length))
        ramp[:2] = x
        return ramp[:4] * 2

    module = load(export(overwrite, torch.ones(2)))
    for value in (5.0, 6.0, 7.0):
        assert module(wick.full((2,), value)).tolist() == [2 * value, 2 * value, 4, 6]
        wick.empty(length).fill_(-1)
