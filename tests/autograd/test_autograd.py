"""The graph: leaves, modes, writes in place, hooks and custom functions, mostly beside PyTorch."""

import copy
import gc
import pickle
import random
import threading
import weakref

import pytest
import torch
import wick
from wick.autograd import Function, GradcheckError, grad, gradcheck, gradgradcheck
from wick.autograd.function import once_differentiable

BOTH = pytest.mark.parametrize("T", [wick, torch], ids=["wick", "torch"])


def leaf(T, *values):
    return T.tensor(values, dtype=T.float64, requires_grad=True)


@BOTH
def test_what_tensors_say_of_their_history(T):
    x = leaf(T, 1, 2)
    y = x * x
    assert x.is_leaf and x.grad_fn is None and x.grad is None
    assert y.requires_grad and not y.is_leaf and y.grad_fn.name() == "MulBackward0"
    for plain in (y.detach(), y.data, y > 0, y.argmax(), y.long(), T.ones_like(y)):
        assert not plain.requires_grad and plain.is_leaf
    assert x.contiguous() is x and T.zeros(2, requires_grad=True).is_leaf
    with pytest.warns(UserWarning, match="not a leaf"):
        assert y.grad is None
    assert y.detach_() is y and y.is_leaf and not y.requires_grad


@BOTH
def test_gradients_add_up_in_one_tensor(T):
    x, seed = leaf(T, 1, 2), T.ones(2, dtype=T.float64)
    (x.view(2) if T is wick else x).backward(seed)  # there PyTorch takes the seed's memory
    first = x.grad
    (x * x).sum().backward()
    assert x.grad is first and first.tolist() == [3, 5] and seed.tolist() == [1, 1]
    x.grad = given = T.zeros_like(x)
    x.sum().backward()
    assert x.grad is given and given.tolist() == [1, 1]
    del x.grad
    assert x.grad is None


@BOTH
def test_two_leaves_never_share_a_gradient(T):
    a, b = leaf(T, 1, 2), leaf(T, 3, 4)
    ((a + b) * 2).sum().backward()
    a.grad.zero_()
    assert b.grad.tolist() == [2, 2]


@BOTH
def test_retain_grad_follows_a_write_and_hooks_do_not(T):
    x, seen = leaf(T, 1, 2), []
    y = x * 2
    y.retain_grad()
    y.register_hook(lambda g: seen.append(g.tolist()))
    y.mul_(3)
    handle = x.register_hook(lambda g: g + 100)
    x.register_hook(lambda g: g * 2)
    y.sum().backward(retain_graph=True)
    assert (y.retains_grad, y.grad.tolist(), seen) == (True, [1, 1], [[3, 3]])
    assert x.grad.tolist() == [212, 212]
    handle.remove()
    assert grad_of(T, y.sum(), x) == [12, 12]


def grad_of(T, output, x):
    return T.autograd.grad(output, x)[0].tolist()


@BOTH
def test_chosen_inputs(T):
    a, b, unused = leaf(T, 2), leaf(T, 3), leaf(T, 4)
    middle = a * b
    y = middle * middle
    found = T.autograd.grad(y, [middle, a, y, unused], retain_graph=True, allow_unused=True)
    assert [g if g is None else g.item() for g in found] == [12, 36, 1, None] and a.grad is None
    assert T.autograd.grad(y, unused, retain_graph=True, materialize_grads=True)[0].item() == 0
    T.autograd.backward([y, middle], inputs=[b, middle])
    assert (a.grad, b.grad.item(), middle.grad.item()) == (None, 26, 13)


@BOTH
def test_third_derivative(T):
    x = leaf(T, 2)
    y = x**4
    for _ in range(3):
        (y,) = T.autograd.grad(y, x, create_graph=True)
    assert y.item() == 48


@BOTH
def test_a_frozen_leaf_gets_nothing(T):
    a, b = leaf(T, 2), leaf(T, 3)
    y = a * b
    a.requires_grad = False
    b.requires_grad_(False).requires_grad_()
    y.backward()
    assert a.grad is None and b.grad.item() == 2


@BOTH
def test_modes(T):
    x = leaf(T, 1)

    def records():
        return (x * 2).requires_grad

    @T.no_grad()
    def steps():
        yield records()
        yield records()

    with T.no_grad():
        assert not records() and not T.is_grad_enabled() and T.enable_grad()(records)()
        assert T.ones(1, requires_grad=True).requires_grad
        x.add_(1)
    assert [(inner, records()) for inner in steps()] == [(False, True)] * 2
    assert not T.no_grad(records)() and not T.set_grad_enabled(False)(records)() and records()
    with T.set_grad_enabled(False):
        assert not records()
    with T.inference_mode(), T.enable_grad():
        assert not records() and T.is_inference_mode_enabled()
    assert T.inference_mode(False)(records)() and not T.inference_mode(records)()
    T.set_grad_enabled(False)
    assert not records()
    T.set_grad_enabled(True)
    with pytest.raises(KeyError), T.no_grad():
        raise KeyError
    assert records() and not T.is_inference_mode_enabled()


@BOTH
def test_new_data_keeps_the_parameter(T):
    x = leaf(T, 1, 2)
    x.sum().backward()
    x.data -= x.grad
    assert x.tolist() == [0, 1] and x.grad.tolist() == [1, 1] and x.is_leaf
    x.data, x.grad = T.ones(3), None
    (x * x).sum().backward()
    assert x.grad.dtype is T.float32 and x.grad.tolist() == [2, 2, 2]


@BOTH
@pytest.mark.filterwarnings("ignore:Using backward")
def test_a_gradient_that_is_given_new_data_stays_the_gradient(T):
    x = leaf(T, 1, 2)
    (x * x).sum().backward(create_graph=True)
    kept = x.grad.detach_()
    assert x.grad is kept and not x.grad.requires_grad
    x.grad.data = x.grad.data.clamp(max=3)
    assert x.grad is kept and x.grad.tolist() == [2, 3]
    x.data, x.grad.data = x.data.float(), x.grad.data.float()
    x.sum().backward()
    assert x.grad.dtype is T.float32 and x.grad.tolist() == [3, 4]
    x.grad = None
    kept.data = T.ones(2)
    assert x.grad is None
    x.grad = kept
    del x
    kept.data = T.ones(3)


@BOTH
def test_copies(T):
    x = leaf(T, 1, 2)
    x.sum().backward()
    deep, loaded = copy.deepcopy(x), pickle.loads(pickle.dumps(x))
    for made in (deep, loaded, copy.copy(x)):
        assert made.requires_grad and made.is_leaf and made.tolist() == [1, 2]
    assert deep.grad.tolist() == [1, 1] and deep.grad.data_ptr() != x.grad.data_ptr()
    assert loaded.grad is None and x.numpy(force=True).tolist() == [1, 2]


def overwritten(x):
    y = x.exp()
    y[0] = 0
    y.sum().backward()


def twice(x):
    y = x.sin().sum()
    y.backward()
    y.backward()


def through_a_view_without_gradients(T, x):
    y = x * 2
    with T.no_grad():
        view = y[:1]
    view.mul_(x[:1])


# fmt: off
MISTAKES = [
    (lambda T, x: x.add_(1), "a leaf .* in-place"),
    (lambda T, x: x[0].zero_(), "a view of a leaf .* in-place"),
    (lambda T, x: x.unsqueeze_(0), "leaf"),
    (lambda T, x: x.uniform_(), "leaf"),
    (lambda T, x: T.sin(x, out=T.empty_like(x)), "out=... arguments don't support"),
    (lambda T, x: T.sum(x.detach(), 0, out=x.sum()), "out=... arguments don't support"),
    (lambda T, x: x.numpy(), r"detach\(\).numpy\(\)"),
    (lambda T, x: x.backward(), "only for .*scalar outputs"),
    (lambda T, x: x.backward(T.ones(3)), "shape"),
    (lambda T, x: x.backward(T.ones(2) * 1j), "complex"),
    (lambda T, x: x.detach().sum().backward(), "does not require grad"),
    (lambda T, x: T.autograd.grad(x.sum(), leaf(T, 1)), "not have been used"),
    (lambda T, x: x.sum().backward(inputs=[]), "empty"),
    (lambda T, x: x.detach().retain_grad(), "require.? ?_?grad"),
    (lambda T, x: (x * 2).requires_grad_(False), "leaf"),
    (lambda T, x: T.arange(3).requires_grad_(), "floating.point"),
    (lambda T, x: T.arange(3, requires_grad=True), "floating.point"),
    (lambda T, x: setattr(x, "grad", T.ones(2)), "gradient"),
    (lambda T, x: setattr(x, "data", T.arange(2)), "floating.point"),
    (lambda T, x: copy.deepcopy(x * 2), "lea(f|ves)"),
    (lambda T, x: (x.register_hook(lambda g: g[:1]), x.sum().backward()), "hook"),
    (lambda T, x: overwritten(x), "(?i)exp.* modified by an in-?place|modified by an inplace.*Exp"),
    (lambda T, x: twice(x), "a second time"),
    (through_a_view_without_gradients, "view .*(no_grad|without gradients)"),
]
# fmt: on


@BOTH
@pytest.mark.parametrize("mistake, message", MISTAKES)
def test_mistakes(T, mistake, message):
    x = leaf(T, 1, 2)
    with pytest.raises(RuntimeError, match=message):
        mistake(T, x)
    assert x.tolist() == [1, 2] and T.is_grad_enabled()


VIEWS = [
    lambda t: t,
    lambda t: t[1:],
    lambda t: t[..., ::2],
    lambda t: t.movedim(0, -1),
    lambda t: t[None],
    lambda t: t.narrow(-1, 0, 1),
    lambda t: t.view(-1) if t.is_contiguous() else t,
    lambda t: t.imag if t.is_complex() else t.flip(0),
]
WRITES = [
    lambda t, w: t.add_(w),
    lambda t, w: t.mul_(w),
    lambda t, w: t.sin_(),
    lambda t, w: t.copy_(w),
    lambda t, w: t.mul_(t.sum() / 9),
    lambda t, w: t.zero_(),
    lambda t, w: t.__setitem__((..., 0), w),
]


@pytest.mark.parametrize("seed", range(60))
def test_writes_through_views_in_any_order(seed):
    def program(x, w, plain):
        choose = random.Random(seed)
        live = [x.clone().t() if seed % 3 else plain.clone()]
        for _ in range(12):
            if choose.random() < 0.5:
                view = choose.choice(VIEWS)(choose.choice(live))
                live += [view] * bool(view.numel())
            else:
                choose.choice(WRITES)(choose.choice(live), w)
        return [t.add_(w) if t is live[-1] else t for t in live[::-1]]

    wick.manual_seed(seed)
    x, plain = wick.randn(2, 3, 4, dtype=wick.complex128 if seed % 2 else wick.float64) / 2
    inputs = x.requires_grad_(), leaf(wick, 0.7)[0].detach().requires_grad_(), plain
    gradcheck(program, inputs, fast_mode=True, rtol=1e-5)
    gradgradcheck(program, inputs, fast_mode=True)


@pytest.mark.parametrize("seed", range(150))
def test_gradients_of_intermediate_tensors_after_writes_through_views(seed):
    def gradients(T):
        choose = random.Random(seed)

        def weighted(t):
            weights = [choose.uniform(-1, 1) for _ in range(t.numel())]
            return (t * T.tensor(weights, dtype=T.float64).view(t.shape)).sum().real

        x = T.linspace(-1, 1, 12, dtype=T.float64).view(3, 4) * (1 - 0.5j if seed % 2 else 1)
        x, w = x.requires_grad_(), leaf(T, 0.7)
        live, loss, hook, seen = [x.t().clone() if seed % 3 else x * 1], 0, None, []
        for _ in range(16):
            t, action = choose.choice(live), choose.random()
            if action < 0.3:
                view = choose.choice(VIEWS)(t)
                live += [view] * (view.numel() > 0 and view is not t)
            elif action < 0.6:
                choose.choice(WRITES)(t, w[0].to(t.dtype))
            elif action < 0.8:
                loss = loss + weighted(t)
            elif action < 0.9:
                t.retain_grad()
            elif not hook:  # PyTorch skips a written view's hooks, and can crash on a second one
                hook = live[0].register_hook(lambda g: seen.append(g.clone()) or g * 2)
        loss = loss + sum(map(weighted, live))
        loss.backward(retain_graph=True)
        kept = [t.grad.clone() for t in live if t.retains_grad]
        if hook:  # whether PyTorch's `grad` returns what a hook made depends on the other inputs
            hook.remove()
        found = T.autograd.grad(loss, [x, w, *live], materialize_grads=True)
        return [*kept, *found, *seen]

    want = [wick.from_dlpack(g.resolve_conj().resolve_neg()) for g in gradients(torch)]
    wick.testing.assert_close(gradients(wick), want)


@BOTH
def test_uses_of_a_written_view_reach_its_base(T):
    y = leaf(T, 1, 1, 1) * 1
    u = y[:2]
    u += 1
    assert grad_of(T, y.sum() + 10 * u.sum(), y) == [11, 11, 1]
    y.retain_grad()
    y.view(3, 1).relu_().sum().backward()
    assert y.grad.tolist() == [1, 1, 1]


def test_a_second_derivative_reaches_the_base_of_a_saved_view():
    x = leaf(wick, 0, 0)
    y = x * 3
    (slope,) = grad(y[1:].exp_().sum(), x, create_graph=True)  # 3 times the result, y[1]
    assert grad_of(wick, slope.sum(), y) == [0, 3]


PARTS = [
    lambda T, t, i: t[i],
    lambda T, t, i: t[:, i],
    lambda T, t, i: t[T.tensor(i), 1:],
    lambda T, t, i: t[i:, None, ::2],
    lambda T, t, i: t.select(-1, i),
    lambda T, t, i: t.narrow(0, i, 2),
    lambda T, t, i: t.diagonal(i),
    lambda T, t, i: t[T.tensor([i, -1, i])],
    lambda T, t, i: t[T.tensor([i, i]), T.tensor(0)],
    lambda T, t, i: t[:, T.tensor([i, i])],
    lambda T, t, i: t[T.arange(len(t)) > i],
    lambda T, t, i: t.index_select(1, T.tensor([i, 0, i])),
    lambda T, t, i: t.gather(0, T.tensor([[i, 0], [i, 1]])),
    lambda T, t, i: t.take(T.tensor([i, -1, i])),
    lambda T, t, i: T.nn.functional.embedding(T.tensor([[i, 0, i]]), t, padding_idx=-len(t)),
    lambda T, t, i: T.nn.functional.embedding(T.tensor(i), t),
    lambda T, t, i: t.as_strided((2,), (3,), i) if t.is_contiguous() else t,  # or PyTorch gives NaN
    lambda T, t, i: t,
]
MATRICES = [
    lambda t: t,
    lambda t: t.t(),
    lambda t: t[1:],
    lambda t: t[None].transpose(0, 2)[..., 0],
    lambda t: t.reshape(t.shape[::-1]),
    lambda t: t[0].expand(6, -1),
    lambda t: t[None].unbind()[0],
    lambda t: t * 1,
]


@pytest.mark.parametrize("seed", range(100))
def test_gradients_of_many_parts_of_a_tensor(seed):
    """A pass adds these up in place, and skips the views between a part and the whole."""

    def gradients(T):
        choose = random.Random(seed)
        x = T.linspace(-1, 1, 56 * 2, dtype=T.float64).view(7, 16)
        x = (x[:, ::2] if seed % 3 == 0 else x[:, :8].clone()).detach().requires_grad_()
        live = [x.t() if seed % 2 else x]
        for _ in range(3):
            live.append(choose.choice(MATRICES)(choose.choice(live)))
        loss, buffer = 0, T.zeros(3, dtype=T.float64)
        for _ in range(12):
            part = choose.choice(PARTS)(T, choose.choice(live), choose.randrange(3))
            ramp = T.arange(part.numel(), dtype=T.float64).view(part.shape)
            term, i = (part + ramp).sin().sum(), choose.randrange(3)
            if choose.random() < 0.7:
                buffer[i] += term
            else:
                buffer[T.tensor([i])] = term
            loss = loss + term
        loss, chosen = loss + buffer.square().sum(), [x, choose.choice(live)]
        plain = T.autograd.grad(loss, chosen, retain_graph=True, materialize_grads=True)
        (slope,) = T.autograd.grad(loss, x, create_graph=True)
        slope.square().sum().backward()
        return [*plain, slope.detach(), x.grad]

    wick.testing.assert_close(gradients(wick), [wick.from_dlpack(g) for g in gradients(torch)])


@BOTH
def test_a_view_that_is_watched_gets_the_gradients_of_its_parts(T):
    x, seen = T.ones(2, 2, requires_grad=True), []
    hooked, kept = x.t(), x.view(4)
    hooked.register_hook(lambda g: seen.append(g.tolist()) or g * 10)
    kept.retain_grad()
    (hooked[0].sum() + hooked[0, 1] + kept[3] + kept[:2].sum() + x[1, 1]).backward()
    assert seen == [[[1, 2], [0, 0]]] and kept.grad.tolist() == [1, 1, 0, 1]
    assert x.grad.tolist() == [[11, 1], [20, 2]]


@BOTH
def test_a_gradient_that_others_hold_is_not_overwritten(T):
    x, seen = leaf(T, 1, 2), []
    y, seed = x * 1, T.ones(2, dtype=T.float64)
    y[0] = x[1]
    found = T.autograd.grad((y * 3).sum(), [y, x], retain_graph=True)
    assert [g.tolist() for g in found] == [[3, 3], [0, 6]]
    y.backward(seed, retain_graph=True)
    y.register_hook(seen.append)
    (y * 2).sum().backward()
    assert seed.tolist() == [1, 1] and seen[0].tolist() == [2, 2] and x.grad.tolist() == [0, 6]


def test_an_input_that_a_write_overlaps_is_saved_as_it_was():
    gradcheck(lambda x: (y := x.clone()).mul_(y.t()), wick.randn(3, 3).double().requires_grad_())


@BOTH
def test_results_of_no_grad_and_of_products_take_writes(T):
    w, a = leaf(T, 3), T.ones(2, 2, 2, dtype=T.float64)
    with T.no_grad():
        made = T.einsum("bij,bjk->bik", a, a).clone() @ a[0]
    for y in (made, a @ a[0], (a * w) @ a[0] * 0):
        y[0].add_(w)
        assert grad_of(T, y.sum(), w) == [4]


def test_saved_tensors_are_freed_as_the_pass_goes():
    import numpy as np

    x, array = leaf(wick, 1, 2), np.ones(2)
    alive, seen = weakref.ref(array), []
    first = x * 2
    first.register_hook(lambda _: seen.append(alive()))
    y = (first * wick.from_numpy(array)).sum()
    del array
    assert alive() is not None
    y.backward()
    assert seen == [None]


@BOTH
def test_custom_functions(T):
    class ScaledExp(T.autograd.Function):
        @staticmethod
        def forward(ctx, x, scale, offset):
            y, is_positive = (x * scale).exp(), x > 0
            ctx.save_for_backward(None, y, x)
            ctx.scale = scale
            return y, "text", is_positive, x + offset

        @staticmethod
        def backward(ctx, g, text, _is_positive, g_sum):
            none, y, _ = ctx.saved_tensors
            assert none is None and text is None and ctx.needs_input_grad == (True, False, True)
            return g * y * ctx.scale + g_sum, None, g_sum

    def function(x, offset):
        y, text, is_positive, total = ScaledExp.apply(x, 0.5, offset)
        assert text == "text" and not is_positive.requires_grad
        assert y.grad_fn.name() == "ScaledExpBackward"
        return y, total

    assert T.autograd.gradcheck(function, (leaf(T, 1, -2), leaf(T, 3)))
    assert T.autograd.gradgradcheck(function, (leaf(T, 1, -2), leaf(T, 3)))


@BOTH
def test_a_custom_function_in_place_on_a_view(T):
    class Double(T.autograd.Function):
        @staticmethod
        def forward(x):
            return x.mul_(2)

        @staticmethod
        def setup_context(ctx, inputs, _output):
            ctx.mark_dirty(*inputs)

        @staticmethod
        def backward(_ctx, g):
            return g * 2

    x = leaf(T, 1, 2)
    y = x.clone()
    view = y[1:]
    assert Double.apply(view) is view and grad_of(T, y.sum(), x) == [1, 2]


def function_with(backward, forward=lambda _ctx, x: x * 2):
    members = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("Custom", (Function,), members).apply


def test_what_goes_wrong_in_a_custom_derivative_is_raised():
    def raises(_ctx, _g):
        raise KeyError("mine")

    for backward, error, message in [
        (raises, KeyError, "mine"),
        (lambda _, g: (g, g), RuntimeError, "incorrect number of gradients"),
        (lambda _, g: g[:1], RuntimeError, r"CustomBackward returned a gradient of shape \[1\]"),
        (lambda _, g: 1.0, TypeError, "Tensor is needed"),
    ]:
        with pytest.raises(error, match=message):
            function_with(backward)(leaf(wick, 1, 2)).sum().backward()
        assert wick.is_grad_enabled()
    x = leaf(wick, 1)
    y = function_with(once_differentiable(lambda _, g: g * 2))(x)
    with pytest.raises(RuntimeError, match="once_differentiable"):
        grad(y, x, create_graph=True)[0].backward()
    with pytest.raises(RuntimeError, match="custom function"):
        function_with(lambda _, g: g, lambda _, x: x)(x * 1).mul_(2)


def test_a_pass_inside_a_pass_recomputes_a_segment():
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.sin() * w

    def backward(ctx, g):
        x = ctx.saved_tensors[0].detach().requires_grad_()
        with wick.enable_grad():
            (x.sin() * w).backward(g)
        return x.grad

    x, w = leaf(wick, 0), leaf(wick, 3)
    function_with(backward, forward)(x + 1).backward()
    assert (x.grad.item(), w.grad.item()) == pytest.approx((3 * 0.5403023, 0.8414710))


def test_graphs_leave_no_garbage_and_free_without_recursion():
    def forward(ctx, x):
        y = x * 1
        ctx.save_for_backward(y)
        ctx.input = x
        contexts.append(weakref.ref(ctx))
        return y

    contexts, keep = [], function_with(lambda _, g: g, forward)
    gc.disable()
    try:
        y = x = leaf(wick, 1)
        for _ in range(20_000):
            y = keep(y)
        del y
        assert not any(context() for context in contexts)
        (keep(x * 1) ** 2).backward(create_graph=True)  # x.grad then leads back to x's own node
        del x
        assert contexts[-1]() is None
    finally:
        gc.enable()


def test_threads_add_large_gradients_to_one_leaf():
    weight = wick.ones(1 << 20, requires_grad=True)  # so that adding releases the GIL
    shared = weight * 2

    def work():
        for _ in range(10):
            shared.sum().backward(retain_graph=True)

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert weight.grad.unique().tolist() == [80]


@pytest.mark.parametrize("fast_mode", [False, True])
def test_the_checks_notice_wrong_derivatives(fast_mode):
    def squaring(backward):
        return function_with(backward, lambda ctx, x: (ctx.save_for_backward(x), x * x)[1])

    z = wick.tensor([1 + 2j, -1j], dtype=wick.complex128, requires_grad=True)
    right = squaring(lambda ctx, g: 2 * g * ctx.saved_tensors[0].conj())
    unconjugated = squaring(lambda ctx, g: 2 * g * ctx.saved_tensors[0])
    detached = squaring(lambda ctx, g: (2 * g * ctx.saved_tensors[0].conj()).detach())
    assert gradgradcheck(right, z, fast_mode=fast_mode) and gradcheck(detached, z)
    assert not gradgradcheck(detached, z, fast_mode=fast_mode, raise_exception=False)
    assert not gradcheck(lambda z: z.detach() * 2, z, fast_mode=fast_mode, raise_exception=False)
    with pytest.raises(GradcheckError, match="output 0 with respect to input 0"):
        gradcheck(unconjugated, z, fast_mode=fast_mode)
    assert z.tolist() == [1 + 2j, -1j]


@BOTH
def test_a_number_cannot_be_a_tensor_that_requires_grad(T):
    x = leaf(T, 1, 2)
    with pytest.raises(TypeError, match="alpha"):
        T.add(x, x, alpha=x[0])
    assert T.add(x, x, alpha=x[0].detach()).tolist() == [2, 4]


def test_make_tensor_keeps_its_layout_for_a_leaf():
    x = wick.testing.make_tensor(3, dtype=wick.float32, requires_grad=True, noncontiguous=True)
    assert x.requires_grad and x.is_leaf and not x.is_contiguous()


@pytest.mark.parametrize("name", ["sigmoid", "tanh", "tan", "expm1"])
@pytest.mark.parametrize("scale", [1, 1 + 0.5j])
def test_either_the_input_or_the_result_may_be_overwritten(name, scale):
    def gradient(T, overwrites_input, doubles_result):
        x = (T.linspace(-1, 1, 6, dtype=T.float64) * scale).requires_grad_()
        y = x * 1
        result = getattr(y[::2], name)()
        if doubles_result:
            result.mul_(2)
        if overwrites_input:
            y[::2] = result
        (y.sum() + result.sum()).real.backward()
        return wick.from_dlpack(x.grad.resolve_conj() if T is torch else x.grad)

    wick.testing.assert_close(gradient(wick, True, False), gradient(torch, True, False))
    wick.testing.assert_close(
        gradient(wick, False, True)[::2], gradient(torch, True, False)[::2] + 1
    )
    with pytest.raises(RuntimeError, match=f"of {name}, .* modified"):
        gradient(wick, True, True)


def test_a_removed_hook_leaves_nothing_behind():
    x = leaf(wick, 1, 2)
    handle = x.register_hook(lambda g: g * 2)
    left = weakref.ref(handle)
    handle.remove()
    del handle
    assert left() is None


@BOTH
def test_a_hook_may_remove_itself(T):
    x = leaf(T, 1, 2)
    handle = x.register_hook(lambda g: (handle.remove(), g * 10)[1])
    x.register_hook(lambda g: g + 1)
    for _ in range(2):
        x.sum().backward()
    assert x.grad.tolist() == [13, 13]


def test_hooks_keep_their_order_as_many_come_and_go():
    x, choose, handles, seen = leaf(wick, 1), random.Random(0), {}, []
    for number in range(600):
        handles[number] = x.register_hook(lambda _, number=number: seen.append(number))
        while handles and choose.random() < (0.3 if number < 300 else 0.7):
            handles.pop(choose.choice(list(handles))).remove()
        if number % 20 == 0:
            seen.clear()
            x.sum().backward()
            assert seen == list(handles)


def test_running_statistics_cannot_require_grad():
    x, plain = wick.ones(2, 3, 4), wick.ones(3)
    for norm in (wick.nn.functional.batch_norm, wick.nn.functional.instance_norm):
        with pytest.raises(RuntimeError, match="'running_var' cannot require grad"):
            norm(x, plain, wick.ones(3, requires_grad=True))


def test_a_running_mean_may_change_before_the_backward_pass():
    mean, weight = wick.ones(1), wick.ones(1, requires_grad=True)
    result = wick.nn.functional.batch_norm(
        wick.full((2, 1), 3.0), mean, wick.ones(1), weight, eps=0
    )
    mean.add_(5)
    result.sum().backward()
    assert weight.grad.item() == 4


def test_a_class_that_both_sides_rule_out_has_a_finite_gradient():
    target = wick.tensor([[1.0, 0.0]], requires_grad=True)
    wick.nn.functional.cross_entropy(wick.tensor([[0.0, -float("inf")]]), target).backward()
    assert target.grad.tolist() == [[0, 0]]
