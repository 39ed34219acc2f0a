"""What a program does: state, views, control flow, modes, gradients and threads."""

import threading

import pytest
import wick
from exported import export, load

torch = pytest.importorskip("torch")
from torch._higher_order_ops import map as map_over  # noqa: E402
from torch._higher_order_ops import scan  # noqa: E402

AUTO = torch.export.Dim.AUTO
both_dialects = pytest.mark.parametrize("decomposed", [False, True], ids=["default", "decomposed"])


def ours(tensor):
    return wick.from_dlpack(tensor.detach().clone())


def assert_close(got, want, **tolerances):
    torch.testing.assert_close(torch.from_dlpack(got.detach()), want.detach(), **tolerances)


class Total(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(2, 2))
        self.register_buffer("scale", torch.full((2,), 2.0))

    def forward(self, x):
        self.total[1].add_(x)
        return self.total[1] * self.scale


@both_dialects
def test_a_buffer_lasts_between_calls_and_so_do_results(decomposed):
    program = load(export(Total(), torch.ones(2), decomposed=decomposed))
    results = [program(wick.ones(2)) for _ in range(3)]
    assert [y.tolist() for y in results] == [[2, 2], [4, 4], [6, 6]]
    assert program.get_buffer("total").tolist() == [[0, 0], [3, 3]]


@both_dialects
def test_a_clone_has_its_own_copy_of_only_what_is_written(decomposed):
    program = load(export(Total(), torch.ones(2), decomposed=decomposed))
    program(wick.ones(2))
    clone = program.clone()
    assert clone(wick.ones(2) * 10).tolist() == [22, 22]
    assert program(wick.ones(2)).tolist() == [4, 4]
    assert clone.get_buffer("scale").data_ptr() == program.get_buffer("scale").data_ptr()


@both_dialects
@pytest.mark.parametrize("training", [False, True])
def test_batch_norm_updates_its_statistics_only_in_training(decomposed, training):
    layer, x = torch.nn.BatchNorm1d(3).train(training), torch.randn(8, 3)
    program = load(export(layer, x, decomposed=decomposed))
    clone = program.clone()
    assert_close(clone(ours(x)), layer(x))
    for name, want in layer.named_buffers():
        assert_close(clone.get_buffer(name), want)
    assert program.get_buffer("running_mean").tolist() == [0, 0, 0]
    pointers = {each.get_buffer("running_var").data_ptr() for each in (program, clone)}
    assert len(pointers) == 1 + training


@both_dialects
def test_a_write_through_a_view_reaches_the_input(decomposed):
    def clear_first(x):
        before = x * 2
        x[0].zero_()
        return before + x

    x = wick.ones(2, 2)
    y = load(export(clear_first, torch.ones(2, 2), decomposed=decomposed))(x)
    assert (x.tolist(), y.tolist()) == ([[0, 0], [1, 1]], [[2, 2], [3, 3]])


@both_dialects
@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.reshape(-1).cumsum(0),
        lambda x: x.contiguous().view(4, 2) + 1,
        lambda x: x.contiguous().view_as(x.flatten()) + 1,
        lambda x: x.contiguous().as_strided((2, 2), (1, 2), 1) * 2,
        lambda x: torch.view_as_complex(x.contiguous().view(4, 2)).abs(),
        lambda x: x.contiguous().view(torch.int16) + 0,
    ],
)
def test_an_input_may_have_other_strides_than_the_example(function, decomposed):
    x = torch.arange(8.0).view(4, 2).t()
    program = load(export(function, torch.ones(2, 4), decomposed=decomposed))
    assert_close(program(wick.from_dlpack(x)), function(x))


def test_a_view_of_memory_that_is_written_is_never_a_copy():
    def read_after_write(x):
        flat = x.view(-1)
        x.positive().type_as(x).contiguous().add_(1)
        return flat * 1

    program = load(export(read_after_write, torch.ones(2, 3)))
    assert program(wick.ones(2, 3)).tolist() == [2] * 6
    with pytest.raises(RuntimeError, match="view"):
        program(wick.ones(3, 2).t())


@both_dialects
def test_cond_and_while_loop(decomposed):
    def halve(x):
        x = torch.cond(x.sum() < 0, lambda x: -x, lambda x: x + 0, (x,))
        return torch.while_loop(lambda x: x.max() > 1, lambda x: (x / 2,), (x,))[0]

    program = load(export(halve, torch.ones(2), decomposed=decomposed))
    assert program(wick.tensor([-8.0, -2.0])).tolist() == [1, 0.25]
    assert program(wick.tensor([3.0, 0.0])).tolist() == [0.75, 0]
    assert program(wick.tensor([0.5, 0.0])).tolist() == [0.5, 0]


def test_cond_on_a_size():
    def by_length(x):
        return torch.cond(x.shape[0] > 4, lambda x: x + x.shape[0], lambda x: -x, (x,))

    program = load(export(by_length, torch.ones(6), free=({0: AUTO},)))
    assert [program(wick.ones(n))[0].item() for n in (3, 5)] == [-1, 6]


@both_dialects
def test_scan_and_map_with_their_gradients(decomposed):
    def by_operators(x, w):
        last, products = scan(lambda total, row: (total + row * w, total * row), w.clone(), x)
        return map_over(lambda row, last: row.sin() + last, products, last)

    def by_loops(x, w):
        total, products = w, []
        for row in x:
            total, products = total + row * w, [*products, total * row]
        return torch.stack(products).sin() + total

    program = load(export(by_operators, torch.ones(4, 3), torch.ones(3), decomposed=decomposed))
    theirs = torch.randn(4, 3, requires_grad=True), torch.randn(3, requires_grad=True)
    mine = [ours(each).requires_grad_() for each in theirs]
    got, want = program(*mine), by_loops(*theirs)
    assert_close(got, want)
    got.sum().backward(), want.sum().backward()
    for a, b in zip(mine, theirs):
        assert_close(a.grad, b.grad)


@both_dialects
def test_sizes_that_depend_on_the_values(decomposed):
    def repeat_positives(x, count):
        n = count.item()
        torch._check(n >= 0)
        torch._check(n <= 5)
        return x[x > 0].repeat(n)

    program = load(export(repeat_positives, torch.ones(4), torch.tensor(2), decomposed=decomposed))
    assert program(wick.tensor([1.0, 0, 2, 0]), wick.tensor(2)).tolist() == [1, 2, 1, 2]
    assert program(wick.zeros(4), wick.tensor(3)).tolist() == []
    with pytest.raises(RuntimeError, match=r"assertion failed.*5"):
        program(wick.ones(4), wick.tensor(6))


def test_random_numbers_are_drawn_anew_from_the_default_generator():
    program = load(export(lambda x: x + torch.rand(8), torch.ones(8)))
    wick.manual_seed(3)
    first, second = program(wick.zeros(8)), program(wick.zeros(8))
    wick.manual_seed(3)
    assert [first.tolist(), second.tolist()] == [wick.rand(8).tolist() for _ in range(2)]


def test_a_region_without_gradients():
    def half_frozen(x):
        with torch.no_grad():
            factor = x * 3
        return x * factor

    x = wick.ones(2, requires_grad=True)
    load(export(half_frozen, torch.ones(2)))(x).sum().backward()
    assert x.grad.tolist() == [3, 3]
    assert wick.is_grad_enabled()


@both_dialects
def test_a_region_under_autocast(decomposed):
    class Mixed(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layer, self.norm = torch.nn.Linear(8, 8), torch.nn.LayerNorm(8)

        def forward(self, x):
            with torch.autocast("cpu"):
                y = self.layer(x)
                with torch.autocast("cpu", enabled=False):
                    exact = x @ x.T
                return y, exact, torch.nn.functional.mse_loss(y, y * 2), self.norm(y) + x

    model, x = Mixed(), torch.randn(4, 8)
    for got, want in zip(load(export(model, x, decomposed=decomposed))(ours(x)), model(x)):
        assert_close(got, want, rtol=2e-2, atol=2e-2)


@pytest.mark.parametrize("exported, running", [("float32", "float64"), ("float64", "float32")])
def test_the_default_dtype_is_that_of_the_export(exported, running):
    torch.set_default_dtype(getattr(torch, exported))
    try:
        data = export(lambda x: x / 3 + torch.ones(2), torch.arange(2))
    finally:
        torch.set_default_dtype(torch.float32)
    wick.set_default_dtype(getattr(wick, running))
    try:
        assert load(data)(wick.arange(2)).dtype == getattr(wick, exported)
        assert wick.get_default_dtype() == getattr(wick, running)
    finally:
        wick.set_default_dtype(wick.float32)


def layers():
    torch.manual_seed(0)
    nn = torch.nn
    return nn.Sequential(nn.Linear(64, 256), nn.GELU(), nn.LayerNorm(256), nn.Linear(256, 8))


@both_dialects
def test_gradients_reach_parameters_and_inputs(decomposed):
    model, x = layers(), torch.randn(5, 64, requires_grad=True)
    program, mine = load(export(model, x.detach(), decomposed=decomposed)), ours(x).requires_grad_()
    program(mine).square().sum().backward(), model(x).square().sum().backward()
    assert_close(mine.grad, x.grad, rtol=1e-4, atol=1e-4)
    for name, want in model.named_parameters():
        assert_close(program.get_parameter(name).grad, want.grad, rtol=1e-4, atol=1e-4)


def test_threads_share_a_program():
    program, wrong = load(export(layers(), torch.ones(4, 64), free=({0: AUTO},))), []

    def work(rows):
        x = wick.randn(rows, 64)
        with wick.no_grad():
            first = program(x)
            wrong.extend(rows for _ in range(200) if not wick.equal(program(x), first))

    threads = [threading.Thread(target=work, args=(rows,)) for rows in (3, 50, 50, 200)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert not wrong


def test_a_program_runs_on_a_device(device):
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = layers()

        def forward(self, x):
            return self.layers(x) + torch.arange(8) + torch.ones(8, device="cpu")

    model, x = Model(), torch.randn(4, 64)
    program = load(export(model, x))
    weight = program.get_parameter("layers.0.weight")
    y = program.to(device)(ours(x).to(device))
    assert y.device == weight.device == wick.empty(0, device=device).device
    assert_close(y.cpu(), model(x), rtol=1e-4, atol=1e-4)
    y.sum().backward()
    assert weight.grad.device == weight.device
    assert_close(program.cpu()(ours(x)), model(x), rtol=1e-4, atol=1e-4)
