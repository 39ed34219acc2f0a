"""Recurrent networks and ctc_loss beside PyTorch's, at sizes across the kernels' block edges."""

import pytest
import torch
import wick
from with_gradients import agree_with_gradients, normal

MODULES = {
    "lstm": torch.nn.LSTM,
    "gru": torch.nn.GRU,
    "rnn_tanh": torch.nn.RNN,
    "rnn_relu": lambda *sizes, **options: torch.nn.RNN(*sizes, nonlinearity="relu", **options),
}
KINDS = [*((name, 0) for name in MODULES), ("lstm", 1)]
DTYPES = [torch.float32, torch.float64]


def network(name, projects, units, batch, dtype, **options):
    """The first states and the parameters."""
    torch.manual_seed(0)
    outputs = units - 1 if projects else units
    options |= {"proj_size": outputs} if projects else {}
    module = MODULES[name](5, units, 2, dtype=dtype, **options)
    count = 2 + 2 * module.bidirectional
    h = normal(count, batch, outputs, dtype=dtype)
    hx = [h, normal(count, batch, units, dtype=dtype)] if name == "lstm" else h
    return hx, [parameter.detach() for parameter in module.parameters()]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name, projects", KINDS)
@pytest.mark.parametrize("steps, batch, units", [(1, 1, 3), (3, 1, 17), (9, 1, 130), (4, 49, 67)])
def test_padded_sequences(name, projects, steps, batch, units, dtype):
    hx, params = network(name, projects, units, batch, dtype, bidirectional=steps > 3)
    agree_with_gradients(
        lambda T, *given: getattr(T, name)(*given, True, 2, 0.0, False, steps > 3, True),
        normal(batch, steps, 5, dtype=dtype),
        hx,
        params,
    )


@pytest.mark.parametrize("name, projects", KINDS)
@pytest.mark.parametrize("lengths", [[2, 1], [7] * 3 + [5] * 25 + [2, 1, 1]])
def test_packed_sequences(name, projects, lengths):
    def run(T, x, counts, hx, params):
        data, batch_sizes = T._pack_padded_sequence(x, counts, False)
        data, *last = getattr(T, name)(data, batch_sizes, hx, params, False, 2, 0.0, False, True)
        return *T._pad_packed_sequence(data, batch_sizes, True, -1.0, 9), *last, batch_sizes

    hx, params = network(
        name, projects, 66, len(lengths), DTYPES[1], bidirectional=True, bias=False
    )
    x = normal(8, len(lengths), 5, dtype=DTYPES[1])
    agree_with_gradients(run, x, torch.tensor(lengths), hx, params)


@pytest.mark.parametrize("name", MODULES)
@pytest.mark.parametrize("batch", [0, 1, 30])
def test_cells(name, batch):
    hx, params = network(name, False, 70, batch, torch.float32)
    hx = [part[0] for part in hx] if name == "lstm" else hx[0]
    agree_with_gradients(
        lambda T, *given: getattr(T, f"{name}_cell")(*given), normal(batch, 5), hx, *params[:4]
    )


def lstm_arguments(batch=3):
    hx, params = network("lstm", False, 200, batch, torch.float32)
    x, *rest = map(wick.from_dlpack, [normal(6, batch, 5), *hx, *params])
    return x, rest[:2], rest[2:]


def test_a_sequence_depends_on_neither_its_neighbours_nor_the_threads():
    x, hx, params = lstm_arguments(60)
    threads, results = wick.get_num_threads(), []
    for count in 1, 3:
        wick.set_num_threads(count)
        results.append(wick.lstm(x, hx, params, True, 2, 0.0, False, False, False).output[:, 1:])
        x[:, 0] = wick.nan
    wick.set_num_threads(threads)
    assert wick.equal(*results)


def test_dropout_applies_between_layers_in_training():
    x, hx, params = lstm_arguments()
    plain, unused, dropped = (
        wick.lstm(x, hx, params, True, 2, p, train, False, False).h_n
        for p, train in [(0.0, True), (0.5, False), (0.5, True)]
    )
    assert wick.equal(plain, unused) and wick.equal(plain[0], dropped[0])
    assert not wick.allclose(plain[1], dropped[1])


def test_mistakes_in_a_network_are_named():
    x, hx, params = lstm_arguments()
    for message, arguments in {
        "7 parameters": (x, hx, params[:7]),
        "w_ih must be": (x[..., :4], hx, params),
        "hx must be": (x[:, :2], hx, params),
        "hx must hold 2": (x, hx[:1], params),
        "at least one step": (x[:0], hx, params),
    }.items():
        with pytest.raises(RuntimeError, match=message):
            wick.lstm(*arguments, True, 2, 0.0, False, False, False)
    for message, sizes in {"not increase": [1, 2], "add up": [3, 3], "positive": [3, 0]}.items():
        with pytest.raises(RuntimeError, match=message):
            wick.lstm(x[0], wick.tensor(sizes), hx, params, True, 2, 0.0, False, False)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("longest", [0, 7, 8, 33])
@pytest.mark.parametrize("joined", [False, True])
def test_ctc_loss(longest, joined, dtype):
    lengths = [longest, longest // 2, 0, longest, longest]
    steps = [70, 41, 3, longest // 2, 69]  # too few for the fourth target
    targets = torch.randint(3, (5, longest), generator=torch.Generator().manual_seed(1))
    if joined:
        targets = torch.cat([row[:n] for row, n in zip(targets, lengths)])
    if not longest:
        steps[3] = 1
    agree_with_gradients(
        lambda T, x, labels: T.nn.functional.ctc_loss(
            x.log_softmax(2), labels, steps, lengths, 3, "none", True
        ),
        normal(70, 5, 4, dtype=dtype),
        targets,
    )


def test_ctc_loss_ignores_the_steps_past_a_sequence_and_refuses_a_second_derivative():
    x = wick.randn(6, 2, 3).log_softmax(2)
    x[4:, 0] = wick.nan
    x[1, 1, 2] = -wick.inf
    loss = wick.nn.functional.ctc_loss(x.requires_grad_(), wick.tensor([[1], [2]]), [4, 6], [1, 1])
    (slopes,) = wick.autograd.grad(loss, x, create_graph=True)
    assert loss.isfinite() and slopes.isfinite().all() and not slopes[4:, 0].any()
    with pytest.raises(NotImplementedError, match="ctc_loss"):
        slopes.square().sum().backward()


def test_ctc_loss_on_a_device(device):
    x, found = wick.randn(9, 2, 4), []
    for place in "cpu", device:
        logits = x.to(place, copy=True).requires_grad_()
        targets = wick.tensor([[1, 1, 2], [3, 2, 0]])
        loss = wick.nn.functional.ctc_loss(logits.log_softmax(2), targets, [9, 5], [3, 2])
        found.append([loss.cpu(), wick.autograd.grad(loss, logits)[0].cpu()])
    wick.testing.assert_close(*found)


@pytest.mark.parametrize("decomposed", [False, True])
@pytest.mark.filterwarnings("ignore")
def test_an_exported_lstm(tmp_path, decomposed):
    module, x = torch.nn.LSTM(5, 20, 2, bidirectional=True).eval(), normal(6, 2, 5)
    program = torch.export.export(module, (x,))
    torch.export.save(program.run_decompositions() if decomposed else program, tmp_path / "a.pt2")
    loaded = wick.export.load(tmp_path / "a.pt2").module()
    for given in x, -x:  # the second run may replay a plan
        with wick.no_grad():
            output, (_, cells) = loaded(wick.from_dlpack(given))
        want, (_, last) = module(given)
        torch.testing.assert_close(list(map(torch.from_dlpack, [output, cells])), [want, last])
