"""Programs with low-bit weights, beside PyTorch on the weights that the codes stand for."""

import copy
import io
import json
import pickle
import struct
import subprocess
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
import wick
from exported import archive, export, graph_of, load, members_of, with_graph
from torch import nn
from wick import quant

AUTO = torch.export.Dim.AUTO


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    with wick.no_grad():
        yield


class Model(nn.Module):
    """A function of an input and of parameters, which are given by their shapes."""

    def __init__(self, function, **shapes):
        super().__init__()
        self.function = function
        for name, shape in shapes.items():
            setattr(self, name, nn.Parameter(torch.randn(shape) / shape[-1] ** 0.5))

    def forward(self, x):
        return self.function(self, x)


class LanguageModel(nn.Module):
    def __init__(self, is_tied=True):
        super().__init__()
        self.tokens, self.head = nn.Embedding(100, 64), nn.Linear(64, 100, bias=False)
        self.up, self.down, self.norm = nn.Linear(64, 160), nn.Linear(160, 64), nn.LayerNorm(64)
        if is_tied:
            self.head.weight = self.tokens.weight

    def forward(self, ids):
        x = self.tokens(ids)
        return self.head(self.norm(x + self.down(F.gelu(self.up(x)))))


IDS = torch.arange(22).reshape(2, 11) * 4


def quantized(data, bits=8, *args, **options):
    quant.quantize_program(load(data), "small.pt2", bits, *args, **options)
    return Path("small.pt2").read_bytes()


def matrices_of(module):
    images = {name: each for name, each in module.state_dict().items() if each.dtype == wick.uint8}
    return {name: quant._unpickle(each.numpy().tobytes()) for name, each in images.items()}


def twin_of(model, module):
    """The model with the weights that the module's codes stand for."""
    twin = copy.deepcopy(model)
    for name, matrix in matrices_of(module).items():
        values = torch.from_dlpack(matrix.dequantize())
        twin.get_parameter(name).data = values.T if matrix.transposed else values
    return twin


def call(module, x):
    return torch.from_dlpack(module(wick.from_dlpack(x)).detach())


def error(got, want):
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    return ((got.double() - want.double()).norm() / want.double().norm()).item()


def check(model, x, names, bits=8, limit=0.012, decomposed=False, **options):
    """Checks which weights are quantised, and every way to run the result."""
    data = quantized(export(model, x, decomposed=decomposed), bits, **options)
    module = load(data)
    assert sorted(matrices_of(module)) == names
    want, first = twin_of(model, module)(x), call(module, x)
    assert error(first, want) < limit
    assert torch.equal(call(module, x), first)  # from the plan
    assert error(call(load(data, optimize=False), x), want) < limit
    return module


def one_layer(inputs, outputs, bits=8, **options):
    model = Model(lambda m, x: F.linear(x, m.w), w=(outputs, inputs))
    data = export(model, torch.randn(3, inputs), free=({0: AUTO},))
    module = load(quantized(data, bits, **options))
    return module, twin_of(model, module)


# Layers


@pytest.mark.parametrize("bits", range(2, 9))
@pytest.mark.parametrize(
    ("inputs", "outputs", "group_size", "rule"),
    [
        (576, 96, 32, "search"),
        (301, 33, 32, "asymmetric"),
        (300, 50, 12, "symmetric"),
        (640, 113, 96, "asymmetric"),
        (96, 49, 48, "search"),
        (352, 64, 1000, "search"),
        (301, 33, 32, "rotated"),
        (320, 70, 48, "rotated"),
    ],
)
def test_a_layer_is_right_for_every_layout(bits, inputs, outputs, group_size, rule):
    module, twin = one_layer(inputs, outputs, bits, group_size=group_size, rule=rule)
    x = torch.randn(7, inputs)
    x[:, -1] *= 20
    assert error(call(module, x), twin(x)) < 0.007


def test_a_row_depends_on_neither_other_rows_nor_threads():
    module, twin = one_layer(416, 200)
    x, threads = torch.randn(411, 416), wick.get_num_threads()
    whole = call(module, x)
    assert error(whole, twin(x)) < 0.007
    try:
        for count in 1, 2, 5:
            wick.set_num_threads(count)
            for rows in 1, 2, 5, 95, 150, 411:
                assert torch.equal(call(module, x[-rows:]), whole[-rows:])
    finally:
        wick.set_num_threads(threads)
    assert torch.equal(call(module, x.T.contiguous().T), whole)
    assert torch.equal(call(module, torch.cat([x, x], 1)[:, :416]), whole)
    assert call(module, x[:0]).shape == (0, 200)


def test_rotation_keeps_an_outlier_from_the_other_activations():
    module, twin = one_layer(512, 64)
    x, outliers = torch.randn(8, 512), 300 * F.one_hot(torch.randint(512, (8,)), 512).float()
    assert error(call(module, x + outliers) - twin(outliers), twin(x)) < 0.008


def test_outliers_leave_the_other_activations_their_precision():
    module, twin = one_layer(512, 64, rule="search")
    x, outliers = torch.randn(8, 512), torch.zeros(8, 512)
    for row in outliers:
        row[torch.cat([torch.randperm(256)[:4], torch.randperm(256)[:4] + 256])] = 200
    assert error(call(module, x + outliers) - twin(outliers), twin(x)) < 0.008


def test_extreme_rows():
    module, twin = one_layer(288, 40)
    x = torch.randn(7, 288)
    x[0, 5], x[1, 287], x[2], x[3] = torch.nan, -torch.inf, 0, F.one_hot(torch.tensor(287), 288)
    x[4] *= 1e37
    x[5] *= 1e-33
    got, want = call(module, x), twin(x)
    assert got[:2].isnan().all()
    assert not got[2].any()
    assert all(error(got[row], want[row]) < 0.01 for row in range(3, 7))


FORMS = {
    "linear": lambda m, x: F.linear(x, m.w, m.b),
    "residual and activation": lambda m, x: F.gelu(F.linear(x, m.w, m.b) + x[..., :48]),
    "clamp": lambda m, x: F.hardtanh(F.linear(x, m.w) + m.b, -0.5, 1),
    "in place": lambda m, x: F.linear(x, m.w).add_(x[..., 16:]).relu_(),
    "varying bias": lambda m, x: F.linear(x, m.w, x[0, 0, :48]),
    "batch norm": lambda m, x: F.batch_norm(F.linear(x[0], m.w), m.b.detach(), torch.ones(48)),
    "vector": lambda m, x: x[0, 0] @ m.w.T,
    "transposes": lambda m, x: x @ m.w.t() + x @ m.w.transpose(-1, 0) + x @ m.w.permute(1, 0).mT.T,
    "GPT-2": lambda m, x: torch.addmm(m.b, x.view(-1, 64), m.v),
    "matrix addend": lambda m, x: torch.addmm(x[1, :, :48], x[0], m.v),
    "mm": lambda m, x: x[0].mm(m.v) + F.linear(x, m.v.T),
    "constant input": lambda m, x: F.linear(torch.ones(64), m.w, m.b) + x[..., :48],
}


@pytest.mark.parametrize("decomposed", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_a_layer(form, decomposed):
    model, x = Model(FORMS[form], w=(48, 64), v=(64, 48), b=(48,)), torch.randn(2, 5, 64)
    name = "v" if form in ("GPT-2", "matrix addend", "mm") else "w"
    check(model, x, [name], 4, decomposed=decomposed)


@pytest.mark.parametrize(
    "other_use",
    [
        lambda m, x: m.w[:3],
        lambda m, x: m.w.T.sum(0),
        lambda m, x: x @ m.w,
        lambda m, x: m.w @ x[0],
        lambda m, x: torch.addmm(x, x, m.w.T, alpha=2),
        lambda m, x: F.embedding(x[:, 0].abs().long(), m.w.T),
        lambda m, x: torch.cond(x.sum() > 0, lambda w: w[0] + 1, lambda w: w[1] + 1, (m.w,)),
    ],
)
def test_a_weight_that_other_operators_read_stays_exact(other_use):
    model = Model(
        lambda m, x: F.linear(x, m.w) + F.linear(x, m.v) + other_use(m, x), w=(32, 32), v=(32, 32)
    )
    check(model, torch.randn(3, 32), ["v"], 2)


def test_a_weight_that_a_run_changes_stays_exact():
    model = Model(lambda m, x: F.linear(x + m.row.add_(1), m.w))
    model.register_buffer("w", torch.randn(32, 32))
    model.register_buffer("row", model.w[0])
    assert not matrices_of(load(quantized(export(model, torch.randn(3, 32)))))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16, torch.float64])
@pytest.mark.parametrize("is_tied", [True, False])
def test_tables_keep_eight_bits(is_tied, dtype):
    names = ["down.weight", "head.weight", "tokens.weight", "up.weight"]
    module = check(LanguageModel(is_tied).to(dtype), IDS, names, 3, 0.02)
    assert [matrices_of(module)[name].bits for name in names] == [3, 8, 8, 3]
    assert (module.get_buffer(names[1]) is module.get_buffer(names[2])) == is_tied
    with pytest.raises(IndexError, match="index 100 is out of range"):
        call(module, torch.full_like(IDS, 100))


def test_position_embeddings_stay_exact_unless_asked_for():
    def embed(m, ids):
        return F.embedding(ids + 1, m.tokens) + F.embedding(torch.arange(ids.shape[1]), m.places)

    model = Model(embed, tokens=(100, 40), places=(50, 40))
    Path("in.pt2").write_bytes(data := export(model, IDS, free=({1: AUTO},)))
    assert list(matrices_of(load(quantized(data)))) == ["tokens"]
    assert "(looked up by position)" in command("quantize", "in.pt2", "out.pt2", "--bits=8")[1]
    command("quantize", "in.pt2", "out.pt2", "--bits=8", "--tensor-bits=places=5")
    module = wick.export.load("out.pt2").module()
    assert matrices_of(module)["places"].bits == 5
    assert torch.equal(call(module, IDS), twin_of(model, module)(IDS))


# A loaded program


def test_plans_replay_layers_with_their_neighbours_fused():
    module = load(quantized(export(LanguageModel(), IDS)))
    steps = wick.export.profile(module, [wick.from_dlpack(IDS)], seconds=0.001).steps
    kernels = [step.kernel for step in steps if step.is_replayed]
    assert kernels == ["low-bit product", "low-bit product", "normalize", "low-bit product"]


def test_gradients_reach_what_is_not_quantised():
    model = LanguageModel()
    module = load(quantized(export(model, IDS), 4)).requires_grad_()
    twin = twin_of(model, module)
    twin(IDS).square().sum().backward()
    with wick.enable_grad():
        module(wick.from_dlpack(IDS)).square().sum().backward()
    gradients = {name: torch.from_dlpack(each.grad) for name, each in module.named_parameters()}
    assert sorted(gradients) == ["down.bias", "norm.bias", "norm.weight", "up.bias"]
    for name, gradient in gradients.items():
        assert error(gradient, twin.get_parameter(name).grad) < 0.01


def test_copies_give_the_same_result():
    data = quantized(export(LanguageModel(), IDS), 5)
    module, file = load(data), io.BytesIO()
    wick.export.save(module, file)
    assert members_of(file.getvalue())["archive/archive_version"] == b"wick.quantized.1"
    for other in module.clone(), pickle.loads(pickle.dumps(module)), load(file.getvalue()):
        assert torch.equal(call(other, IDS), call(module, IDS))


def test_images_can_be_replaced_but_not_by_floats():
    models = LanguageModel(), LanguageModel()
    first, second = (load(quantized(export(model, IDS))) for model in models)
    assert not torch.equal(call(first, IDS), call(second, IDS))
    first.load_state_dict(second.state_dict())
    assert torch.equal(call(first, IDS), call(second, IDS))
    with pytest.raises(RuntimeError, match=r"'up.weight' has shape \[160, 64\]"):
        first.load_state_dict(load(export(models[0], IDS)).state_dict())
    first.get_buffer("up.weight").zero_()
    with pytest.raises(ValueError, match="no image of a quantised matrix"):
        call(first, IDS)


def test_only_the_cpu_runs_it(device):
    if device.type == "cpu":
        pytest.skip("needs a GPU")
    with pytest.raises(NotImplementedError, match="runs only on the CPU"):
        load(quantized(export(LanguageModel(), IDS))).to(device)


# The file


def test_pytorch_refuses_the_file():
    quantized(export(LanguageModel(), IDS))
    with pytest.raises((ValueError, RuntimeError), match=r"wick\.quantized\.1"):
        torch.export.load("small.pt2")


def test_damaged_files_are_refused():
    data = quantized(export(Model(lambda m, x: F.linear(x, m.w), w=(48, 64)), torch.randn(3, 64)))
    members, payload = members_of(data), "archive/data/weights/weight_0"
    image = members[payload]

    def refuses(message, name, content):
        with pytest.raises(ValueError, match=message):
            load(archive(members | {name: content}))

    refuses("'wick.quantized.2', from a later wick", "archive/archive_version", "wick.quantized.2")
    refuses("its weight 'w' is uint8", "archive/archive_version", "0")
    refuses("weight 'w' .* version 3, from a later", payload, image[:7] + b"\3" + image[8:])
    refuses("'w'", payload, image[:-1])
    config = "archive/data/weights/model_weights_config.json"
    repeated = members[config].replace(b'"strides": [{"as_int": 1}]', b'"strides": [{"as_int": 0}]')
    refuses("its weight 'w' is uint8", config, repeated)
    for offset, kind in (8, "q"), (16, "q"), (24, "q"), (32, "i"), (36, "i"), (40, "i"):
        for number in -1, 0, 99, 2**31 - 1:
            field = struct.pack("<" + kind, number)
            refuses("weight 'w'", payload, image[:offset] + field + image[offset + len(field) :])

    graph = json.dumps(graph_of(data)).replace("aten.linear.default", "aten.conv1d.default")
    with pytest.raises(ValueError, match="only linear layers and embeddings"):
        load(with_graph(data, json.loads(graph)))


def test_the_function_refuses_what_it_cannot_do():
    model = LanguageModel()
    data = export(model, IDS)
    with pytest.raises(RuntimeError, match="quantised already"):
        quantized(quantized(data))
    with pytest.raises(TypeError, match="a program that wick loaded"):
        quant.quantize_program(model, "small.pt2", 8)
    with pytest.raises(FileNotFoundError):
        quant.quantize_program(load(data), "absent/small.pt2", 8)
    before, model.up.weight.data[3, 4] = Path("small.pt2").read_bytes(), torch.nan
    with pytest.raises(RuntimeError, match=r"\[3, 4\] is NaN \(in weight 'up.weight'\)"):
        quantized(export(model, IDS))
    assert Path("small.pt2").read_bytes() == before


# The command


def command(*words):
    done = subprocess.run(["wick", *words], text=True, check=False, capture_output=True)
    return done.returncode, " ".join((done.stdout + done.stderr).split())


def test_the_command_writes_what_the_function_does():
    Path("in.pt2").write_bytes(data := export(LanguageModel(), IDS))
    status, report = command("quantize", "in.pt2", "out.pt2", "--bits=4")
    assert status == 0
    assert "up.weight [160, 64] 4 40960 6032 0.0" in report
    assert "(read by an embedding): 1 tensor, 7056 bytes tokens.weight" in report
    assert "quantised 3 of 7 tensors" in report
    members = members_of(Path("out.pt2").read_bytes())
    assert members == members_of(quantized(data, 4))
    assert sum(len(each) for name, each in members.items() if "/weight_" in name) < 23000

    assert "up.weight 4 bits [160, 64] quantised" in command("inspect", "out.pt2")[1]
    assert command("run", "out.pt2", "-o", "out.npy")[0] == 0
    got = torch.from_dlpack(wick.load("out.npy"))
    assert torch.equal(got, call(wick.export.load("out.pt2").module(), IDS))


def test_patterns_match_any_name_of_a_tied_weight():
    Path("in.pt2").write_bytes(export(LanguageModel(), IDS))
    words = "--bits=8", "--keep=head.*", "--tensor-bits=up.*=3", "--group-size=64"
    assert command("quantize", "in.pt2", "out.pt2", *words)[0] == 0
    matrices = matrices_of(wick.export.load("out.pt2").module())
    found = {name: (each.bits, each.group_size) for name, each in matrices.items()}
    assert found == {"up.weight": (3, 64), "down.weight": (8, 64)}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["in.pt2", "in.pt2"], "is the input"),
        (["in.pt2", "out.safetensors"], "must end in .pt2"),
        (["small.pt2", "out.pt2"], "quantised already"),
        (["in.pt2", "out.pt2", "--table-bits=16"], "not 16"),
        (["in.pt2", "out.pt2", "--transpose=w"], "not for programs"),
        (["in.pt2", "out.pt2", "--keep=x"], "matches no tensor"),
        (["in.pt2", "out.pt2", "--tensor-bits=v=4"], "only linear layers and embeddings read"),
    ],
)
def test_the_command_refuses(words, message):
    model = Model(lambda m, x: F.linear(x, m.w) + m.v, w=(32, 32), v=(32, 32))
    Path("in.pt2").write_bytes(data := export(model, torch.randn(32)))
    quantized(data)
    status, text = command("quantize", *words, "--bits=8")
    assert status != 0
    assert message in text
    assert sorted(path.name for path in Path().iterdir()) == ["in.pt2", "small.pt2"]


# Calibration


class Attending(nn.Module):
    """Two layers share an input, one is read twice, and one is [inputs, outputs]."""

    def __init__(self):
        super().__init__()
        self.first, self.second, self.twice = (nn.Linear(96, 96) for _ in range(3))
        self.last = nn.Parameter(torch.randn(96, 40) / 10)

    def inputs(self, x):
        mixed = self.first(x) * self.second(x).sigmoid()
        return mixed, self.twice(x) + self.twice(mixed)

    def forward(self, x):
        return self.inputs(x)[1] @ self.last


def typical(rows):
    """Inputs that lie near a few directions."""
    directions = torch.randn(8, 96, generator=torch.Generator().manual_seed(1))
    return torch.randn(rows, 8) @ directions / 3 + 0.05 * torch.randn(rows, 96)


@pytest.fixture
def attending():
    model = Attending().requires_grad_(False)
    Path("in.pt2").write_bytes(export(model, typical(5), free=({0: AUTO},)))
    return model


def test_calibration_gathers_each_layers_inputs(attending):
    x = typical(50)
    first, second, third = map(wick.from_dlpack, x.split([20, 20, 10]))
    quant.calibrate_program(wick.export.load("in.pt2"), "stats", [first, (second,), {"x": third}])
    mixed, summed = attending.inputs(x)
    want = {
        "first.weight": x.T @ x,
        "twice.weight": x.T @ x + mixed.T @ mixed,
        "last": summed.T @ summed,
    }
    got = {name: torch.from_dlpack(gram) for name, gram in wick.load("stats").items()}
    torch.testing.assert_close(got, want, rtol=1e-4, atol=1e-4)
    notes = {"wick.calibration": "version=1", "second.weight": "first.weight"}
    notes |= {f"wick.rows:{name}": "100" if "twice" in name else "50" for name in want}
    assert wick.load_metadata("stats") == notes

    Path("other").touch()
    for number, part in enumerate([first, wick.cat([second, third])]):
        wick.save(part, f"{number}.npy")
        done = command("run", "in.pt2", f"x={number}.npy", "--calibrate=other", "--append")
        assert done == (0, "saved the statistics of 4 layers")
    wick.testing.assert_close(wick.load("other"), wick.load("stats"), rtol=1e-4, atol=1e-4)
    assert wick.load_metadata("other") == notes
    assert command("run", "in.pt2", "x=0.npy", "--calibrate=other")[0] == 0
    wick.testing.assert_close(wick.load("other")["first.weight"], first.T @ first)


def test_a_calibrated_program_loses_less(attending):
    program, x = wick.export.load("in.pt2"), typical(100)
    quant.calibrate_program(program, "stats", [wick.from_dlpack(typical(400))])
    data, want = Path("in.pt2").read_bytes(), attending(x)
    calibrated = quantized(data, 3, calibration="stats")
    assert (
        error(call(load(calibrated), x), want) < error(call(load(quantized(data, 3)), x), want) / 3
    )

    status, report = command("quantize", "in.pt2", "out.pt2", "--bits=3", "--calibration=stats")
    assert status == 0 and members_of(Path("out.pt2").read_bytes()) == members_of(calibrated)
    sample = torch.from_dlpack(program.example_inputs[0][0])
    lost = error(call(load(calibrated), sample), attending(sample))
    assert "calibrated 4 of them" in report
    assert float(report.split("differs by ")[1]) == pytest.approx(lost, abs=1e-4)


def test_a_calibrated_table_has_two_more_bits():
    Path("in.pt2").write_bytes(data := export(LanguageModel(), IDS))
    assert command("run", "in.pt2", "--calibrate=stats")[0] == 0
    assert command("quantize", "in.pt2", "out.pt2", "--bits=3", "--calibration=stats")[0] == 0
    small = quantized(data, 3, calibration="stats")
    assert members_of(Path("out.pt2").read_bytes()) == members_of(small)
    assert matrices_of(load(small))["tokens.weight"].bits == 5


def test_statistics_may_have_any_name_of_a_tied_weight():
    Path("in.pt2").write_bytes(data := export(LanguageModel(), IDS))
    wick.save({"head.weight": wick.eye(64)}, "stats.safetensors")
    command("quantize", "in.pt2", "out.pt2", "--bits=4", "--calibration=stats.safetensors")
    small = quantized(data, 4, calibration="stats.safetensors")
    assert members_of(Path("out.pt2").read_bytes()) == members_of(small)
    assert matrices_of(load(small))["tokens.weight"].bits == 6


def test_an_input_that_is_written_to_is_gathered_again():
    def forward(m, x):
        x = x * 1
        first = F.linear(x, m.a)
        x[:, :3].mul_(100)
        return first + F.linear(x, m.b)

    x = torch.randn(5, 32)
    quant.calibrate_program(
        load(export(Model(forward, a=(32, 32), b=(32, 32)), x)), "stats", [wick.from_dlpack(x)]
    )
    got = {name: torch.from_dlpack(gram) for name, gram in wick.load("stats").items()}
    later = torch.cat([x[:, :3] * 100, x[:, 3:]], 1)
    torch.testing.assert_close(got, {"a": x.T @ x, "b": later.T @ later}, rtol=1e-4, atol=1e-3)


def test_no_output_replaces_the_calibration(attending):
    done = command("run", "in.pt2", "--calibrate=z.safetensors", "-o", "./z.safetensors")
    assert done[0] == 1 and "is the calibration" in done[1]
    assert (
        "is the calibration" in command("run", "in.pt2", "--calibrate=z.json", "--trace=z.json")[1]
    )
    with pytest.raises(RuntimeError, match="is the calibration"):
        quant.quantize_program(
            wick.export.load("in.pt2"), "./z.safetensors", 4, calibration="z.safetensors"
        )
    assert "wick.calibration" in wick.load_metadata("z.safetensors")


def test_calibration_refuses_what_it_cannot_do(attending):
    program, x = wick.export.load("in.pt2"), wick.from_dlpack(typical(4))
    before = Path("in.pt2").read_bytes()
    with pytest.raises(RuntimeError, match="something other than a calibration"):
        quant.calibrate_program(program, "in.pt2", [x])
    assert "is not replaced" in command("run", "in.pt2", "--calibrate=in.pt2")[1]
    assert Path("in.pt2").read_bytes() == before
    with pytest.raises(FileNotFoundError):
        quant.calibrate_program(program, "absent/stats", [x])
    with pytest.raises(RuntimeError, match="has met any input"):
        quant.calibrate_program(program, "stats", [])
    with pytest.raises(RuntimeError, match="must have shape"):
        quant.calibrate_program(program, "stats", [x, x[:, 1:]])
    with pytest.raises(RuntimeError, match="not finite"):
        quant.calibrate_program(program, "stats", [x / 0])
    with pytest.raises(ZeroDivisionError):
        quant.calibrate_program(program, "stats", (x * (1 / i) for i in (1, 0)))
    with pytest.raises(FileNotFoundError, match="stats"):
        quant.quantize_program(program, "small.pt2", 4, calibration="stats")
    assert command("run", "in.pt2", "--append")[0] == 2

    Path("other.pt2").write_bytes(export(LanguageModel(), IDS))
    assert command("run", "other.pt2", "--calibrate=stats")[0] == 0
    assert "another program" in command("run", "in.pt2", "--calibrate=stats", "--append")[1]
    with pytest.raises((KeyError, RuntimeError), match="none of the program's layers"):
        quant.quantize_program(program, "small.pt2", 4, calibration="stats")
