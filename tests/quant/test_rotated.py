"""The rule 'rotated' and its formats, beside plain versions that are written from docs/quant.md."""

import pickle
import struct
import subprocess

import numpy as np
import pytest
import safetensors
import safetensors.torch
import torch
import wick
from wick import quant


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)


def rotated(weight, bits, group_size=32, **options):
    if "gram" in options:
        options["gram"] = wick.from_dlpack(options["gram"])
    return quant.quantize(wick.from_dlpack(weight), bits, group_size, rule="rotated", **options)


def restored(matrix):
    return torch.from_dlpack(matrix.dequantize())


def error(got, want):
    return ((got.double() - want.double()).norm() / want.double().norm()).item()


def correlated(rows, columns):
    """Inputs whose variance falls off along random directions, and one of which is an outlier."""
    generator = torch.Generator().manual_seed(1)
    directions = torch.linalg.qr(torch.randn(columns, columns, generator=generator))[0]
    x = torch.randn(rows, columns) / torch.arange(1, columns + 1) @ directions
    x[:, 5] *= 30
    return x


def command(*words):
    done = subprocess.run(["wick", *words], text=True, check=False, capture_output=True)
    return done.returncode, " ".join((done.stdout + done.stderr).split())


# The rule


@pytest.mark.parametrize(("bits", "limit"), [(2, 0.312), (3, 0.154), (4, 0.075), (8, 0.005)])
@pytest.mark.parametrize("has_heavy_tails", [False, True])
def test_the_error_is_that_of_gaussian_weights(bits, limit, has_heavy_tails):
    weight = torch.randn(1100, 256)
    if has_heavy_tails:
        weight = weight**3 + 1
    assert error(restored(rotated(weight, bits)), weight) < limit


@pytest.mark.parametrize("bits", range(2, 9))
@pytest.mark.parametrize("group_size", [16, 40, 128, 2**40])
def test_gaussian_weights_lose_about_as_little_as_by_the_search(bits, group_size):
    weight = torch.randn(100, 1001)
    searched = restored(quant.quantize(wick.from_dlpack(weight), bits, group_size))
    assert error(restored(rotated(weight, bits, group_size)), weight) < 1.08 * error(
        searched, weight
    )


@pytest.mark.parametrize("group_size", [8, 32, 40, 96, 2**40])
@pytest.mark.parametrize("transposed", [False, True])
def test_a_gram_matrix_keeps_the_outputs_for_other_inputs(group_size, transposed):
    weight, seen, unseen = torch.randn(70, 203), correlated(2000, 203), correlated(300, 203)
    given = weight.T if transposed else weight
    plain, fitted = (
        restored(rotated(given, 3, group_size, transposed=transposed, **options))
        for options in ({}, {"gram": seen.T @ seen})
    )
    want = unseen @ weight.T
    assert error(unseen @ fitted.T, want) < error(unseen @ plain.T, want) / 3
    assert error(fitted, weight) < 0.3


@pytest.mark.parametrize("kind", ["zeros", "one input", "dead inputs", "huge", "tiny"])
def test_any_true_gram_matrix_will_do(kind):
    weight, x = torch.randn(40, 128), torch.randn(1 if kind == "one input" else 300, 128)
    x *= {"zeros": 0, "huge": 1e17, "tiny": 1e-17}.get(kind, 1)
    if kind == "dead inputs":
        x[:, 10:] = 0
    assert error(restored(rotated(weight, 4, gram=x.T @ x)), weight) < 0.15


@pytest.mark.parametrize("size", [1e-36, 1e-29, 1e29, 1e37])
def test_weights_of_any_size_keep_their_accuracy(size):
    weight = torch.randn(40, 128) * size
    weight[3], weight[:, 7] = 0, 0
    matrix = rotated(weight, 4)
    assert error(restored(matrix), weight) < 0.085 and not restored(matrix)[3].any()
    assert matrix.rotated == (1e-30 < size < 1e30)


@pytest.mark.parametrize("size", [0, 1e-4])
def test_a_tiny_column_may_meet_a_huge_input(size):
    weight, x = torch.randn(256, 256), torch.randn(50, 256)
    weight[:, 5] *= size
    x[:, 5] *= 1e4 if size else 1e9
    got = quant.linear(wick.from_dlpack(x), rotated(weight, 4))
    assert error(torch.from_dlpack(got), x @ weight.T) < 0.09


@pytest.mark.parametrize("rows", [8, 100, 256, 768])
def test_a_small_sample_does_little_harm(rows):
    """These inputs have no correlations but those of chance."""
    weight, x = torch.randn(200, 256), torch.randn(rows, 256)
    fitted = restored(rotated(weight, 4, gram=x.T @ x, gram_rows=rows))
    assert error(fitted, weight) < 1.07 * error(restored(rotated(weight, 4)), weight)


def test_the_codes_do_not_depend_on_the_threads():
    weight, x, threads = torch.randn(1200, 192), correlated(500, 192), wick.get_num_threads()
    try:
        images = set()
        for count in 1, 2, 5:
            wick.set_num_threads(count)
            images.add(pickle.dumps(rotated(weight, 3, gram=x.T @ x)))
    finally:
        wick.set_num_threads(threads)
    assert len(images) == 1


def test_mistakes_are_named():
    weight, identity = torch.randn(8, 64), torch.eye(64)
    for gram, cause in [
        (identity[1:], r"must have shape \[64, 64\]"),
        (identity.int(), "floating-point"),
        (identity / 0, "Gram matrix at .* is"),
        (1 - 3 * identity, "not positive semi-definite"),
    ]:
        with pytest.raises(RuntimeError, match=cause):
            rotated(weight, 4, gram=gram)
    with pytest.raises(ValueError, match="only the rule 'rotated'"):
        quant.quantize(wick.from_dlpack(weight), 4, gram=wick.eye(64))
    with pytest.raises(RuntimeError, match="is rotated"):
        rotated(weight, 4).parts()


# Formats


def hadamard(columns):
    blocks = []
    while columns:
        size = min(64, 2 ** (columns.bit_length() - 1))
        blocks.append(
            torch.tensor(
                [[(-1.0) ** (i & j).bit_count() for j in range(size)] for i in range(size)]
            )
        )
        columns -= size
    return torch.block_diag(*blocks)


@pytest.mark.parametrize("bits", [3, 6])
def test_a_file_has_the_documented_parts(bits):
    matrix = rotated(torch.randn(16, 104), bits)
    wick.save({"w": matrix}, "a.safetensors")
    assert safetensors.safe_open("a.safetensors", "pt").metadata() == {
        "wick.quantized:w": f"version=2 rows=16 columns=104 bits={bits} group_size=32 zeros=0 "
        f"levels={int(bits <= 4)} factors=1 transposed=0 dtype=float32"
    }
    parts = safetensors.torch.load_file("a.safetensors")
    assert matrix.nbytes == sum(part.nbytes for part in parts.values())
    codes = torch.from_dlpack(quant.unpack(wick.from_dlpack(parts["w"]), bits)).view(16, 104).long()
    levels = parts["w:levels"][codes] if bits <= 4 else codes - 2 ** (bits - 1)
    values = levels * parts["w:scales"].float().repeat_interleave(32, 1)[:, :104]
    torch.testing.assert_close(values @ hadamard(104) * parts["w:factors"], restored(matrix))
    assert pickle.dumps(wick.load("a.safetensors")["w"]) == pickle.dumps(matrix)


@pytest.mark.parametrize(
    ("old", "new", "damage", "cause"),
    [
        ("levels=1", "levels=2", None, "makes no sense"),
        (
            "zeros=0",
            "zeros=1",
            lambda p: p.update({"w:zeros": p["w"][:16].clone()}),
            "without zeros",
        ),
        ("", "", lambda parts: parts.pop("w:levels"), "w:levels"),
        ("", "", lambda parts: parts.pop("w:factors"), "w:factors"),
        ("", "", lambda p: p.update({"w:levels": p["w:levels"][:4]}), "levels must have shape"),
        ("", "", lambda p: p.update({"w:factors": p["w:factors"].half()}), "must be float32"),
        ("", "", lambda parts: parts["w:factors"].fill_(torch.inf), "factor at .* is infinite"),
    ],
)
def test_a_damaged_matrix_is_refused(old, new, damage, cause):
    wick.save({"w": rotated(torch.randn(8, 64), 3)}, "a.safetensors")
    notes = safetensors.safe_open("a.safetensors", "pt").metadata()
    parts = safetensors.torch.load_file("a.safetensors")
    if damage:
        damage(parts)
    notes = {key: text.replace(old, new) for key, text in notes.items()}
    safetensors.torch.save_file(parts, "b.safetensors", notes)
    with pytest.raises(ValueError, match=f"cannot read 'w': .*{cause}"):
        wick.load("b.safetensors")


def test_the_names_of_the_later_parts_are_free_beside_a_plain_matrix():
    others = {"w:levels": wick.ones(2), "w:factors": wick.ones(3)}
    wick.save({"w": quant.quantize(wick.ones(8, 64), 4)} | others, "a.safetensors")
    assert wick.load("a.safetensors").keys() == {"w", *others}
    with pytest.raises(ValueError, match="that of a matrix's levels"):
        wick.save({"w": rotated(torch.ones(8, 64), 6), "w:levels": wick.ones(2)}, "a.safetensors")


def image_of(codes, scales, lanes, levels=None, factors=None):
    """Of 4-bit codes in groups of 32, with float32 scales."""
    flags = (levels is not None) + 2 * (factors is not None)
    dtype = struct.unpack_from(
        "<i", pickle.dumps(quant.quantize(wick.ones(1, 1), 4)).split(b"wickq")[1], 31
    )
    header = b"wickq\0\0" + struct.pack(
        "<B3q3i4B", 2 if flags else 1, *codes.shape, 32, 4, *dtype, lanes, 1, 0, 0, flags
    )
    quads = codes.reshape(-1, lanes, codes.shape[1] // 32, 4, 2, 4)
    planes = quads[..., 0, :] | quads[..., 1, :] << 4
    parts = [
        levels if levels is not None else np.zeros(16, "i1"),
        planes.transpose(0, 2, 3, 1, 4),
        scales.reshape(-1, lanes, scales.shape[1]).transpose(0, 2, 1),
        factors if factors is not None else np.zeros(0),
    ]
    return header + b"".join(part.tobytes() for part in parts)


@pytest.mark.parametrize("lanes", [1, 4, 8, 16])
@pytest.mark.parametrize(("has_levels", "has_factors"), [(0, 0), (1, 0), (0, 1), (1, 1)])
def test_an_image_of_either_version_is_read_from_any_machine(lanes, has_levels, has_factors):
    random = np.random.default_rng(0)
    codes, scales = random.integers(0, 16, (48, 96), "u1"), random.random((48, 3), "f4")
    levels = np.array([-128, 127, *random.integers(-128, 128, 14)], "i1") if has_levels else None
    factors = random.random(96, "f4") if has_factors else None
    want = torch.from_numpy(
        (levels[codes] if has_levels else codes - np.float32(8)) * scales.repeat(32, 1)
    )
    if has_factors:
        want = want @ hadamard(96) * torch.from_numpy(factors)
    matrix = quant._unpickle(image_of(codes, scales, lanes, levels, factors))
    assert error(restored(matrix), want) < 1e-6
    x = torch.randn(9, 96)
    got = quant.linear(wick.from_dlpack(x), matrix)
    assert error(torch.from_dlpack(got), x @ want.T) < 0.007
    assert quant.linear(wick.from_dlpack(x[8]), matrix).equal(got[8])


# The command


@pytest.fixture
def model():
    x = correlated(500, 64)
    weights = {name: torch.randn(80, 64) for name in ("a.weight", "b.weight")}
    weights |= {"embed.weight": torch.randn(96, 64)}
    weights |= {"lm_head.weight": torch.randn(96, 64), "c.weight": torch.randn(32, 96)}
    safetensors.torch.save_file(weights, "in.safetensors")
    shared = {"b.weight": "a.weight", "lm_head.weight": "a.weight"}
    safetensors.torch.save_file({"a.weight": x.T @ x}, "stats", shared)
    return weights, x


def quantize_file(*words):
    return command("quantize", "in.safetensors", "out.safetensors", "--bits=3", *words)


def test_the_command_uses_a_calibration_and_reports_the_outputs_error(model):
    weights, x = model
    status, report = quantize_file("--calibration=stats")
    made = wick.load("out.safetensors")
    bits = {name: matrix.bits for name, matrix in made.items()}
    assert status == 0 and bits == dict.fromkeys(weights, 3) | {
        "embed.weight": 8,
        "lm_head.weight": 5,
    }
    assert restored(made["b.weight"]).equal(restored(rotated(weights["b.weight"], 3, gram=x.T @ x)))
    assert restored(made["c.weight"]).equal(restored(rotated(weights["c.weight"], 3)))
    errors = [
        error(x @ restored(made[name]).T, x @ weights[name].T)
        for name in ("a.weight", "b.weight", "lm_head.weight")
    ]
    assert f"{errors[0]:.4f} b.weight" in report and " - embed.weight" in report
    assert report.endswith(f"own inputs diverge by {np.mean(errors):.4f} on average")

    quantize_file("--calibration=stats", "--table-bits=7")
    assert wick.load("out.safetensors")["lm_head.weight"].bits == 7


def test_the_command_refuses_a_calibration_that_does_not_fit(model):
    assert quantize_file("--calibration=stats", "--rule=search")[0] == 2
    assert "absent" in quantize_file("--calibration=absent")[1]
    assert "'in.safetensors' does not suit" in quantize_file("--calibration=in.safetensors")[1]
    wick.save(
        {"a.weight": wick.eye(64)}, "later.safetensors", metadata={"wick.calibration": "version=2"}
    )
    assert "from a later wick" in quantize_file("--calibration=later.safetensors")[1]
    wick.save({"other.weight": wick.eye(64)}, "out.safetensors")
    assert "is the calibration" in quantize_file("--calibration=out.safetensors")[1]
    done = command(
        "quantize", "in.safetensors", "b.safetensors", "--bits=3", "--calibration=out.safetensors"
    )
    assert done[0] == 1 and "none of the layers" in done[1]
