"""Low-bit weights, beside plain versions that are written from docs/quant.md."""

import json
import os
import pickle
import pty
import subprocess

import numpy as np
import pytest
import safetensors
import safetensors.torch
import torch
import wick
from wick import quant

RULES = ["search", "symmetric", "asymmetric", "rotated"]


def gaussian(*shape, seed=0):
    return wick.from_numpy(np.random.default_rng(seed).standard_normal(shape).astype("f4"))


def relative_error(got, want):
    return ((got.double() - want.double()).norm() / want.double().norm()).item()


# Packing. Each byte of a smallest block, from its top bit down, as a value's letter and bit.
SMALLEST = {
    1: "a0 b0 c0 d0 e0 f0 g0 h0",
    2: "a1 a0 b1 b0 c1 c0 d1 d0",
    3: "g1 g0 a2 a1 a0 b2 b1 b0  h1 h0 c2 c1 c0 d2 d1 d0  g2 h2 e2 e1 e0 f2 f1 f0",
    4: "b3 b2 b1 b0 a3 a2 a1 a0",
    5: "b2 b1 b0 a4 a3 a2 a1 a0  d2 d1 d0 c4 c3 c2 c1 c0  f2 f1 f0 e4 e3 e2 e1 e0"
    "  h2 h1 h0 g4 g3 g2 g1 g0  h4 h3 f4 f3 d4 d3 b4 b3",
    6: "d1 d0 a5 a4 a3 a2 a1 a0  d3 d2 b5 b4 b3 b2 b1 b0  d5 d4 c5 c4 c3 c2 c1 c0",
    7: " ".join(f"h{j} " + " ".join(v + b for b in "6543210") for j, v in enumerate("abcdefg")),
}
EXCEPTIONS = {
    (1, 8): "b0 d0 f0 h0 a0 c0 e0 g0",
    (4, 1): "a3 a2 a1 a0 b3 b2 b1 b0",
    (5, 8): SMALLEST[5].translate(str.maketrans("bcfg", "cbgf")),
}


def plain_pack(values, bits, block):
    slots = len(SMALLEST[bits].split()) // bits
    lanes = 16 if block >= 16 * slots else 8 if block == 8 * slots else 1
    runs = values.reshape(-1, slots, lanes)
    places = EXCEPTIONS.get((bits, lanes), SMALLEST[bits]).split()
    digits = np.stack([runs[:, ord(slot) - ord("a")] >> int(bit) & 1 for slot, bit in places], 1)
    return np.packbits(digits, axis=1).reshape(-1)


BLOCKS = [(b, n) for b in range(1, 8) for n in (2, 4, 8, 16, 32, 64, 128) if b * n % 8 == 0]


@pytest.mark.parametrize(("bits", "block"), BLOCKS)
@pytest.mark.parametrize("count", [0, 1, 3, 1001])
def test_packing_follows_the_layouts(bits, block, count):
    values = np.random.default_rng(bits).integers(0, 2**bits, count * block, "u1")
    want = plain_pack(values, bits, block) if count else values
    for given in (values, values.view("i1") - 2 ** (bits - 1)):
        packed = quant.pack(wick.from_numpy(given), bits, block)
        assert packed.numpy().dtype == given.dtype and packed.numpy().tobytes() == want.tobytes()
        assert np.array_equal(quant.unpack(packed, bits, block), given)


def test_packing_goes_along_the_last_dimension():
    values = wick.randint(8, (128, 3), dtype=wick.uint8, generator=wick.manual_seed(0)).T
    packed = quant.pack(values, 3)
    assert packed.shape == (3, 48) and packed[1].equal(quant.pack(values[1], 3))


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda z: quant.pack(z[:100], 3), RuntimeError, "no whole number of blocks of 128 values"),
        (lambda z: quant.unpack(z, 3), RuntimeError, "blocks of 48 bytes"),
        (
            lambda z: quant.pack(z + 8, 3),
            RuntimeError,
            "value 8 is out of the range of 3 bits, 0 to 7",
        ),
        (lambda z: quant.pack(z.char() - 5, 3), RuntimeError, "value -5 .* -4 to 3"),
        (lambda z: quant.pack(z, 8), ValueError, "from 1 to 7"),
        (lambda z: quant.pack(z, 3, 4), ValueError, "power of two from 8 to 128"),
        (lambda z: quant.pack(z.int(), 3), RuntimeError, "uint8 or int8"),
        (lambda z: quant.quantize(z.view(2, -1), 4), RuntimeError, "floating-point"),
        (lambda z: quant.quantize(z.float(), 4), RuntimeError, "needs a matrix"),
        (lambda z: quant.quantize(z.view(2, -1) / 0, 4), RuntimeError, r"at \[0, 0\] is NaN"),
        (
            lambda z: quant.quantize(wick.tensor([[1, -np.inf]]), 4),
            RuntimeError,
            r"1\] is infinite",
        ),
        (lambda z: quant.quantize(gaussian(2, 2), 1), ValueError, "from 2 to 8"),
        (lambda z: quant.quantize(gaussian(2, 2), 4, 0), ValueError, "group_size"),
        (lambda z: quant.quantize(gaussian(2, 2), 4, rule="best"), ValueError, "'best'"),
        (lambda z: quant.linear(z.float(), quant.quantize(gaussian(2, 2), 4)), RuntimeError, "128"),
        (lambda z: quant.linear(z.float(), z), TypeError, "Quantized"),
        (
            lambda z: quant.embedding(z.long() + 2, quant.quantize(gaussian(2, 9), 4)),
            IndexError,
            "2",
        ),
    ],
)
def test_mistakes_are_named(call, error, cause):
    with pytest.raises(error, match=cause):
        call(wick.zeros(128, dtype=wick.uint8))


# Quantising


@pytest.mark.parametrize(("bits", "limit"), [(3, 0.165), (4, 0.082)])
def test_the_error_on_gaussian_weights(bits, limit):
    weight = gaussian(512, 1024)
    q = quant.quantize(weight, bits)
    assert q.nbytes * 8 == (bits + 0.5) * weight.numel()
    assert relative_error(q.dequantize(), weight) <= limit


@pytest.mark.parametrize("bits", range(2, 9))
@pytest.mark.parametrize("group_size", [16, 32, 128, 4096])
def test_the_search_is_within_two_percent_of_trying_every_scale(bits, group_size):
    weight, half = gaussian(8192 // group_size, group_size), 2 ** (bits - 1)
    sizes = wick.arange(0x3B00, 0x4080, dtype=wick.int16).view(wick.bfloat16).float()  # 2^-9 to 4
    scales = wick.cat([sizes, -sizes])[:, None, None]
    errors = ((weight / scales).round().clamp(-half, half - 1) * scales - weight).norm(dim=2)
    least = (errors.amin(0).norm() / weight.norm()).item()
    found = relative_error(quant.quantize(weight, bits, group_size).dequantize(), weight)
    assert 0.9999 < found / least < 1.02, found / least


@pytest.mark.parametrize("bits", range(2, 9))
@pytest.mark.parametrize("rule", RULES[1:3])
def test_torchaos_rules(bits, rule):
    weight = gaussian(19, 128) + wick.linspace(-4, 4, 19)[:, None]
    weight[3] = 0
    groups = weight.numpy().reshape(-1, 32)
    first, last = np.float32(-(2 ** (bits - 1))), np.float32(2 ** (bits - 1) - 1)
    low, high = groups.min(1, keepdims=True).clip(max=0), groups.max(1, keepdims=True).clip(min=0)
    span = 2 * np.maximum(-low, high) if rule == "symmetric" else high - low
    scale = (span / (last - first)).clip(min=np.finfo("f4").tiny)
    zero = 0 if rule == "symmetric" else (first - np.rint(low / scale)).clip(first, last)
    want = scale * ((np.rint(groups * (1 / scale)) + zero).clip(first, last) - zero)
    assert np.array_equal(quant.quantize(weight, bits, rule=rule).dequantize().view(-1, 32), want)


@pytest.mark.parametrize("dtype", [wick.float16, wick.bfloat16, wick.float32, wick.float64])
def test_weights_of_any_size_keep_their_accuracy(dtype):
    limits = wick.finfo(wick.float32 if dtype is wick.float64 else dtype)
    rows = gaussian(4, 64).clamp(-3, 3).double() / 3
    sizes = wick.tensor([limits.tiny * 4096, 1, limits.max / 2, limits.max], dtype=wick.float64)
    weight = (rows * sizes[:, None]).to(dtype)
    q = quant.quantize(weight, 6)
    assert (q.dtype, q.shape, q.bits, q.group_size) == (dtype, (4, 64), 6, 32)
    assert all(relative_error(*pair) < 0.04 for pair in zip(q.dequantize(), weight))
    wick.testing.assert_close(q, weight, rtol=0.1, atol=limits.max / 20)
    wick.testing.assert_not_close(weight, q)


@pytest.mark.parametrize("dtype", [wick.float16, wick.bfloat16, wick.float32])
@pytest.mark.parametrize("rule", RULES[1:3])
def test_the_greatest_weights_do_not_become_infinite(dtype, rule):
    greatest = wick.finfo(dtype).max
    weight = wick.tensor([[-greatest, greatest] * 4], dtype=dtype)
    got = quant.quantize(weight, 8, rule=rule).dequantize()
    assert got.abs().max().item() == greatest and relative_error(got, weight) < 0.005


# Layers


@pytest.mark.parametrize("bits", range(2, 9))
@pytest.mark.parametrize(
    ("outputs", "inputs", "group_size", "rule"),
    [
        (1, 1, 32, 0),
        (17, 33, 32, 2),
        (40, 200, 16, 1),
        (33, 500, 96, 2),
        (300, 1024, 2**40, 0),
        (1, 1, 32, 3),
        (35, 127, 32, 3),
        (50, 300, 40, 3),
        (70, 640, 2**40, 3),
    ],
)
def test_layers_agree_with_the_dequantised_matrix(bits, outputs, inputs, group_size, rule):
    q = quant.quantize(gaussian(inputs, outputs).T, bits, group_size, rule=RULES[rule])
    matrix, bias = q.dequantize(), gaussian(outputs, seed=2)
    indices = wick.arange(6).view(2, 3) * 7 % outputs
    assert quant.embedding(indices, q).equal(matrix[indices])
    assert pickle.loads(pickle.dumps(q)).dequantize().equal(matrix)

    x = gaussian(2, 35, inputs, seed=1)
    got = quant.linear(x, q, bias)
    want = wick.from_numpy(x.double().numpy() @ matrix.double().numpy().T) + bias
    assert got.shape == want.shape and relative_error(got, want) < 0.007
    assert quant.linear(x[1, 34], q, bias).equal(got[1, 34])
    assert quant.linear(x.half(), q).dtype == wick.float16


@pytest.mark.parametrize("shape", [(0, 5), (5, 0), (0, 0)])
def test_matrices_with_no_elements(shape, tmp_path):
    wick.save(
        {"w": quant.quantize(wick.ones(shape), 3, rule="asymmetric")}, tmp_path / "a.safetensors"
    )
    q = wick.load(tmp_path / "a.safetensors")["w"]
    assert q.dequantize().shape == shape and q.nbytes == 0
    assert quant.linear(wick.ones(2, shape[1]), q, wick.ones(shape[0])).equal(
        wick.ones(2, shape[0])
    )


@pytest.mark.parametrize("first_size", [1, 1e-8, 1e-36])
def test_outliers_do_not_wipe_out_their_neighbours(first_size):
    x, weight = gaussian(3, 768), gaussian(64, 768, seed=1)
    x[:, 64:160] *= first_size
    x[:, [36, 430, 496]], weight[:, [36, 430, 496]] = 1000, 0
    q = quant.quantize(weight, 8)
    assert (
        relative_error(quant.linear(x, q), wick.from_numpy(x.numpy() @ q.dequantize().numpy().T))
        < 0.01
    )


def test_a_row_that_is_not_finite_spoils_only_itself():
    x, q = gaussian(4, 100), quant.quantize(gaussian(20, 100), 4)
    want = quant.linear(x, q)
    x[0, 99], x[1, 0], x[2] = np.nan, np.inf, 0
    got = quant.linear(x, q)
    assert got[:2].isnan().all() and not got[2].any() and got[3].equal(want[3])


# Files


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tensors = {
        "wte.weight": gaussian(50, 64).half(),
        "fc.weight": gaussian(64, 100),
        "fc.bias": gaussian(100),
        "c_proj.weight": gaussian(64, 64),
        "c_proj.bias": gaussian(64),
        "mask": wick.ones(64, 64, dtype=wick.bool),
    }
    wick.save(tensors, "in.safetensors", metadata={"format": "pt"})
    return tensors


def run(*words, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run(["wick", *words], text=True, check=False, **options)


def quantize_file(*words, **options):
    return run("quantize", "in.safetensors", "out.safetensors", *words, **options)


def test_the_command_writes_the_documented_format(model):
    done = quantize_file("--bits", "3", "--rule=asymmetric")
    assert (done.returncode, done.stderr) == (0, "")
    want = quant.quantize(model["fc.weight"].T, 3, rule="asymmetric")
    error = relative_error(want.dequantize(), model["fc.weight"].T)
    line = [
        "fc.weight",
        "[100,",
        "64]",
        "3",
        "25600",
        str(want.nbytes),
        f"{error:.4f}",
        "transposed",
    ]
    assert line in [text.split() for text in done.stdout.splitlines()]

    with safetensors.safe_open("out.safetensors", "np") as file:
        notes = file.metadata()
        codes, scales, zeros = (
            file.get_tensor(f"fc.weight{end}") for end in ("", ":scales", ":zeros")
        )
    assert notes["format"] == "pt"
    assert (
        notes["wick.quantized:fc.weight"]
        == "version=1 rows=100 columns=64 bits=3 group_size=32 zeros=1 transposed=1 dtype=float32"
    )
    plain = want.parts()[0].numpy()
    assert np.array_equal(codes, plain_pack(plain, 3, 128))
    values = scales.repeat(32, 1) * (plain.astype("f4") - zeros.repeat(32, 1))
    assert np.array_equal(values, want.dequantize())

    loaded = wick.load("out.safetensors")
    assert loaded.keys() == model.keys() and loaded["wte.weight"].bits == 8
    wick.testing.assert_close(loaded["c_proj.weight"], model["c_proj.weight"].T, rtol=0, atol=0.6)
    wick.testing.assert_close([loaded["fc.weight"], loaded["mask"]], [want, model["mask"]])


def test_the_commands_options(model):
    done = quantize_file(
        "--bits=8", "--table-bits=7", "--no-transpose=*", "--keep=c_*", "--group-size=64"
    )
    assert "quantised 2 of 6 tensors" in done.stdout
    assert (
        repr(wick.load("out.safetensors")["wte.weight"])
        == "Quantized(shape=(50, 64), bits=7, group_size=64, dtype=wick.float16, rotated=True)"
    )
    assert (
        run("compare", "out.safetensors", "in.safetensors", "--rtol=0", "--atol=0.1").stdout
        == "6 of 6 tensors are close\n"
    )
    assert (
        "quantised already"
        in run("quantize", "out.safetensors", "b.safetensors", "--bits=3").stderr
    )
    assert "matches no tensor" in quantize_file("--bits=3", "--keep=sqare*").stderr
    for words in ([], ["--bits=9"], ["--bits=3", "--rule=x"], ["--bits=3", "third"]):
        assert quantize_file(*words).returncode == 2

    wick.save(model | {"wte.weight": model["wte.weight"].float()}, "in.safetensors")
    assert quantize_file("--bits=8").returncode == 0
    wick.testing.assert_close(wick.load("out.safetensors")["wte.weight"], model["wte.weight"])

    model["fc.weight"][1, 2] = np.nan
    wick.save(model, "in.safetensors")
    done = quantize_file("--bits=3")
    assert done.returncode == 1 and "'fc.weight'" in done.stderr and "NaN" in done.stderr
    assert wick.load("out.safetensors")["fc.weight"].bits == 8


def test_the_command_spares_its_input(model):
    os.symlink("in.safetensors", "out.safetensors")
    done = quantize_file("--bits=3")
    assert done.returncode == 2 and "is the input" in done.stderr
    assert wick.load("in.safetensors")["fc.weight"].equal(model["fc.weight"])


def test_the_command_spares_its_inputs_shards(model):
    os.mkdir("folder")
    os.rename("in.safetensors", "folder/1.safetensors")
    with open("folder/index.json", "w") as index:
        json.dump({"weight_map": dict.fromkeys(model, "1.safetensors")}, index)
    done = run("quantize", "folder/index.json", "./folder/1.safetensors", "--bits=3")
    assert done.returncode == 2 and "is a shard of the input" in done.stderr
    assert wick.load("folder/index.json")["fc.weight"].equal(model["fc.weight"])
    assert run("quantize", "folder/index.json", "1.safetensors", "--bits=3").returncode == 0


def save_layers(layers):
    """Each is a matrix's shape and its bias's length, or 0 for none."""
    tensors = {}
    for seed, (name, (rows, columns, length)) in enumerate(layers.items()):
        tensors[f"{name}.weight"] = gaussian(rows, columns, seed=seed)
        if length:
            tensors[f"{name}.bias"] = gaussian(length)
    wick.save(tensors, "in.safetensors")


def transposed_layers(*words):
    assert quantize_file("--bits=8", *words).stderr == ""
    assert (
        run("compare", "out.safetensors", "in.safetensors", "--rtol=0", "--atol=.04").returncode
        == 0
    )
    loaded = wick.load("out.safetensors")
    return {name[:-7] for name, value in loaded.items() if getattr(value, "transposed", False)}


SQUARE, CONV1D, LINEAR = (32, 32, 32), (32, 64, 64), (64, 32, 64)
GPT2 = {"gpt.0.attn.c_attn": CONV1D, "gpt.0.attn.c_proj": SQUARE}


@pytest.mark.parametrize(
    "others",
    [
        {"vit.0.attn.query": SQUARE, "vit.0.mlp.dense": LINEAR, "vit.pooler": SQUARE},
        {"big.0.attn.c_attn": LINEAR, "big.0.attn.c_proj": SQUARE},
        {"score": (32, 32, 0), "gpt.0.attn.c_proj.lora": (32, 64, 0)},
    ],
    ids=["encoder", "same_names", "no_bias"],
)
def test_each_matrix_has_a_layout_of_its_own(model, others):
    save_layers(GPT2 | others)
    assert transposed_layers() == set(GPT2)
    save_layers(others)
    assert transposed_layers() == set()


@pytest.mark.parametrize(
    ("others", "name"),
    [(GPT2, "summary"), (GPT2, "gpt.0.adapter"), (GPT2 | {"a": LINEAR}, "c_proj"), ({}, "c_proj")],
)
def test_a_layout_is_not_guessed(model, others, name):
    save_layers(others | {name: SQUARE})
    done = quantize_file("--bits=8")
    assert done.returncode == 1 and not os.path.exists("out.safetensors")
    assert f"'{name}.weight'" in done.stderr and "--no-transpose PATTERN" in done.stderr
    known = GPT2.keys() & others.keys()
    assert transposed_layers(f"--transpose={name}.*") == known | {name}
    assert transposed_layers(f"--transpose={name}.*", f"--no-transpose={name}.weight") == known
    assert transposed_layers(f"--keep={name}.*") == known


@pytest.mark.parametrize("inputs_first", [False, True])
@pytest.mark.parametrize("present", [slice(None), slice(2), slice(2, None), slice(3, None)])
def test_gpt2s_names_need_no_biases(model, inputs_first, present):
    """nanoGPT has the same names for nn.Linear."""
    sizes = {"attn.c_attn": (32, 96), "attn.c_proj": (32, 32)}
    sizes |= {"mlp.c_fc": (32, 128), "mlp.c_proj": (128, 32)}
    order = 1 if inputs_first else -1
    layers = {f"h.0.{name}": (*sizes[name][::order], 0) for name in list(sizes)[present]}
    save_layers(layers)
    assert transposed_layers() == (set(layers) if inputs_first else set())


def test_a_name_of_gpt2s_alone_is_not_enough(model):
    save_layers({"attn.c_proj": (32, 32, 0)})
    assert "cannot tell which way round" in quantize_file("--bits=8").stderr


def test_a_kernel_has_its_inputs_first(model):
    shapes = {"dense/kernel:0": (32, 64), "mlp.Dense_0.kernel": (32, 32), "embedding": (64, 32)}
    wick.save({name: gaussian(*shape) for name, shape in shapes.items()}, "in.safetensors")
    assert quantize_file("--bits=4").returncode == 0
    assert [q.transposed for q in wick.load("out.safetensors").values()] == [True, True, False]


def reasons(report):
    """Each name that the report lists under a heading, and that heading."""
    blocks = [block.splitlines() for block in report.split("\n\n")[1:]]
    return {name.strip(): lines[0] for lines in blocks for name in lines[1:]}


def bits_written():
    loaded = wick.load("out.safetensors")
    return {name: getattr(value, "bits", None) or value.dtype for name, value in loaded.items()}


NAMED, UNCHANGED = "tables (named as an embedding", wick.float32
ROLES = {
    "shared.weight": ((100, 32), 6, NAMED),
    "block.0.attention.relative_attention_bias.weight": ((32, 32), 6, NAMED),
    "embeddings.0.weight": ((40, 32), 6, NAMED),
    "params/Embed_0/embedding": ((40, 32), 6, NAMED),
    "pos_emb.weight": ((40, 32), 6, NAMED),
    "output.weight": ((100, 32), 6, "tables (shaped as the token embedding"),
    "w.weight": ((4096, 32), 6, "tables (enough rows for a vocabulary"),
    "block.0.rotary.cos_cached": ((64, 32), 6, "tables (not named as a layer's weight"),
    "block.0.up.weight_scale_inv": ((32, 32), UNCHANGED, "alone (named as the scales"),
    "head.weight": ((10, 32), UNCHANGED, "alone (a side is under 32"),
    "conv.weight": ((32, 32, 3), UNCHANGED, "alone (over two dimensions"),
    "norm.weight": ((32,), UNCHANGED, None),
    "block.0.up.weight": ((4096, 32), 3, None),
    "block.0.attn.in_proj_weight": ((100, 32), 3, None),
    "block.0.shared_expert.up.weight": ((64, 32), 3, None),
    "embedding_model.0.dense.weight": ((32, 32), 3, None),
    "member.weight": ((32, 32), 3, None),
}


def test_each_tensor_gets_the_bits_of_its_role_and_the_report_says_why(model):
    wick.save({name: gaussian(*shape) for name, (shape, _, _) in ROLES.items()}, "in.safetensors")
    report = quantize_file("--bits=3", "--table-bits=6").stdout
    assert bits_written() == {name: bits for name, (_, bits, _) in ROLES.items()}
    found = reasons(report)
    assert found.keys() == {name for name, (_, _, reason) in ROLES.items() if reason}
    assert all(ROLES[name][2] in heading for name, heading in found.items())
    assert "left alone (under two dimensions): 1 tensor, 128 bytes" in report


def test_matrices_with_plain_names_are_layers(model):
    wick.save({"w1": gaussian(4096, 32), "w2": gaussian(32, 32)}, "in.safetensors")
    assert "taken for tables: none" in quantize_file("--bits=3").stdout
    assert bits_written() == {"w1": 3, "w2": 3}


def test_bits_by_pattern(model):
    def bits(*words):
        assert quantize_file("--bits=3", *words).stderr == ""
        found = bits_written()
        return [found[f"{name}.weight"] for name in ("wte", "fc", "c_proj")]

    assert bits("--tensor-bits", "fc.*=5") == [8, 5, 3]
    assert bits("--tensor-bits=*=2", "--tensor-bits=c_*=16") == [2, 2, wick.float16]
    assert bits("--keep=*", "--tensor-bits=fc*=4") == [wick.float16, 4, wick.float32]
    assert bits("--tensor-bits=*=4", "--keep=fc*") == [4, wick.float32, 4]
    assert "--keep" in reasons(quantize_file("--bits=3", "--keep=fc*").stdout)["fc.weight"]
    for value, status, cause in [
        ("fc*", 2, "PATTERN=N"),
        ("fc*=9", 2, "PATTERN=N"),
        ("cf*=4", 1, "matches no tensor"),
        ("*.bias=4", 1, "matches no floating-point matrix"),
    ]:
        done = quantize_file("--bits=3", "--tensor-bits", value)
        assert done.returncode == status and cause in done.stderr


def test_a_table_of_16_bits_lies_as_it_did(model):
    save_layers({"lm_head": CONV1D})
    assert quantize_file("--bits=8").returncode == 0
    assert wick.load("out.safetensors")["lm_head.weight"].shape == (32, 64)


@pytest.mark.parametrize("transposed", [False, True])
def test_a_transposition_is_remembered(model, transposed):
    source = model["fc.weight"]
    q = quant.quantize(source, 4, transposed=transposed)
    want = quant.quantize(source.T if transposed else source, 4).dequantize()
    wick.save({"w": q}, "q.safetensors", metadata={"format": "pt"})
    notes = wick.load_metadata("q.safetensors")
    assert notes == {"format": "pt"}
    wick.save(wick.load("q.safetensors"), "again.safetensors", metadata=notes)
    for copy in (
        wick.load("again.safetensors")["w"],
        pickle.loads(pickle.dumps(q)),
        quant.from_parts(*q.parts(), 4, transposed=q.transposed),
    ):
        assert copy.transposed is transposed and copy.dequantize().equal(want)
    assert run("eval", "w", "w=again.safetensors", "-o", "w.npy").returncode == 0
    assert wick.load("w.npy").equal(want.T if transposed else want)

    source[1, 2] = np.nan
    with pytest.raises(RuntimeError, match=r"at \[1, 2\] is NaN"):
        quant.quantize(source, 4, transposed=transposed)


@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (-3.4e38, "infinite")])
def test_a_table_of_16_bits_must_be_finite(model, value, cause):
    wick.save({"embed": wick.full((32, 32), value)}, "in.safetensors")
    done = quantize_file("--bits=8")
    assert done.returncode == 1 and f"'embed': a weight is {cause}" in done.stderr


def test_a_matrix_with_no_name_is_called_weight(model):
    wick.save(model["fc.weight"], "in.npy")
    assert run("quantize", "in.npy", "out.safetensors", "--bits=3", "--keep=weight").returncode == 0
    assert wick.load("out.safetensors")["weight"].equal(model["fc.weight"])


def test_the_metadata_of_matrices_is_reserved(model):
    with pytest.raises(ValueError, match="reserved"):
        wick.save(model, "out.safetensors", metadata={"wick.quantized:mask": "version=1"})


def test_scales_whose_codes_are_gone_are_not_hidden(tmp_path):
    path = tmp_path / "a.safetensors"
    safetensors.torch.save_file({"w:scales": torch.ones(1, 1)}, path, {"wick.quantized:w": ""})
    assert list(wick.load(path)) == ["w:scales"]


def test_a_terminal_shows_progress(model):
    screen, terminal = pty.openpty()
    assert quantize_file("--bits=4", stderr=terminal).returncode == 0
    os.close(terminal)
    assert b"[########################] 100% out.safetensors" in os.read(screen, 4096)
    os.close(screen)


@pytest.mark.parametrize("bits", [3, 5])
def test_the_file_is_the_same_on_every_instruction_set(model, bits):
    contents = set()
    for isa in ("avx512", "avx2", "neon", "portable"):
        assert quantize_file(f"--bits={bits}", env=os.environ | {"WICK_ISA": isa}).returncode == 0
        with open("out.safetensors", "rb") as file:
            contents.add(file.read())
    assert len(contents) == 1


@pytest.mark.parametrize(
    ("old", "new", "damage", "cause"),
    [
        ("version=1", "version=3", None, "version 3 of the format"),
        ("version=1", "version=2", None, "makes no sense"),
        ("rows=8", "rows=9", None, "its codes must be"),
        ("rows=8", "rows=99999999999999999999", None, "makes no sense"),
        ("rows=8", "rows=4611686018427387904", None, "makes no sense"),
        ("transposed=0", "transposed=2", None, "makes no sense"),
        ("bits=3", "bits=0", None, "bits must be"),
        ("group_size=32", "group_size=16", None, "scales must have shape"),
        ("float32", "int8", None, "floating-point"),
        ("", "", lambda parts: parts.pop("w:scales"), "w:scales"),
        ("", "", lambda parts: parts.pop("w:zeros"), "w:zeros"),
        ("", "", lambda parts: parts["w:scales"].fill_(torch.nan), "is NaN"),
        ("", "", lambda parts: parts["w:zeros"].fill_(8), "zero 8 is out of"),
    ],
)
def test_a_damaged_matrix_is_refused(tmp_path, old, new, damage, cause):
    path = tmp_path / "a.safetensors"
    wick.save({"w": quant.quantize(gaussian(8, 64), 3, rule="asymmetric")}, path)
    with safetensors.safe_open(path, "pt") as file:
        notes = {key: text.replace(old, new) for key, text in file.metadata().items()}
    parts = safetensors.torch.load(path.read_bytes())
    if damage:
        damage(parts)
    safetensors.torch.save_file(parts, path, notes)
    with pytest.raises(ValueError, match=f"cannot read 'w': .*{cause}"):
        wick.load(path)


def test_a_product_refuses_to_drop_a_gradient():
    weight, x = wick.quant.quantize(wick.ones(16, 64), 4), wick.ones(64, requires_grad=True)
    with pytest.raises(NotImplementedError, match="no derivative"):
        wick.quant.linear(x, weight)
    with wick.no_grad():
        assert wick.quant.linear(x, weight).shape == (16,)
