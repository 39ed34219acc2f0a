"""torch.compile(model, backend="wick")."""

import importlib.metadata
import warnings

import pytest

torch = pytest.importorskip("torch")


@pytest.fixture
def compile_():
    """Also counts the runs on wick."""
    from wick.export import _dynamo

    def compile_(model, **options):
        return torch.compile(model, backend=_dynamo.backend, **options)

    def counted(*args):
        compile_.runs += 1
        return run(*args)

    compile_.runs, run = 0, _dynamo._run
    torch._dynamo.reset()
    with pytest.MonkeyPatch.context() as patch, torch.no_grad():
        patch.setattr(_dynamo, "_run", counted)
        yield compile_


def test_the_installed_package_registers_it():
    (entry,) = importlib.metadata.entry_points(group="torch_dynamo_backends", name="wick")
    assert entry.value == "wick.export._dynamo:backend"
    assert torch.compile(lambda x: x * 2 + 1, backend="wick")(torch.ones(2)).tolist() == [3, 3]


@pytest.mark.parametrize("dynamic", [None, True])
@torch._dynamo.config.patch(specialize_float=True)
def test_a_model_at_several_sizes(compile_, dynamic):
    layers = torch.nn.Linear(16, 8), torch.nn.LayerNorm(8), torch.nn.Dropout(), torch.nn.GELU()
    model = torch.nn.Sequential(*layers, torch.nn.Flatten(0, 1)).eval()
    compiled = compile_(model, dynamic=dynamic)
    for shape in (2, 5, 16), (3, 7, 16), (4, 9, 16), (2, 2, 16):
        x = torch.randn(shape)
        torch.testing.assert_close(compiled(x), model(x))
    assert compile_.runs == 4


def test_weights_are_read_where_they_lie(compile_):
    model = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.BatchNorm2d(4)).eval()
    compiled, x = compile_(model), torch.randn(1, 3, 6, 6)
    for _ in range(3):
        torch.testing.assert_close(compiled(x), model(x))
        model[0].weight.data.mul_(2)  # which no version counter sees
    assert compile_.runs == 3


def test_autograd_sees_a_write_to_an_input(compile_):
    x, untouched = torch.ones(3), torch.ones(3)
    assert compile_(lambda x, y: x.add_(y).sum())(x, untouched).item() == 6
    assert (x.tolist(), x._version > 0, untouched._version) == ([2, 2, 2], True, 0)
    assert compile_.runs == 1


def test_each_side_of_a_graph_break_runs(compile_):
    def function(x):
        return x.sin() * 2 if x.sum() > 0 else x.cos() - 1

    for x in torch.ones(4), -torch.ones(4):
        torch.testing.assert_close(compile_(function)(x), function(x))
    assert compile_.runs == 4


@torch.library.custom_op("wick_tests::tripled", mutates_args=())
def tripled(x: torch.Tensor) -> torch.Tensor:
    return x * 3


tripled.register_fake(torch.empty_like)


@pytest.mark.parametrize(
    ("function", "x", "reason"),
    [
        (lambda x: x * x, torch.ones(2, requires_grad=True), "needs gradients"),
        (lambda x: x + torch.rand(2), torch.ones(2), "random numbers"),
        (lambda x: torch.nn.functional.dropout(x, 0.5), torch.ones(32), "random numbers"),
        (lambda x: tripled(x) + 1, torch.ones(2), "tripled"),
        (lambda x: x + 1, torch.tensor([1j]).conj(), "conjugate"),
    ],
)
def test_what_stays_in_pytorch_warns_once(compile_, function, x, reason):
    compiled = compile_(function)
    with torch.enable_grad(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        compiled(x)
        torch.manual_seed(0)
        got = compiled(x)
        torch.manual_seed(0)
        want = function(x)
    assert torch.equal(got, want) and got.requires_grad == want.requires_grad
    (message,) = (str(each.message) for each in caught if "wick" in str(each.message))
    assert reason in message and compile_.runs == 0
