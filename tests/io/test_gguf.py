"""GGUF files, against the format's own Python package."""

import io
import json
import math
import struct

import gguf
import numpy as np
import pytest
import torch
import wick
from gguf_samples import (
    BLOCK_TYPES,
    MATRIX_TYPES,
    WIDENED_TYPES,
    gguf_by_hand,
    random_blocks,
    string,
    value,
)

FLOATS = np.arange(8, dtype=np.float32)
VECTOR = ("v", "F32", (8,), FLOATS)


@pytest.fixture
def metadata_of(tmp_path):
    def write_and_read(encoded):
        (tmp_path / "a.gguf").write_bytes(gguf_by_hand([], [("k", encoded)]))
        return wick.load_metadata(tmp_path / "a.gguf")["k"]

    return write_and_read


def write_with_package(path, tensors, **options):
    writer = gguf.GGUFWriter(path, "llama", **options)
    writer.add_token_list(["<s>", "é"])
    for name, array in tensors.items():
        writer.add_tensor(name, array)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def assert_same_bits(tensor, expected):
    assert tensor.dtype == wick.float32
    np.testing.assert_array_equal(tensor.numpy().view(np.int32), expected.view(np.int32))


# Tensors


@pytest.mark.parametrize("mmap", [False, True])
def test_plain_types(tmp_path, mmap):
    arrays = {
        dtype: np.arange(-12, 12).astype(dtype).reshape(2, 3, 4)
        for dtype in ("f4", "f2", "f8", "i1", "i2", "i4", "i8")
    }
    write_with_package(tmp_path / "a.gguf", arrays)
    loaded = wick.load(tmp_path / "a.gguf", mmap=mmap)
    assert list(loaded) == list(arrays)
    for name, array in arrays.items():
        np.testing.assert_array_equal(loaded[name].numpy(), array, strict=True)
    assert wick.load_metadata(tmp_path / "a.gguf") == {
        "general.architecture": "llama",
        "tokenizer.ggml.tokens": '["<s>", "é"]',
    }


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("alignment", [1, 8, 24, 4096])
def test_versions_and_alignments(load, version, alignment):
    halves = torch.arange(3).bfloat16().view(torch.int16).numpy()
    tensors = [("h", "BF16", (3,), halves), VECTOR, ("s", "F32", (), FLOATS[7:])]
    metadata = [("general.alignment", value("I", alignment))]
    loaded = load("a", gguf_by_hand(tensors, metadata, version=version, alignment=alignment))
    assert loaded["h"].dtype == wick.bfloat16
    assert [each.tolist() for each in loaded.values()] == [[0, 1, 2], FLOATS.tolist(), 7]


@pytest.mark.parametrize("kind", MATRIX_TYPES)
def test_matrices_that_fit_are_exact(load, kind):
    data, expected = random_blocks(kind, (19, 768))
    matrix = load("a", gguf_by_hand([VECTOR, ("w", kind, (19, 768), data)]))["w"]
    assert (matrix.bits, matrix.group_size) == MATRIX_TYPES[kind]
    np.testing.assert_array_equal(matrix.dequantize().numpy(), expected, strict=True)

    inputs = np.sign(np.random.default_rng(0).normal(size=(2, 768))).astype(np.float32)
    error = wick.quant.linear(wick.from_numpy(inputs), matrix).numpy() - inputs @ expected.T
    assert (np.abs(error) <= 1e-5 * np.abs(expected).sum(axis=1)).all()


@pytest.mark.parametrize("kind", WIDENED_TYPES)
def test_other_matrices_widen(load, kind):
    data, expected = random_blocks(kind, (19, 768))
    assert_same_bits(load("a", gguf_by_hand([("w", kind, (19, 768), data)]))["w"], expected)


@pytest.mark.parametrize("kind", BLOCK_TYPES)
@pytest.mark.parametrize("shape", [(256,), (3, 100, 1024), (0, 256), (2**40, 0)], ids=str)
def test_other_shapes_widen(kind, shape):
    data, expected = random_blocks(kind, shape)
    tensor = wick.load(io.BytesIO(gguf_by_hand([("w", kind, shape, data)])))["w"]
    assert tensor.shape == shape
    assert_same_bits(tensor.flatten(), expected.ravel())


def test_a_matrix_can_be_saved(load, tmp_path):
    data, expected = random_blocks("TQ2_0", (2, 256))
    wick.save(load("a", gguf_by_hand([("w", "TQ2_0", (2, 256), data)])), tmp_path / "b.safetensors")
    matrix = wick.load(tmp_path / "b.safetensors")["w"]
    np.testing.assert_array_equal(matrix.dequantize().numpy(), expected)


def test_a_matrix_needs_finite_scales(load):
    with pytest.raises(ValueError, match=r"cannot read 'w': the scale at \[0, 0\] is NaN"):
        load("a", gguf_by_hand([("w", "Q4_0", (1, 32), b"\xff" * 18)]))


@pytest.mark.parametrize(
    "kind",
    [
        each
        for each in gguf.GGMLQuantizationType
        if each.name not in BLOCK_TYPES and gguf.GGML_QUANT_SIZES[each][0] > 1
    ],
    ids=lambda kind: kind.name,
)
def test_other_types_are_refused_by_name(load, kind):
    length, size = gguf.GGML_QUANT_SIZES[kind]
    content = gguf_by_hand([("w", kind.name, (2, length), bytes(2 * size))])
    with pytest.raises(ValueError, match=rf"cannot read 'w' in .*\(dtype '{kind.name}'\)"):
        load("a", content)
    if kind.name != "Q8_1":  # whose size wick does not claim to know
        with pytest.raises(ValueError, match="truncated"):
            load("a", content[:-1])


# Metadata


@pytest.mark.parametrize("kind", "BbHhIiQq")
def test_integers(metadata_of, kind):
    limits = np.iinfo(kind)
    numbers = [limits.min, limits.min + 1, 0, limits.max]
    assert metadata_of(value(kind, limits.min)) == str(limits.min)
    assert metadata_of(value("a" + kind, numbers)) == json.dumps(numbers)


@pytest.mark.parametrize("kind", "fd")
def test_floats_read_back_the_same(metadata_of, kind):
    numbers = np.frombuffer(np.random.default_rng(0).bytes(40000), kind)
    read = json.loads(metadata_of(value("a" + kind, numbers.tolist())))
    np.testing.assert_array_equal(np.array(read, kind), numbers)
    plain = [0.1, 1e-05, 10000.0, -0.0, 1e30, math.inf, -math.inf, math.nan]
    assert metadata_of(value("a" + kind, plain)) == json.dumps(plain)


@pytest.mark.parametrize(
    ("kind", "content", "text"),
    [
        ("?", True, "true"),
        ("a?", [False, True], "[false, true]"),
        ("s", "", ""),
        ("s", '"é\\\n', '"é\\\n'),
        ("s", b"a\0b\xff\xc3", "a\ufffdb\ufffd\ufffd"),
        ("as", [b"\0", b"\xed\xa0", '"\\'], '["\\u0000", "\ufffd\ufffd", "\\"\\\\"]'),
        ("as", [], "[]"),
        ("aai", [[1, 2], [], [-3]], "[[1, 2], [], [-3]]"),
        ("aas", [["a"], ["b"]], '[["a"], ["b"]]'),
    ],
)
def test_other_values(metadata_of, kind, content, text):
    assert metadata_of(value(kind, content)) == text


def test_a_vocabulary(metadata_of):
    tokens = [chr(number % 0xD800) * (number % 5) for number in range(250_000)] + ["x" * 100_000]
    assert json.loads(metadata_of(value("as", tokens))) == tokens


# Split models


@pytest.fixture
def parts(tmp_path):
    write_with_package(
        tmp_path / "m.gguf", {name: FLOATS + ord(name) for name in "abcde"}, split_max_tensors=2
    )
    return [tmp_path / f"m-{number:05}-of-00003.gguf" for number in (1, 2, 3)]


@pytest.mark.parametrize("mmap", [False, True])
def test_the_first_part_gives_the_whole_model(parts, mmap):
    loaded = wick.load(parts[0], mmap=mmap)
    assert {name: each[0].item() for name, each in loaded.items()} == {n: ord(n) for n in "abcde"}
    assert wick.load_metadata(parts[0])["general.architecture"] == "llama"


def test_no_part_passes_for_the_whole(parts):
    with pytest.raises(ValueError, match=r"part 2 of 3 .* must end in '-00001-of-00003\.gguf'"):
        wick.load(parts[1])
    with pytest.raises(ValueError, match="part 1 of 3"):
        wick.load(io.BytesIO(parts[0].read_bytes()))
    with pytest.raises(ValueError, match="part 1 of 3"):
        wick.load(parts[0].rename(parts[0].with_name("m.gguf")))


def test_wrong_parts(parts):
    parts[1].replace(parts[2])
    with pytest.raises(FileNotFoundError, match="m-00002-of-00003"):
        wick.load(parts[0])
    parts[1].write_bytes(parts[2].read_bytes())
    with pytest.raises(ValueError, match="it is not part 3 of 3"):
        wick.load(parts[0])
    place = [("split.no", value("H", 2)), ("split.count", value("H", 3))]
    parts[2].write_bytes(gguf_by_hand([], place))
    with pytest.raises(ValueError, match="claims 5 tensors, and its parts have 4"):
        wick.load(parts[0])
    parts[2].write_bytes(gguf_by_hand([("a", *VECTOR[1:])], place))
    with pytest.raises(ValueError, match="two tensors named 'a'"):
        wick.load(parts[0])


# Damage


def with_item(encoded, key="k"):
    return gguf_by_hand([], [(key, encoded)])


def nested(depth):
    content = []
    for _ in range(depth - 1):
        content = [content]
    return value("a" * depth + "B", content)


REFUSALS = [
    (gguf_by_hand(version=1), "version 1 of GGUF"),
    (gguf_by_hand(version=4), "version 4 of GGUF"),
    (b"GGUF" + struct.pack(">IQQ", 3, 0, 0), "big-endian"),
    (b"tjgg" + bytes(20), "before GGUF"),
    (b"GGUF" + struct.pack("<IQQ", 3, 2**63, 0), "tensors, and the limit is 1000000"),
    (b"GGUF" + struct.pack("<IQQ", 3, 0, 10**6 + 1), "metadata, and the limit is 1000000"),
    (with_item(struct.pack("<I", 13)), "under 'k' has the unknown type 13"),
    (with_item(struct.pack("<IIQ", 9, 13, 0)), "under 'k' has the unknown type 13"),
    (with_item(struct.pack("<IIQ", 9, 10, 2**61)), f"under 'k' claims {2**61} items"),
    (with_item(struct.pack("<IQ", 8, 2**64 - 1)), f"needs {2**64 - 1} bytes"),
    (with_item(nested(65)), "nested over 64"),
    (with_item(value("B", 0), "k" * 65536), "the limit is 65535"),
    (with_item(value("B", 0), b"\xff"), "not UTF-8"),
    (with_item(value("I", 0), "general.alignment"), "alignment must be a whole number"),
    (with_item(value("f", 32), "general.alignment"), "alignment must be a whole number"),
    (with_item(value("Q", 2**63), "general.alignment"), "alignment must be a whole number"),
    (with_item(value("s", "many"), "split.count"), "split.count must be a whole number"),
    (gguf_by_hand([], [("k", value("B", 0))] * 2), "the key 'k' twice"),
    (gguf_by_hand([VECTOR] * 2), "two tensors named 'v'"),
    (gguf_by_hand([("a\0b", *VECTOR[1:])]), "NUL"),
    (gguf_by_hand([("w", "F32", (1,) * 17, bytes(4))]), "over 16 dimensions"),
    (gguf_by_hand([("w", "F32", (2**63,), b"")]), "too large"),
    (gguf_by_hand([("w", "Q8_0", (0, 2**32, 2**32), b"")]), "too large"),
    (gguf_by_hand([("w", "Q4_K", (8, 32), bytes(144))]), "a row of Q4_K is blocks of 256"),
    (gguf_by_hand([("w", "Q4_0", (), bytes(18))]), "a row of Q4_0 is blocks of 32"),
    (gguf_by_hand([("w", 99, (4,), bytes(4))]), "dtype 'type 99'"),
    (gguf_by_hand([VECTOR], offsets=[4]), "not a multiple of 32"),
    (gguf_by_hand([VECTOR], offsets=[2**64 - 32]), "too large"),
    (gguf_by_hand([VECTOR], offsets=[2**63 - 32]), "truncated"),
    (gguf_by_hand([VECTOR, ("w", *VECTOR[1:])], offsets=[0, 0]), "overlap"),
]


@pytest.mark.parametrize(("content", "cause"), REFUSALS, ids=[cause for _, cause in REFUSALS])
def test_refusals(load, content, cause):
    with pytest.raises(ValueError, match=cause):
        load("a", content)


def test_the_deepest_nesting(metadata_of):
    assert metadata_of(nested(64)) == "[" * 64 + "]" * 64


def test_the_header_is_limited(tmp_path):
    with (tmp_path / "a").open("wb") as file:
        file.write(b"GGUF" + struct.pack("<IQQ", 3, 0, 1) + string("k"))
        file.write(struct.pack("<IQ", 8, 10**8))
        file.truncate(2 * 10**8)
    with pytest.raises(ValueError, match="the limit is 100000000"):
        wick.load(tmp_path / "a")


def test_truncation_at_every_length():
    tensors = [VECTOR, ("w", "Q4_0", (2, 32), bytes(36))]
    content = gguf_by_hand(tensors, [("a", value("aas", [["b"]])), ("c", value("d", 1))])
    assert list(wick.load(io.BytesIO(content))) == ["v", "w"]
    for size in range(4, len(content)):
        with pytest.raises(ValueError, match="truncated"):
            wick.load(io.BytesIO(content[:size]))
