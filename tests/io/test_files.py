"""load() and save() on the files people really have, and the mistakes they make."""

import ast
import errno
import io
import json
import os
import pickle
import stat
import struct
import threading

import numpy as np
import pytest
import safetensors
import safetensors.numpy
import wick
from file_samples import (
    DTYPES,
    FORMATS,
    GRID,
    NAMES,
    PAIR,
    REAL,
    SHAPES,
    check,
    encoded,
    entry,
    npy,
    npy_by_hand,
    read_back,
    safetensors_by_hand,
    sample,
)

# Reading .npy


@pytest.mark.parametrize("version", [1, 2, 3])
def test_npy_version(load, version):
    check(load("a.npy", npy(GRID, (version, 0))), GRID)


@pytest.mark.parametrize("dtype", DTYPES)
def test_npy_dtype(load, dtype):
    check(load("a.npy", npy(sample(dtype))), sample(dtype))


def test_npy_type_in_every_spelling_that_numpy_reads(load):
    codes = [*np.typecodes["All"], "f4", "i08", "b1", "c016"]
    spellings = [order + code for order in ("", "<", ">", "=", "|") for code in codes]
    spellings += [name for name in np.sctypeDict if isinstance(name, str)] + ["int", "float"]
    for descr in spellings:
        content = npy_by_hand(f"{{'descr': '{descr}', 'fortran_order': False, 'shape': (6,)}}", b"")
        if descr != "a" and np.dtype(descr).name in DTYPES and descr[-1] not in "gG":
            check(load("a.npy", content + sample(descr, 6).tobytes()), sample(descr, (6,)))


@pytest.mark.parametrize("descr", ["", "<", "f3", "f40", "float3", "loat", "i l", "g", "f16", "c"])
def test_npy_type_that_only_resembles_one(load, refuses, descr):
    header = f"{{'descr': '{descr}', 'fortran_order': False, 'shape': (1,)}}"
    refuses("does not read", load, "a.npy", npy_by_hand(header, bytes(32)))


@pytest.mark.parametrize("code", ["i2", "u4", "i8", "f2", "f4", "f8", "c8", "c16"])
def test_npy_big_endian(load, code):
    check(load("a.npy", npy(sample(">" + code))), sample(code))


@pytest.mark.parametrize("code", ["<f4", ">i2"])
def test_npy_fortran_order(load, code):
    check(load("a.npy", npy(np.asfortranarray(sample(code)))), sample(code))


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_npy_shape(load, shape):
    check(load("a.npy", npy(sample("f8", shape))), sample("f8", shape))


# name: (header text, alignment of the data; 0 for no padding and no newline)
HEADERS = {
    "old_numpy_and_cnpy": ("{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }", 16),
    "cnpy_bool": ("{'descr': '<b1', 'fortran_order': False, 'shape': (6,), }", 16),
    "cnpy_char": ("{'descr': '<i1', 'fortran_order': False, 'shape': (6,), }", 16),
    "matlab_column": ("{'descr': '<u1', 'fortran_order': True, 'shape': (6, 1), }", 16),
    "matlab_matrix": ("{'descr': '<f8', 'fortran_order': True, 'shape': (2, 3), }", 16),
    "julia_scalar": ("{'descr': '<i8', 'fortran_order': True, 'shape': (), }", 16),
    # This text ends on a multiple of 16, where NPZ.jl adds no newline at all.
    "julia_no_newline": (
        "{'descr': '<f4', 'fortran_order': True, 'shape': (10, 10, 10, 2, 2), }",
        0,
    ),
    "ndarray_npy": ("{'descr': '<f8', 'fortran_order': False, 'shape': (2, 3)}", 64),
    "python2_long": ("{'descr': '<f8', 'fortran_order': False, 'shape': (2L, 3L), }", 16),
    "python2_long_1d": ("{'descr': '<i4', 'fortran_order': False, 'shape': (3L,), }", 16),
    "python2_unicode": ("{'descr': u'<f4', 'fortran_order': False, 'shape': (3,), }", 16),
    "keys_reordered": ("{'shape': (2, 3), 'fortran_order': False, 'descr': '<i2'}", 16),
    "no_spaces": ("{'descr':'<f4','fortran_order':False,'shape':(2,3,)}", 16),
    "double_quotes": ('{"descr": "<f4", "fortran_order": False, "shape": (2, 3)}', 16),
    "native_order": ("{'descr': '=f4', 'fortran_order': False, 'shape': (2, 3), }", 16),
    "unaligned_data": ("{'descr': '<f8', 'fortran_order': False, 'shape': (2, 3), }\n", 0),
    "page_aligned": ("{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }", 4096),
}


@pytest.mark.parametrize("writer", HEADERS)
def test_npy_header_spelling(load, writer):
    text, align = HEADERS[writer]
    fields = ast.literal_eval(text.replace("L", ""))
    array = sample(fields["descr"], fields["shape"])
    data = array.tobytes("F" if fields["fortran_order"] else "C")
    check(load("a.npy", npy_by_hand(text, data, align)), array)


# Paths


@pytest.mark.parametrize("extension", FORMATS)
@pytest.mark.parametrize(
    "name",
    ["A.{upper}", "download", "a.{lower}.1", "données 数据.{lower}"],
    ids=["upper_case", "no_extension", "other_extension", "non_ascii"],
)
def test_file_name(load, name, extension):
    content, expected = encoded(extension, GRID)
    check(load(name.format(upper=extension.upper(), lower=extension), content), expected)


@pytest.mark.parametrize("extension", FORMATS)
def test_changing_a_loaded_tensor_leaves_the_file_alone(tmp_path, extension):
    content, _ = encoded(extension, GRID)
    (tmp_path / f"a.{extension}").write_bytes(content)
    loaded = wick.load(tmp_path / f"a.{extension}")
    check((loaded if extension == "npy" else loaded["weight"]).add_(1), GRID + 1)
    assert (tmp_path / f"a.{extension}").read_bytes() == content


# Reading .safetensors


@pytest.mark.parametrize(
    "metadata",
    [None, {"format": "pt", "config": '{"shape": ["}\\""]}'}, {"notes": "x" * 2_000_000}],
    ids=["none", "nested", "long"],
)
def test_safetensors_metadata(load, metadata):
    arrays = {dtype: sample(dtype) for dtype in REAL}
    check(load("a.safetensors", safetensors.numpy.save(arrays, metadata)), arrays)


def test_safetensors_empty_and_scalar_tensors(load):
    arrays = {str(shape): sample("f4", shape) for shape in SHAPES}
    check(load("a.safetensors", safetensors.numpy.save(arrays)), arrays)


@pytest.mark.parametrize("count", [0, 3000])
def test_safetensors_tensor_count(load, count):
    arrays = {f"layer.{i}": np.array([i]) for i in range(count)}
    loaded = load("a.safetensors", safetensors.numpy.save(arrays))
    assert {k: v.item() for k, v in loaded.items()} == {k: v[0] for k, v in arrays.items()}


@pytest.mark.parametrize("misalign", [0, 1, 2, 4])
def test_safetensors_unaligned_data(load, misalign):
    flags, wide = np.arange(3, dtype="u1"), np.arange(64, dtype="<f8")
    header = {"wide": entry("F64", (64,), 3, 515), "flags": entry("U8", (3,), 0, 3)}
    content = safetensors_by_hand(header, flags.tobytes() + wide.tobytes(), misalign)
    loaded = load("a.safetensors", content)
    check(loaded, {"flags": flags, "wide": wide})
    check(loaded["wide"] * 2, wide * 2)
    assert loaded["wide"].data_ptr() % 8 == 0, "a misaligned double is undefined behaviour in C"


def test_safetensors_bfloat16(load):
    header = {"half": entry("BF16", (4,), 0, 8), "weight": entry("F32", (2, 3), 8, 32)}
    data = struct.pack("<4H", 0x3F80, 0xC020, 0x7F80, 0x0080) + GRID.tobytes()
    loaded = load("a.safetensors", safetensors_by_hand(header, data))
    check(loaded["weight"], GRID)
    assert loaded["half"].dtype == wick.bfloat16
    assert loaded["half"].tolist() == [1, -2.5, float("inf"), 2.0**-126]


def test_safetensors_float8_beside_ordinary_tensors(load):
    header = {"scale": entry("F32", (2, 3), 0, 24), "packed": entry("F8_E4M3", (5,), 24, 29)}
    data = GRID.tobytes() + bytes([0x38, 0xC4, 0x7E, 0x01, 0x7F])
    loaded = load("a.safetensors", safetensors_by_hand(header, data))
    check(loaded["scale"], GRID)
    check(loaded["packed"].float(), np.array([1, -3, 448, 2.0**-9, np.nan], "f4"))


@pytest.mark.parametrize(
    "options",
    [
        {"indent": 2},
        {"sort_keys": True},
        {"ensure_ascii": False},
        {"separators": (" ,\r\n", "\t: ")},
    ],
    ids=str,
)
def test_safetensors_json_spelling(load, options):
    header = {name: entry("F32", (2, 3), 24 * i, 24 * i + 24) for i, name in enumerate(NAMES)}
    content = safetensors_by_hand(header, GRID.tobytes() * len(NAMES), **options)
    check(load("a.safetensors", content), dict.fromkeys(NAMES, GRID))


def test_safetensors_e5m2_is_the_upper_half_of_float16(load):
    codes = np.arange(256, dtype="u1")
    content = safetensors_by_hand({"x": entry("F8_E5M2", (256,), 0, 256)}, codes.tobytes())
    check(load("a.safetensors", content)["x"].half(), (codes.astype("u2") << 8).view("f2"))


# Mapping


@pytest.mark.parametrize("dtype", ["<f4", ">f4"])
def test_mapped_tensor_is_read_only(tmp_path, dtype):
    np.save(tmp_path / "a.npy", GRID.astype(dtype))
    with pytest.raises(RuntimeError, match="read-only"):
        wick.load(tmp_path / "a.npy", mmap=True).add_(1)


def test_mapped_tensors_outlive_their_file_and_hold_no_descriptor(tmp_path):
    np.save(tmp_path / "a.npy", GRID)
    descriptors = len(os.listdir("/dev/fd"))
    loaded = [wick.load(tmp_path / "a.npy", mmap=True) for _ in range(20)]
    assert len(os.listdir("/dev/fd")) == descriptors
    (tmp_path / "a.npy").unlink()
    check(loaded[-1], GRID)


def test_copied_tensor_survives_truncation(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(50_000.0))
    loaded = wick.load(tmp_path / "a.npy")
    os.truncate(tmp_path / "a.npy", 0)
    check(loaded, np.arange(50_000.0))


# Mistakes: the message must name the cause

CUT_SHORT = (
    r"truncat|incomplete|cut short|too short|not fully|ends? (early|before|after)"
    r"|end of (the )?file|\bEOF\b"
)


@pytest.mark.parametrize("extension", FORMATS)
@pytest.mark.parametrize("keep", [30, 2000, -1], ids=["in_header", "in_data", "last_byte"])
def test_truncated_download(load, refuses, extension, keep):
    content, _ = encoded(extension, np.arange(1000.0))
    refuses(CUT_SHORT, load, f"a.{extension}", content[:keep])


@pytest.mark.parametrize("extension", FORMATS)
def test_git_lfs_pointer(load, refuses, extension):
    pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 548\n" % (
        b"ab" * 32
    )
    refuses(r"\bLFS\b", load, f"a.{extension}", pointer)


@pytest.mark.parametrize("extension", FORMATS)
@pytest.mark.parametrize(
    "start", [b"<!DOCTYPE html>\n<html>", b"\n\n<html lang='en'>"], ids=["doctype", "bare"]
)
def test_html_error_page(load, refuses, extension, start):
    page = start + b"<head><title>404 Not Found</title></head></html>"
    refuses(r"HTML|web ?page", load, f"a.{extension}", page)


@pytest.mark.parametrize("extension", FORMATS)
def test_empty_file(load, refuses, extension):
    refuses(r"empty|\b(0|zero) bytes|no data", load, f"a.{extension}", b"")


@pytest.mark.parametrize("extension", FORMATS)
def test_missing_file(tmp_path, extension):
    with pytest.raises(FileNotFoundError, match="absent"):
        wick.load(str(tmp_path / f"absent.{extension}"))


@pytest.mark.parametrize(
    "array, pattern",
    [
        pytest.param(np.array([{"a": 1}], dtype=object), r"object|pickle", id="object"),
        pytest.param(np.array(["cat", "dog"]), r"string|str_|text|unicode|U3", id="string"),
        pytest.param(
            np.zeros(2, [("x", "f4"), ("y", "i2")]), r"structured|record|field|void", id="record"
        ),
        pytest.param(np.zeros(2, "datetime64[s]"), r"date|M8", id="datetime"),
    ],
)
def test_npy_dtype_that_no_tensor_has(load, refuses, array, pattern):
    refuses(pattern, load, "a.npy", npy(array))


@pytest.mark.parametrize("protocol", range(6))
@pytest.mark.parametrize("value", [PAIR, GRID, [1.5, 2], (GRID, 1)], ids=range(4))
def test_a_pickle_of_any_protocol(load, refuses, value, protocol):
    refuses("is a Python pickle", load, "a", pickle.dumps(value, protocol))


@pytest.mark.parametrize("length", [5000, 2**40, 2**64 - 1])
def test_safetensors_header_longer_than_the_file(load, refuses, length):
    content = struct.pack("<Q", length) + safetensors.numpy.save(PAIR)[8:]
    refuses("header", load, "a.safetensors", content)


@pytest.mark.parametrize(
    "version, field", [(1, b"\xff\xff"), (2, b"\xff\xff\xff\x7f")], ids=["v1", "v2"]
)
def test_npy_header_longer_than_the_file(load, refuses, version, field):
    content = npy(GRID, (version, 0))
    refuses("header", load, "a.npy", content[:8] + field + content[8 + len(field) :])


@pytest.mark.parametrize(
    "wrong",
    [
        pytest.param(entry("F32", (2, 4), 0, 24), id="shape_too_large"),
        pytest.param(entry("F16", (2, 3), 0, 24), id="wrong_dtype"),
        pytest.param(entry("F32", (2, 3), 24, 0), id="reversed"),
        pytest.param(entry("F32", (2, 3), 80, 104), id="counted_from_file_start"),
        pytest.param(entry("F32", (2**62 + 6,), 0, 24), id="size_wraps"),
    ],
)
def test_safetensors_offsets_do_not_match_shape(load, refuses, wrong):
    content = safetensors_by_hand({"weight": wrong}, GRID.tobytes())
    refuses(r"offset|shape|size|bytes", load, "a.safetensors", content)


def test_safetensors_unknown_dtype(load, refuses):
    content = safetensors_by_hand({"weight": entry("Q4_K", (24,), 0, 24)}, bytes(24))
    refuses("Q4_K", load, "a.safetensors", content)


# Writing


def check_saved(path, tensor, expected):
    single = path.suffix == ".npy"
    wick.save(tensor if single else {"weight": tensor}, str(path))
    found = read_back(path) if single else read_back(path)["weight"]
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("extension", FORMATS)
def test_save_every_dtype_and_shape(tmp_path, extension):
    arrays = [sample(dtype) for dtype in (DTYPES[:-1] if extension == "safetensors" else DTYPES)]
    for array in arrays + [sample("f4", shape) for shape in SHAPES]:
        check_saved(tmp_path / f"résultat.{extension}", wick.from_numpy(array), array)


@pytest.mark.parametrize("extension", FORMATS)
@pytest.mark.parametrize(
    "view, expected",
    [
        pytest.param(lambda t: t.t(), GRID.T, id="transposed"),
        pytest.param(lambda t: t[:, ::2], GRID[:, ::2], id="stepped"),
        pytest.param(lambda t: t[1], GRID[1], id="offset"),
        pytest.param(lambda t: t[1].expand(4, 3), np.tile(GRID[1], (4, 1)), id="expanded"),
    ],
)
def test_save_view(tmp_path, extension, view, expected):
    check_saved(tmp_path / f"a.{extension}", view(wick.tensor(GRID.tolist())), expected)


def test_save_awkward_names_and_tied_weights(tmp_path):
    names, path = [*NAMES, 'quote"d', "back\\slash\n\x01", "", "file"], tmp_path / "a.safetensors"
    wick.save(dict.fromkeys(names, wick.tensor(GRID.tolist())), path)
    assert {k: v.tolist() for k, v in read_back(path).items()} == dict.fromkeys(
        names, GRID.tolist()
    )


def test_save_bfloat16_and_alignment(tmp_path):
    path = tmp_path / "a.safetensors"
    wick.save(
        {
            "a": wick.ones(3, dtype=wick.uint8),
            "b": wick.tensor([1, -2.5], dtype=wick.bfloat16),
            "c": wick.ones(1, dtype=wick.float64),
        },
        path,
    )
    content = path.read_bytes()
    half = dict(safetensors.deserialize(content))["b"]
    assert (half["dtype"], bytes(half["data"])) == ("BF16", struct.pack("<2H", 0x3F80, 0xC020))
    start = 8 + struct.unpack_from("<Q", content)[0]
    header = json.loads(content[8:start])
    for name, size in ("b", 2), ("c", 8):
        assert (start + header[name]["data_offsets"][0]) % size == 0


@pytest.mark.parametrize("extension", FORMATS)
def test_save_over_the_file_just_loaded(load, tmp_path, extension):
    content, expected = encoded(extension, np.arange(50_000.0))
    loaded = load(f"a.{extension}", content)
    wick.save(loaded, tmp_path / f"a.{extension}")
    check(loaded, expected)
    np.testing.assert_equal(read_back(tmp_path / f"a.{extension}"), expected)


@pytest.mark.parametrize(
    "name, make, pattern",
    [
        pytest.param(
            "a.xyz", lambda: wick.ones(2), r"extension|suffix|format", id="unknown_extension"
        ),
        pytest.param(
            "a.npy", lambda: {"a": wick.ones(2)}, r"dict|npz|one tensor|single", id="dict_as_npy"
        ),
        pytest.param(
            "a.npy", lambda: wick.ones(2, dtype=wick.bfloat16), "bfloat16", id="bfloat16_as_npy"
        ),
        pytest.param("a.npz", lambda: {"a": wick.ones(2), "note": None}, "note", id="none_in_npz"),
        pytest.param(
            "a.npz", lambda: {"a": wick.ones(2).bfloat16()}, "bfloat16", id="bfloat16_npz"
        ),
        pytest.param("a.npz", lambda: {"a" * 70000: wick.ones(2)}, "name", id="long_name"),
        pytest.param("a.npy", lambda: GRID, "ndarray", id="no_tensor"),
        pytest.param("a.safetensors", lambda: wick.ones(2), "name", id="no_name"),
        pytest.param("a.safetensors", lambda: {1: wick.ones(2)}, "str", id="int_as_name"),
        pytest.param("a.safetensors", lambda: {"a\0b": wick.ones(2)}, "NUL", id="nul_in_name"),
        pytest.param(
            "a.safetensors", lambda: {"\ud800": wick.ones(2)}, "surrogate", id="surrogate"
        ),
        pytest.param(
            "a.safetensors",
            lambda: {"z": wick.ones(2, dtype=wick.complex128)},
            "complex128",
            id="complex128",
        ),
        pytest.param(
            "a.safetensors",
            lambda: {"a": wick.ones(2), "note": None},
            "note",
            id="none_in_safetensors",
        ),
        pytest.param(
            "a.safetensors",
            lambda: {"__metadata__": wick.ones(2)},
            "__metadata__",
            id="reserved_name",
        ),
    ],
)
def test_refused_save_keeps_the_old_file(tmp_path, refuses, name, make, pattern):
    (tmp_path / name).write_bytes(b"earlier results")
    refuses(pattern, wick.save, make(), str(tmp_path / name))
    assert {p.name: p.read_bytes() for p in tmp_path.iterdir()} == {name: b"earlier results"}


def test_save_keeps_the_order_of_names(tmp_path):
    tensors = {"z": wick.ones(1, dtype=wick.uint8), "a": wick.ones(1), "m": wick.ones(1).double()}
    wick.save(tensors, tmp_path / "a.safetensors")
    assert list(wick.load(tmp_path / "a.safetensors")) == ["z", "a", "m"]


@pytest.mark.parametrize("tensors", [{}, PAIR], ids=["alone", "with_tensors"])
def test_save_metadata(tmp_path, tensors):
    path, metadata = tmp_path / "a.safetensors", {"format": "pt", 'clé "1"': "a\nb\\", "": ""}
    wick.save({k: wick.from_numpy(v) for k, v in tensors.items()}, path, metadata=metadata)
    with safetensors.safe_open(path, "numpy") as file:
        assert file.metadata() == metadata


def test_metadata_must_be_strings_and_have_a_place(tmp_path):
    with pytest.raises(TypeError, match="step"):
        wick.save({}, tmp_path / "a.safetensors", metadata={"step": 7})
    with pytest.raises(ValueError, match="metadata"):
        wick.save(wick.ones(1), tmp_path / "a.npy", metadata={"step": "7"})
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    "view",
    [lambda x: x.T, lambda x: x[:, ::2], lambda x: x[None, 1:, 1:]],
    ids=["transposed", "rows_over_a_piece", "sliced"],
)
def test_save_view_of_several_pieces(tmp_path, view):
    array = np.arange(3 * 1_100_001, dtype="i8").reshape(3, -1)
    check_saved(tmp_path / "a.npy", view(wick.from_numpy(array)), view(array))


def test_save_keeps_permissions_and_links(tmp_path):
    real, link = tmp_path / "real.npy", tmp_path / "link.npy"
    real.write_bytes(b"earlier results")
    real.chmod(0o640)
    link.symlink_to("real.npy")
    wick.save(wick.from_numpy(GRID), link)
    assert link.is_symlink()
    assert stat.S_IMODE(real.stat().st_mode) == 0o640
    np.testing.assert_array_equal(np.load(real), GRID)


def test_threads_that_save_one_path_leave_a_whole_file(tmp_path):
    def save(value):
        for _ in range(5):
            wick.save(wick.ones(100_000) * value, tmp_path / "a.npy")

    threads = [threading.Thread(target=save, args=(value,)) for value in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(np.unique(np.load(tmp_path / "a.npy"))) == 1
    assert os.listdir(tmp_path) == ["a.npy"]


# Errors from the system


@pytest.mark.parametrize(
    "call", [wick.load, lambda path: wick.save(wick.ones(1), path)], ids=["load", "save"]
)
@pytest.mark.parametrize(
    "name, error, number",
    [
        ("absent/a.npy", FileNotFoundError, errno.ENOENT),
        ("folder.npy", IsADirectoryError, errno.EISDIR),
    ],
)
def test_system_error_has_errno_and_filename(tmp_path, call, name, error, number):
    (tmp_path / "folder.npy").mkdir()
    with pytest.raises(error) as caught:
        call(tmp_path / name)
    assert (caught.value.errno, caught.value.filename) == (number, str(tmp_path / name))


def test_parameters_have_pytorchs_names(tmp_path):
    path = tmp_path / "a.npz"
    wick.save(obj={"a": wick.from_numpy(GRID)}, f=path)
    check(wick.load(f=path, map_location="cpu", weights_only=True), {"a": GRID})
    check(wick.load(path, wick.device("cpu"), weights_only=False, mmap=None), {"a": GRID})
    with pytest.raises(RuntimeError, match="cuda"):
        wick.load(path, map_location="cuda:15")
    with pytest.raises(TypeError, match="map_location must be a device"):
        wick.load(path, map_location={"cuda": "cpu"})


def test_kinds_of_path(tmp_path):
    wick.save(wick.from_numpy(GRID), os.fsencode(tmp_path / "a.npy"))
    check(wick.load(os.fsencode(tmp_path / "a.npy")), GRID)
    with pytest.raises(TypeError, match="must be binary"):
        wick.load(io.StringIO())
    with pytest.raises(ValueError, match="null"):
        wick.load(f"{tmp_path}/a.npy\0")
