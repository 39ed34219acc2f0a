"""wick.export in Python: nested arguments and results, weights, pickles and custom operators."""

import collections
import copy
import dataclasses
import gc
import io
import pickle
import weakref

import pytest
import wick
from exported import export, load

torch = pytest.importorskip("torch")
AUTO = torch.export.Dim.AUTO

Pair = collections.namedtuple("Pair", "first second")
torch.utils._pytree._register_namedtuple(Pair, serialized_type_name="tests.Pair")


@dataclasses.dataclass
class Scores:
    logits: torch.Tensor
    hidden: list


torch.export.register_dataclass(Scores, serialized_type_name="tests.Scores")


@pytest.fixture(scope="module")
def nested():
    def function(x, n, *rest, flag, extra):
        y = x * n + rest[0].second + extra["b"][0] - extra["a"].logits
        return Scores(y, [Pair(x.shape[0], None), 3]), {"peak": tuple(x.max(0)), 7: x.sum().item()}

    one = torch.ones(1)
    free = {
        "x": {0: AUTO},
        "n": torch.export.Dim.DYNAMIC,
        "rest": (Pair(None, None),),
        "flag": None,
        "extra": {"a": [None, []], "b": [None]},
    }
    extra = {"a": Scores(one + 1, []), "b": [one + 2]}
    return export(
        function, torch.ones(3), 4, Pair(one + 3, one + 4), flag="on", extra=extra, free=free
    )


def arguments(**changes):
    one = wick.ones(1)
    extra = {"b": [one * 10], "a": Scores(one * 100, [])}
    return {
        "x": wick.arange(4.0),
        "n": 2,
        "rest_0": (one, one),
        "flag": "on",
        "extra": extra,
    } | changes


def test_nested_arguments_and_results(nested):
    x, n, rest, *_ = arguments().values()
    scores, others = load(nested)(x, n, rest, extra=arguments()["extra"], flag="on")
    assert scores.logits.tolist() == [-89, -87, -85, -83]
    assert scores["logits"] is scores[0] is scores.logits
    assert scores.hidden == [(4, None), 3]
    assert type(scores.hidden[0].first) is int
    assert (type(others), others[7], others["peak"][1].item()) == (dict, 6.0, 3)
    assert pickle.loads(pickle.dumps(scores)).hidden[0].first == 4
    with pytest.raises(AttributeError, match=r"no field 'loss'.*logits"):
        scores.loss  # noqa: B018


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"flag": "off"}, "flag must be 'on'"),
        ({"n": 1.5}, "'n' must be one int64"),
        ({"x": [1.0]}, "'x' must be a wick.Tensor, not .*list"),
        ({"x": torch.ones(4)}, "'x' must be a wick.Tensor, not .*torch.Tensor"),
        ({"x": wick.ones(4).double()}, "'x' must have dtype float32, not float64"),
        ({"rest_0": (wick.ones(1),)}, "rest_0 must have 2 items, not 1"),
        ({"extra": {"a": 1}}, r"extra must have the keys \['a', 'b'\]"),
        ({"extra": {"a": 1, "b": []}}, r"extra\['a'\] must be a mapping with the keys"),
        ({"other": 1}, "takes the 5 arguments"),
    ],
)
def test_an_argument_that_does_not_fit_is_named(nested, changes, message):
    with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
        load(nested)(**arguments(**changes))


def test_example_inputs():
    data = export(lambda x, n, d: x * n + d["k"], torch.arange(2.0), 3, d={"k": torch.ones(2)})
    loaded = wick.export.load(io.BytesIO(data))
    args, kwargs = loaded.example_inputs
    assert (args[0].tolist(), args[1], kwargs["d"]["k"].tolist()) == ([0, 1], 3, [1, 1])
    assert loaded.module()(*args, **kwargs).tolist() == [1, 4]


# Weights


class Tied(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b = torch.nn.Linear(2, 2, bias=False), torch.nn.Linear(2, 2)
        self.b.weight = self.a.weight
        torch.nn.init.ones_(self.a.weight)
        torch.nn.init.zeros_(self.b.bias).requires_grad_(False)
        self.register_buffer("kept", torch.ones(2))
        self.register_buffer("unsaved", torch.ones(2), persistent=False)

    def forward(self, x):
        return self.b(self.a(x)) * self.kept * self.unsaved * torch.tensor([1.0, 1.0])


@pytest.fixture(scope="module")
def tied():
    return export(Tied(), torch.ones(2))


def test_weights_are_listed_as_pytorch_lists_them(tied):
    program, model = load(tied), Tied()
    assert list(program.state_dict()) == ["a.weight", "b.weight", "b.bias", "kept"]
    for method in ("named_parameters", "named_buffers"):
        got, want = (
            [(n, t.requires_grad) for n, t in getattr(m, method)(remove_duplicate=False)]
            for m in (program, model)
        )
        assert got == want


def test_a_tied_weight_is_listed_once_by_the_name_that_pytorch_gives_its_gradient(tied):
    theirs = torch.export.load(io.BytesIO(tied)).module()
    theirs(torch.ones(2)).sum().backward()
    assert next(n for n, p in theirs.named_parameters() if p.grad is not None) == "b.weight"
    assert [n for n, _ in load(tied).named_parameters()] == ["b.weight", "b.bias"]


def test_tied_weights_share_a_gradient(tied):
    program = load(tied)
    program(wick.ones(2)).sum().backward()
    assert program.get_parameter("b.weight").grad.tolist() == [[4, 4], [4, 4]]
    program.zero_grad()
    assert program.get_parameter("a.weight").grad is None


def test_a_changed_weight_takes_effect(tied):
    program = load(tied)
    with wick.no_grad():
        assert program(wick.ones(2)).tolist() == [4, 4]
        program.get_parameter("a.weight").fill_(2)
        assert program(wick.ones(2)).tolist() == [16, 16]
        program.get_parameter("a.weight").data = wick.full((2, 2), 3.0)
        assert program(wick.ones(2)).tolist() == [36, 36]
        program.get_parameter("a.weight").data = wick.ones(3)
        with pytest.raises(RuntimeError, match=r"'a.weight' has shape \[2, 2\], not \[3\]"):
            program(wick.ones(2))


def test_load_state_dict_changes_all_or_nothing(tied):
    program = load(tied)
    state = {name: wick.full_like(value, 2) for name, value in program.state_dict().items()}
    with pytest.raises(RuntimeError, match=r"unexpected \['more'\]; 'kept' has shape \[3\]"):
        program.load_state_dict(state | {"kept": wick.ones(3), "more": wick.ones(1)})
    assert program(wick.ones(2)).tolist() == [4, 4]
    assert (
        program.load_state_dict({"kept": state["kept"]}, strict=False).missing_keys[0] == "a.weight"
    )
    assert program.load_state_dict(state) == ([], [])
    assert program(wick.ones(2)).tolist() == [36, 36]


@pytest.mark.parametrize("duplicate", [lambda m: pickle.loads(pickle.dumps(m)), copy.deepcopy])
def test_a_pickle_has_the_weights_as_they_are_now(tied, duplicate):
    program = load(tied).requires_grad_(False)
    program.get_parameter("a.weight").fill_(2)
    program.get_buffer("unsaved").fill_(-1)
    other = duplicate(program)
    program.get_parameter("a.weight").zero_()
    y = other(wick.ones(2))
    assert (y.tolist(), y.requires_grad) == ([-16, -16], False)
    assert other.get_parameter("a.weight") is other.get_parameter("b.weight")


def test_pytorch_loads_a_saved_program(tied, tmp_path):
    program = load(tied)
    program.state_dict()["a.weight"].fill_(2)
    wick.export.save(program, tmp_path / "tuned.pt2")
    assert torch.export.load(tmp_path / "tuned.pt2").module()(torch.ones(2)).tolist() == [16, 16]
    assert wick.export.load(tmp_path / "tuned.pt2").module()(wick.ones(2)).tolist() == [16, 16]


def test_a_large_file_that_is_rewritten_stops_the_program(tmp_path):
    path = tmp_path / "large.pt2"
    path.write_bytes(export(torch.nn.Linear(2048, 2048), torch.ones(2048)))
    mapped, copied = (wick.export.load(path, mmap=mmap).module() for mmap in (True, False))
    want = mapped(wick.ones(2048)).tolist()
    before = path.read_bytes()
    mapped.state_dict()["bias"].zero_()
    assert path.read_bytes() == before
    path.write_bytes(b"short")
    with pytest.raises((ValueError, OSError), match=r"large.pt2"):
        mapped(wick.ones(2048))
    assert copied(wick.ones(2048)).tolist() == want


# Operators of the user's own


@torch.library.custom_op("wick_tests::split", mutates_args=())
def split(x: torch.Tensor, sizes: list[int], *, scale: float = 1.0) -> list[torch.Tensor]:
    return [part * scale for part in x.split(sizes)]


split.register_fake(lambda x, sizes, *, scale=1.0: [part * scale for part in x.split(sizes)])


def split_in_wick(x, sizes, *, scale=1.0):
    return [part * scale for part in x.split(sizes)]


@pytest.fixture(scope="module")
def custom():
    return export(lambda x: split(x, [1, 2], scale=3.0)[1] + split(x, [2, 1])[0], torch.ones(3))


def test_a_function_of_the_users_runs_with_gradients_and_pickles(custom):
    with pytest.raises(NotImplementedError, match=r"wick_tests.split.default"):
        load(custom)
    program = pickle.loads(
        pickle.dumps(load(custom, operators={"wick_tests::split": split_in_wick}))
    )
    x = wick.arange(3.0).requires_grad_()
    y = program(x)
    y.sum().backward()
    assert (y.tolist(), x.grad.tolist()) == ([3, 7], [1, 4, 3])


def test_gradients_reach_a_tensor_that_only_a_function_of_the_users_has(custom):
    gain = wick.tensor(2.0, requires_grad=True)
    operators = {"wick_tests::split": lambda x, *a, **k: split_in_wick(x * gain, *a, **k)}
    (load(custom, operators=operators)(wick.ones(3)).sum() + gain).backward()
    assert gain.grad.item() == 9


def test_a_registered_function_serves_later_loads(custom, monkeypatch):
    monkeypatch.setattr("wick.export._files._registered", {})
    wick.export.register_operator("wick_tests.split.default", split_in_wick)
    assert load(custom)(wick.ones(3)).tolist() == [4, 4]


@pytest.mark.parametrize(
    "function, error, message",
    [
        (lambda *args, **kwargs: 1 / 0, ZeroDivisionError, "division"),
        (lambda x, *args, **kwargs: x, TypeError, "returned 1 results, and its program takes 2"),
        (lambda x, *args, **kwargs: (x, "x"), TypeError, "Tensors or numbers, not str"),
        (lambda x, *args, **kwargs: (x, None), TypeError, "result 1 is neither"),
    ],
)
def test_a_faulty_function_raises(custom, function, error, message):
    with pytest.raises(error, match=message):
        load(custom, operators={"wick_tests.split": function})(wick.ones(3))
    assert (wick.ones(1) + 1).item() == 2


def test_a_program_whose_function_refers_to_it_is_collected(custom):
    class Owner:
        def split(self, *args, **kwargs):
            return split_in_wick(*args, **kwargs)

    owner = Owner()
    owner.program = load(custom, operators={"wick_tests.split": owner.split})
    reference = weakref.ref(owner)
    del owner
    gc.collect()
    assert reference() is None


def test_several_keywords_of_the_export_cannot_come_by_position():
    module = load(
        export(lambda x, a, b: x + a - b, *torch.ones(1, 1), b=torch.ones(1), a=torch.ones(1))
    )
    x, one = wick.zeros(1), wick.ones(1)
    assert module(x, a=one, b=x).item() == module.forward(b=x, x=x, a=one).item() == 1
    for args, kwargs in ((x, one, x), {}), ((x, one), {"a": x}):
        with pytest.raises(TypeError, match=r"\['b', 'a'\] must be given by name"):
            module(*args, **kwargs)
    assert load(export(lambda x, a: x - a, torch.ones(1), a=torch.ones(1)))(x, one).item() == -1
