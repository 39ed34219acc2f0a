""".npz archives as NumPy and other writers of zip make them, and as wick does."""

import contextlib
import io
import itertools
import struct
import zipfile

import numpy as np
import pytest
import wick
from file_samples import DTYPES, GRID, NAMES, PAIR, SHAPES, check, npy, npz, read_back, sample

METHODS = pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
MEMBERS = {f"{name}.npy": npy(array) for name, array in PAIR.items()}


class Pipe(io.BytesIO):
    """Cannot seek, so zipfile puts each member's sizes after its data."""

    def seek(self, *args):
        raise OSError("not seekable")


def zipped(entries, method=zipfile.ZIP_STORED, stream=False, zip64=False, comment=b""):
    out = Pipe() if stream else io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as archive:
        archive.comment = comment
        for name, content in entries.items():
            with archive.open(name, "w", force_zip64=zip64) as member:
                member.write(content)
    return out.getvalue()


def with_field(content, offset, form, value):
    """Changes a field of the first record of the directory."""
    changed = bytearray(content)
    struct.pack_into(form, changed, content.index(b"PK\1\2") + offset, value)
    return bytes(changed)


@pytest.mark.parametrize("writer", [np.savez, np.savez_compressed])
def test_numpys_archives(load, writer):
    arrays = {dtype: sample(dtype) for dtype in DTYPES}
    arrays |= {str(shape): sample("f4", shape) for shape in SHAPES}
    arrays |= {"fortran": np.asfortranarray(GRID), "big_endian": GRID.astype(">f4")}
    arrays |= {name: GRID + i for i, name in enumerate(NAMES)}
    check(load("a.npz", npz(arrays, writer)), arrays)


def test_every_kind_of_deflate_block(load):
    rng = np.random.default_rng(0)
    arrays = {
        "incompressible": rng.integers(0, 256, 600_000, dtype="u1"),
        "one_long_run": np.zeros(1_000_000, "u1"),
        "far_matches": np.tile(rng.integers(0, 256, 32_000, dtype="u1"), 8),
        "skewed": rng.geometric(0.3, 200_000).astype("i2"),
        "tiny": np.array(1, "u1"),
    }
    check(load("a.npz", npz(arrays, np.savez_compressed)), arrays)


@METHODS
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("options", [{}, {"zip64": True}, {"comment": b"run PK\5\6 12"}])
def test_forms_of_the_container(load, method, stream, options):
    check(load("a.npz", zipped(MEMBERS, method, stream, **options)), PAIR)


@METHODS
def test_numbers_of_64_bits_in_the_directory(load, method, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    content = zipped(MEMBERS, method, zip64=True)
    assert b"PK\6\6" in content
    check(load("a.npz", content), PAIR)


def test_members_that_are_no_arrays_are_passed_over(load):
    fork = b"\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X        " + bytes(96)
    entries = {"run/": b"", "run/.DS_Store": b"\0\0\0\1Bud1", "__MACOSX/": b"", "bare": npy(GRID)}
    for name, content in MEMBERS.items():
        entries |= {f"run/{name}": content, f"__MACOSX/run/._{name}": fork}
    loaded = load("a.npz", zipped(entries, zipfile.ZIP_DEFLATED, stream=True))
    check(loaded, {"bare": GRID} | {f"run/{name}": array for name, array in PAIR.items()})


@pytest.mark.parametrize("count", [0, 3000, pytest.param(70_000, marks=pytest.mark.slow)])
def test_members_keep_their_order_both_ways(load, tmp_path, count):
    arrays = {f"arr_{i}": np.array([i]) for i in range(count)}
    loaded = load("a.npz", npz(arrays))
    wick.save(loaded, tmp_path / "b.npz")
    for found in (loaded, read_back(tmp_path / "b.npz")):
        assert [(k, v.item()) for k, v in found.items()] == [(k, v[0]) for k, v in arrays.items()]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (npz(PAIR | {"settings": np.array({"lr": 0.1})}), "'settings' in .*Python objects"),
        (zipped({"a.npy": b"<html>"}), "'a.npy' in .*not a .npy"),
        (zipped({"a.npy": npy(GRID)[:-1]}), "truncated"),
        (zipped({"notes.txt": b"run 12"}), "no .npy file in it"),
        (zipped({"a.npy": npy(GRID), "a": npy(GRID)}), "two tensors named 'a'"),
        (zipped(MEMBERS, zipfile.ZIP_BZIP2), "method 12"),
        (with_field(zipped(MEMBERS), 8, "<H", 1), "encrypted"),
        (zipped(MEMBERS).replace(b"weight.npy", b"\xe9eight.npy"), "not UTF-8"),
        (with_field(zipped(MEMBERS), 46, "c", b"h"), "another name"),
        (with_field(zipped(MEMBERS), 42, "<I", 1), "damaged"),
        (with_field(zipped(MEMBERS, zipfile.ZIP_DEFLATED), 24, "<I", 2**31), "damaged"),
        (with_field(zipped(MEMBERS, zipfile.ZIP_DEFLATED), 20, "<I", 20), "ends early"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_cause_of_a_refusal(load, refuses, content, cause):
    refuses(cause, load, "a.npz", content)


@METHODS
def test_a_member_is_checked_against_its_sum(load, refuses, method):
    content = with_field(zipped({"a.npy": npy(GRID.view("u1"))}, method), 16, "<I", 5)
    refuses("'a' in .*checksum", load, "a.npz", content)


@METHODS
def test_no_damaged_bit_changes_what_is_loaded(load, method):
    arrays = {"a": np.arange(10, dtype="u1"), "n": np.ones(1, "u1"), "bare": np.ones(2, "i1")}
    entries = {"a.npy": npy(arrays["a"]), "n.npy": npy(arrays["n"]), "bare": npy(arrays["bare"])}
    content = zipped(entries, method)
    for place, bit in itertools.product(range(len(content)), (1, 2, 64)):
        damaged = bytearray(content)
        damaged[place] ^= bit
        with contextlib.suppress(ValueError):
            check(load("a.npz", damaged), arrays)


@pytest.mark.parametrize("sizes", [range(0, 1400, 7), [(5 << 20) + 77]], ids=["small", "threaded"])
def test_checksums_agree_with_zlibs(load, tmp_path, sizes):
    rng = np.random.default_rng(0)
    arrays = {str(size): rng.integers(0, 256, size, "u1") for size in sizes}
    wick.save(load("a.npz", npz(arrays)), tmp_path / "b.npz")
    np.testing.assert_equal(read_back(tmp_path / "b.npz"), arrays)


@pytest.mark.parametrize(
    "name",
    ["/etc/a", "../a", "a/../../b", "\\a", "..\\a", "a/..\\b", "C:/a", "C:../a", "__MACOSX/._a"],
)
def test_a_name_that_is_unsafe_as_a_path_is_not_written(tmp_path, name):
    with pytest.raises(ValueError, match="is a path in a zip archive"):
        wick.save({"fine": wick.ones(1), name: wick.ones(1)}, tmp_path / "a.npz")
    assert not any(tmp_path.iterdir())


def test_names_that_only_look_unsafe_are_written(tmp_path):
    names = ["..", "a/..", "a../b", "..a/b", ".../a", "x:0", "a/b/", ""]
    wick.save(dict.fromkeys(names, wick.from_numpy(GRID)), tmp_path / "a.npz")
    check(wick.load(tmp_path / "a.npz"), dict.fromkeys(names, GRID))


def test_unsafe_names_are_still_read(load):
    check(load("a.npz", zipped({"../a.npy": npy(GRID)})), {"../a": GRID})


def test_what_is_saved_can_be_mapped_and_is_the_same_each_time(tmp_path):
    tensors = {name: wick.arange(40_000.0 / len(name) ** 3).view(-1, 1).T for name in NAMES}
    tensors |= {"w": wick.arange(40_000.0)}
    for name in ("a.npz", "b.npz"):
        wick.save(tensors, tmp_path / name)
    assert (tmp_path / "a.npz").read_bytes() == (tmp_path / "b.npz").read_bytes()
    mapped = wick.load(tmp_path / "a.npz", mmap=True)
    check(mapped, read_back(tmp_path / "a.npz"))
    with (tmp_path / "a.npz").open("r+b") as file:
        file.seek(file.read().index(np.float32([39_998, 39_999]).tobytes()))
        file.write(bytes(4))
    assert mapped["w"][-2].item() == 0
    with pytest.raises(ValueError, match="no metadata"):
        wick.save(tensors, tmp_path / "a.npz", metadata={"format": "pt"})


@pytest.mark.slow
def test_an_archive_of_over_4_gib(tmp_path):
    large = wick.arange(8, dtype=wick.uint8).expand(2**29 + 1, 8)
    wick.save({"large": large, "after": wick.ones(2)}, tmp_path / "a.npz")
    with zipfile.ZipFile(tmp_path / "a.npz") as archive:
        assert archive.testzip() is None
    loaded = wick.load(tmp_path / "a.npz", mmap=True)
    assert loaded["large"][-1].tolist() == list(range(8)) and loaded["after"].tolist() == [1, 1]
    (tmp_path / "a.npz").unlink()
