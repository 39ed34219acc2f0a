"""A captured function gives what the plain one does, whether it is replayed or called."""

import collections
import gc
import inspect
import random
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import wick
import wick.nn.functional as F
from exported import load, meta, node, pack, program, tensor


class Counted:
    """A captured function, and how often its code has run."""

    def __init__(self, function):
        self.calls = 0

        def counted(*args, **kwargs):
            self.calls += 1
            return function(*args, **kwargs)

        self.captured = wick.capture(counted)

    def __call__(self, *args, **kwargs):
        return self.captured(*args, **kwargs)


def bits(value):
    if isinstance(value, wick.Tensor):
        data = value.detach().numpy().tobytes()
        return value.dtype, value.shape, value.stride(), value.requires_grad, data
    if isinstance(value, dict):
        return type(value), bits(list(value.items()))
    return type(value), list(map(bits, value)) if isinstance(value, tuple | list) else repr(value)


def sample(i, *shape):
    return wick.randn(shape or (2, 3), generator=wick.Generator().manual_seed(i))


# Random functions

FUSED = [
    lambda x, y: x.sin(),
    lambda x, y: x + y,
    lambda x, y: x * y,
    lambda x, y: 0.1 - y,
    lambda x, y: x.relu() * 2,
]
OTHERS = [
    lambda x, y: wick.where(x > y, x, y),
    lambda x, y: x.half(),
    lambda x, y: x.double(),
    lambda x, y: x.int() // 3,
    lambda x, y: x.t(),
    lambda x, y: x[1:] - x[:-1],
    lambda x, y: y[..., 0],
    lambda x, y: x.clone(),
    lambda x, y: x.sum(-1, keepdim=True),
    lambda x, y: x.softmax(0),
    lambda x, y: x @ y.t(),
    lambda x, y: wick.cat([x, y]),
    lambda x, y: wick.ones_like(y),
    lambda x, y: wick.ones_like(y).cumsum(0),
    lambda x, y: wick.arange(y.shape[-1]),
    lambda x, y: wick.tensor([0.5] * y.shape[-1]),
    lambda x, y: x.add_(y),
    lambda x, y: x.__setitem__(0, y[-1]) or x,
]
HAZARDS = [
    lambda x, y: x * y.sum().item(),
    lambda x, y: x.cumsum(0),
    lambda x, y: x[x > 0],
    lambda x, y: y.neg_(),
    lambda x, y: wick.neg(x, out=y),
]


def random_function(seed, weight, failing):
    """It leaves out the steps that have failed before, since an error prevents a replay."""

    def function(*inputs):
        choose, values = random.Random(seed), [*inputs, weight]
        steps = FUSED * 5 + OTHERS + HAZARDS * (seed % 4 == 0)
        for i in range(choose.choice([3, 10, 30])):
            step, x, y = choose.choice(steps), choose.choice(values[-2:]), choose.choice(values)
            try:
                values.append(y * 1 if i in failing else step(x, y))
            except (RuntimeError, IndexError):
                failing.add(i)
                values.append(y * 1)
        return values[-1], choose.choice(values[len(inputs) + 1 :])

    return function


@pytest.mark.filterwarnings("ignore:.*was resized")
@pytest.mark.parametrize("first_seed", [0, 400])
def test_random_functions_give_the_same_bits(first_seed):
    replayed = 0
    for seed in range(first_seed, first_seed + 400):
        shape = random.Random(seed).choice([(3, 5), (4, 4), (7, 300), (1, 1), (70, 70)])
        weights = [sample(seed, *shape), sample(seed, *shape)]
        failing = set()
        random_function(seed, sample(0, *shape), failing)(sample(0, *shape), sample(0, shape[1]))
        functions = [random_function(seed, weight, set(failing)) for weight in weights]
        functions[0] = Counted(functions[0])
        for run in range(4):
            outcomes = []
            for function, weight in zip(functions, weights, strict=True):
                inputs = [sample(run, *shape), sample(run + 9, shape[1])]
                inputs[0][0, 0] = [1, wick.nan, wick.inf, -0.0][run]
                weight.mul_(0.5)
                outcomes.append(bits([function(*inputs), inputs, weight]))
            assert outcomes[0] == outcomes[1], seed
        replayed += functions[0].calls <= 2
    assert replayed > 150


# What a replay could not do


def keep(s, name, value):
    setattr(s, name, value)
    return value


def swallow_an_error(s, x):
    try:
        return 6 // (x[0, 0] > 0).int()
    except RuntimeError:
        return x * 2


def in_another_thread(s, x):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(wick.neg, x).result() + 1


def differentiate(s, x):
    (x.requires_grad_() ** 2).sum().backward()
    return x.grad * 1


def write_through_numpy(s, x):
    scale = wick.ones(3)
    before = x * scale
    scale.numpy()[0] = 5
    return before + x * scale


def write_to_a_literal(s, x):
    literal = wick.tensor([1.0, 2.0, 3.0], dtype=wick.float64)
    literal[0] = x[0, 0]
    return literal


NEGATION = pack(
    program(
        {"a": meta(2, 3)}, [node("aten.neg.default", tensor("y"), self=tensor("a"))], tensor("y")
    )
)
CALLED_EACH_TIME = {
    "item": lambda s, x: x * x.sum().item(),
    "item of a weight": lambda s, x: x * s.w[0, 0].item(),
    "bool": lambda s, x: x + 1 if x[0, 0] > 0 else x - 1,
    "tensor as a number": lambda s, x: wick.add(x, x, alpha=x[0, 0]),
    "tolist": lambda s, x: wick.tensor(x.tolist()),
    "nonzero": lambda s, x: (x > 0).nonzero(),
    "mask": lambda s, x: x[x > 0],
    "equal": lambda s, x: x * wick.equal(x[0, 0], x[0, 0].abs()),
    "printing": lambda s, x: x * str(x).count("-"),
    "numpy": lambda s, x: x * float(x.numpy().sum()),
    "dlpack": lambda s, x: x * float(np.from_dlpack(x + 1).sum()),
    "data pointer": lambda s, x: x * bool(x.data_ptr()),
    "storage offset": lambda s, x: x * x.storage_offset(),
    "saving": lambda s, x: wick.save(x * 2, s.path) or x * float(np.load(s.path).sum()),
    "from numpy": lambda s, x: x + wick.tensor(s.array),
    "write through numpy": write_through_numpy,
    "write to a literal": write_to_a_literal,
    "random": lambda s, x: x + wick.rand(3),
    "dropout": lambda s, x: F.dropout1d(x, 0.5) * 2,
    "write to an input": lambda s, x: x.mul_(2) + 1,
    "reshape an input": lambda s, x: x.t_() + 1,
    "write to a weight": lambda s, x: s.w.add_(x) + 1,
    "out": lambda s, x: wick.neg(x, out=s.w) + 1,
    "keep a temporary": lambda s, x: keep(s, "w", s.w + x) * 2,
    "keep a constant": lambda s, x: x + s.w + keep(s, "w", wick.ones(2, 3)),
    "keep the result": lambda s, x: keep(s, "w", x * 2),
    "keep one result": lambda s, x: (keep(s, "w", x * 2), x + 1),
    "keep an input": lambda s, x: keep(s, "w", x) * 2,
    "keep a view": lambda s, x: keep(s, "w", x[:]) * 2,
    "return an input": lambda s, x: (x, x + 1),
    "return a view": lambda s, x: x.t(),
    "return a weight": lambda s, x: s.w,
    "return an object": lambda s, x: SimpleNamespace(y=x + 1),
    "gradients": lambda s, x: x * s.parameter,
    "a leaf": lambda s, x: wick.ones(3, requires_grad=True),
    "backward": differentiate,
    "an error": swallow_an_error,
    "a thread": in_another_thread,
    "a program": lambda s, x: s.program(x + 1) * 2,
}


@pytest.mark.parametrize("name", CALLED_EACH_TIME)
def test_what_cannot_be_replayed_is_called_each_time(name, tmp_path):
    def history(wrap):
        s = SimpleNamespace(w=sample(9), array=np.ones(3), path=tmp_path / "x.npy")
        s.parameter, s.program = sample(8).requires_grad_(), load(NEGATION)
        function, seen = wrap(lambda x: CALLED_EACH_TIME[name](s, x)), []
        wick.manual_seed(0)
        for i in range(6):
            x = sample(i)
            x[0, 0] = (-1) ** (i // 2 + 1) * (i + 1)
            seen.append(bits([function(x), x, s.w]))
            s.w.mul_(1.5)
            s.array += 1
        return function, seen

    function, seen = history(Counted)
    assert seen == history(lambda plain: plain)[1]
    assert function.calls == 6


def test_an_error_in_a_replay_is_the_plain_error():
    function = Counted(lambda a, b: a // b + 1)
    for i in 1, 2, 3:
        assert function(wick.tensor([6]), wick.tensor([i])).item() == 6 // i + 1
    with pytest.raises(RuntimeError, match=r"floor_divide.*zero"):
        function(wick.tensor([6]), wick.tensor([0]))
    assert function(wick.tensor([6]), wick.tensor([6])).item() == 2
    assert function.calls <= 3


def test_attention_that_meets_nan_in_a_replay():
    def attend(q, v):
        return F.scaled_dot_product_attention(q, q, v, is_causal=True)

    function = Counted(attend)
    for i in range(6):
        q, v = sample(i, 1, 2, 4, 8), sample(i + 9, 1, 2, 4, 8)
        v[0, 0, 3] = wick.inf if i == 3 else 1
        assert bits(function(q, v)) == bits(attend(q, v))


def test_a_function_on_a_gpu(device):
    w = sample(9).to(device)
    for plain in (lambda x: (x.to(device) * w).cpu() + 1), (lambda x: (x * 2).to(device)):
        function = wick.capture(plain)
        for i in range(4):
            assert bits(function(sample(i)).cpu()) == bits(plain(sample(i)).cpu())


# Tensors from outside


def test_weights_are_read_in_every_replay():
    array = np.ones((3, 3), np.float32)
    shared, own = wick.from_numpy(array), sample(9, 3)
    lent = own.numpy()

    def plain(x):
        return x @ (shared * 2).t() + own[1:].sum()

    function = Counted(plain)
    for i in range(6):
        assert bits(function(sample(i))) == bits(plain(sample(i)))
        array[i % 3] += 1
        lent[2] = i
        own.mul_(2)
    assert function.calls <= 2


@pytest.mark.parametrize(
    "change",
    [
        wick.Tensor.t_,
        wick.Tensor.requires_grad_,
        lambda w: setattr(w, "data", w * 2),
        lambda w: w.resize_(5000, 3, 3).fill_(2),
        lambda w: w.resize_(50000).resize_(3, 3).fill_(2),
    ],
)
def test_a_weight_that_changes_in_other_ways(change):
    w = sample(9, 3, 3)
    function = wick.capture(lambda x: x * w + 1)
    for i in range(8):
        if i == 4:
            change(w)
        assert bits(function(sample(i, 3))) == bits(sample(i, 3) * w + 1)


def test_an_argument_that_is_also_reached_from_outside():
    a, b, rows = sample(7), sample(8), sample(9, 4, 2, 3)
    for arguments in [a, b, sample(0), a, sample(1)], [a, a, *rows], [*rows, b, a]:
        function = wick.capture(lambda x: x * 2 + a * b + rows[1])
        for x in arguments * 2:
            assert bits(function(x)) == bits(x * 2 + a * b + rows[1])


def test_a_first_argument_that_is_a_weight_too_and_gets_other_data():
    w = sample(7)
    function = wick.capture(lambda x: x * 2 + w)
    function(w)
    for i in range(6):
        w.data = sample(i + 10)
        x = sample(i)  # which may lie where the weight's old tensor did
        for given in x, w, x:
            assert bits(function(given)) == bits(given * 2 + w)


def test_rows_of_one_tensor_share_a_plan():
    function, rows = Counted(lambda x: x * 2 + 1), sample(0, 8, 4)
    assert [bits(function(row)) for row in rows] == [bits(row * 2 + 1) for row in rows]
    assert function.calls <= 2


def test_the_result_of_one_capture_is_a_weight_of_another():
    w = wick.capture(lambda x: x + 1)(sample(9))
    function = Counted(lambda x: x * (w + 1))
    for i in range(4):
        assert bits(function(sample(i))) == bits(sample(i) * (w + 1))
        w.add_(1)
    assert function.calls <= 2


def test_a_constant_result_is_new_each_time():
    function = Counted(lambda: wick.eye(2) * wick.tensor([1.0, 2.0]))
    for _ in range(3):
        assert function().add_(1).tolist() == [[2, 1], [1, 3]]
    assert function.calls == 1


# The key


def test_settings_are_in_the_key():
    w, x = sample(9).requires_grad_(), wick.ones(3, dtype=wick.int32)
    function, halve = Counted(lambda x: x * w), Counted(lambda x: x / 2)
    for _ in range(3):
        with wick.no_grad():
            assert not function(x).requires_grad
        assert function(x).requires_grad
        assert halve(x).dtype == wick.float32
        wick.set_default_dtype(wick.float64)
        try:
            assert halve(x).dtype == wick.float64
        finally:
            wick.set_default_dtype(wick.float32)
    assert (function.calls, halve.calls) == (4, 2)


def test_gradients_reach_an_argument():
    function = wick.capture(lambda x: (x * x).sum())
    for i in range(6):
        x = sample(i).requires_grad_(i > 2)
        y = function(x)
        if i > 2:
            y.backward()
            assert bits(x.grad) == bits(x.detach() * 2)


def test_other_arguments_are_in_the_key():
    x = wick.tensor([1, 2], dtype=wick.int32)
    function = Counted(lambda x, by: x * by)
    numbers = [1, 1.0, True, 0.0, -0.0, 1j, wick.nan, np.float32(0), np.float32(-0.0)]
    for by in numbers * 2:
        assert bits(function(x, by=by)) == bits(x * by)
    assert function.calls == len(numbers)


def test_the_caches_are_bounded():
    function, x = Counted(lambda x, by: x * by), wick.ones(2)
    for by in range(1000):
        assert function(x, by)[0] == by
    for _ in range(4):
        function(x, 2000)
    assert function.calls == 1002
    function(x, 0)
    assert function.calls == 1003


Pair = collections.namedtuple("Pair", "left right")


def test_nested_arguments_and_results():
    def plain(pair, items, *, options):
        y = pair.left * items[0]["w"] + pair.right[options["rows"]]
        return {"y": [y, None, -0.0, "a"], 3: Pair(y.max(0), y.shape), "t": (y + 1,)}

    function = Counted(plain)
    for i in range(4):
        args = Pair(sample(i), sample(i + 1)), [{"w": sample(i + 2)}]
        options = {"rows": slice(1, 2)}
        assert bits(function(*args, options=options)) == bits(plain(*args, options=options))
    assert function.calls <= 2


def test_results_whose_form_depends_on_the_layout():
    function = wick.capture(lambda x: (x + 1, len(x)) if len(x) > 1 else x + 1)
    for count in [2, 3, 1] * 4:
        x = sample(count, count)
        assert bits(function(x)) == bits(function.__wrapped__(x))


def test_arguments_that_change_or_have_no_hash():
    pop = wick.capture(lambda items: items.pop() and items[0] * 2)
    scale = wick.capture(lambda x, array: x * float(array[0]))
    array = np.ones(1)
    for i in range(4):
        items = [sample(i), 1]
        assert bits(pop(items)) == bits(sample(i) * 2)
        assert len(items) == 1
        array[0] = i
        assert scale(wick.ones(()), array) == i


# As a Python function


class Layer:
    def __init__(self, seed):
        self.w, self.calls = sample(seed), 0

    @wick.capture
    def forward(self, x, bias=1):
        """Scales."""
        self.calls += 1
        return x * self.w + bias


def test_methods():
    layers = [Layer(8), Layer(9)]
    for i in range(4):
        assert [bits(each.forward(sample(i))) for each in layers] == [
            bits(sample(i) * each.w + 1) for each in layers
        ]
    assert max(each.calls for each in layers) <= 2
    assert (Layer.forward.__qualname__, Layer.forward.__doc__) == ("Layer.forward", "Scales.")
    assert str(inspect.signature(layers[0].forward)) == "(x, bias=1)"


def test_an_object_and_its_weights_are_not_kept_alive():
    layer, array = Layer(0), np.ones((2, 3), np.float32)
    layer.w = wick.from_numpy(array)
    layer.forward(sample(0))
    watched = weakref.ref(layer), weakref.ref(array)
    del layer, array
    gc.collect()
    assert [each() for each in watched] == [None, None]


def test_exceptions_pass_through():
    error = KeyError("mine")

    @wick.capture
    def fail(x):
        x + 1
        raise error

    for _ in range(3):
        with pytest.raises(KeyError) as caught:
            fail(sample(0))
        assert caught.value is error
    with pytest.raises(TypeError, match="takes a function, not int"):
        wick.capture(3)


def test_one_captured_function_within_another():
    inner = Counted(lambda x: x.sin() * 2)
    outer = Counted(lambda x: inner(x + 1) - inner(x))
    for i in range(4):
        x = sample(i)
        assert bits(inner(x)) == bits(x.sin() * 2)
        assert bits(outer(x)) == bits((x + 1).sin() * 2 - x.sin() * 2)
    assert outer.calls <= 2


def test_threads_share_a_function():
    w = sample(9, 200, 200)
    function = wick.capture(lambda x, by: (x @ w).tanh() * by)

    def agrees(i):
        x = sample(i, 200, 200)
        return bits(function(x, i % 3)) == bits(function.__wrapped__(x, i % 3))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(agrees, range(60)))


def test_it_is_loaded_on_first_use():
    code = "import sys, wick; assert 'wick._capture' not in sys.modules; wick.capture"
    subprocess.run([sys.executable, "-c", code], check=True)


# wick eval


def test_eval_writes_no_temporary(tmp_path):
    """Linux counts a parent's memory towards its child's peak, so a small process is the parent."""
    parent = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    w = sample(0, 1 << 23)
    wick.save(w, tmp_path / "w.npy")

    def peak(expression):
        command = [
            sys.executable,
            "-c",
            parent,
            "wick",
            "eval",
            expression,
            "w=w.npy",
            "-o",
            "y.npy",
        ]
        return int(subprocess.check_output(command, cwd=tmp_path))

    assert peak("sin(w)") * 1.15 > peak("sinh(sin(w)) * 0.5 + cos(w)")
    assert wick.equal(wick.load(tmp_path / "y.npy"), w.sin().sinh() * 0.5 + w.cos())
