"""What torch.save writes, and what wick writes for torch.load."""

import collections
import io
import json
import os
import pickle
import re
import resource
import struct
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import torch
import wick

BOTH_FORMATS = pytest.mark.parametrize("is_zip", [True, False], ids=["zip", "legacy"])
DTYPES = [name for name in dir(wick) if isinstance(getattr(wick, name), wick.dtype)]


def same(ours, theirs):
    if isinstance(theirs, torch.Tensor):
        assert ours.requires_grad == theirs.requires_grad
        expected = theirs.detach().resolve_conj().resolve_neg()
        torch.testing.assert_close(
            torch.from_dlpack(ours.detach().clone()), expected, rtol=0, atol=0
        )
    elif isinstance(theirs, (torch.dtype, torch.device)):
        assert type(ours).__name__ == type(theirs).__name__
        assert str(ours).removeprefix("wick.") == str(theirs).removeprefix("torch.")
    else:
        assert type(ours) is (wick.Size if type(theirs) is torch.Size else type(theirs))
        if isinstance(theirs, dict):
            same(list(ours.items()), list(theirs.items()))
            assert getattr(ours, "_metadata", None) == getattr(theirs, "_metadata", None)
        elif isinstance(theirs, (list, tuple)):
            for pair in zip(ours, theirs, strict=True):
                same(*pair)
        else:
            assert ours == theirs


def checkpoint():
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.BatchNorm1d(3))
    optimizer = torch.optim.Adam(model.parameters())
    schedule = torch.optim.lr_scheduler.MultiStepLR(optimizer, [3, 5])  # which has a Counter
    model(torch.randn(4, 2)).square().sum().backward()
    optimizer.step()
    table, number = torch.arange(24.0).view(4, 6), torch.tensor([1 + 2j, 3 - 4j])
    noted, noted_parameter = torch.ones(2), torch.nn.Parameter(torch.ones(1))
    noted.note = noted_parameter.note = "an attribute"
    return {
        "model": model.state_dict(),
        "optimizer": optimizer.state_dict(),
        "schedule": schedule.state_dict(),
        "tied": collections.OrderedDict(table=table, head=table.t(), part=table[1:, ::2]),
        "tensors": [
            *(model[0].weight, noted, noted_parameter, torch.ones(2, requires_grad=True)),
            *(torch.tensor(5), torch.empty(0, 3), torch.ones(1).expand(2, 3)),
            *(number, number.conj(), torch.tensor([5j]).conj().imag),
        ],
        7: [None, True, 255, -1, 65535, -(2**31), 2**40, -(2**40), 2**63, -(2**63), -(2**100)],
        (1, "a"): (0.25, float("inf"), 1 - 2j, "größe\0\ud800", b"\0\xff", bytearray(b"\x80"), ()),
        "types": [{1, 2}, torch.Size([2, 3]), torch.bfloat16, torch.device("cuda:1")],
    }


@pytest.fixture
def path(tmp_path):
    return tmp_path / "last.ckpt"


def saved(path, state, is_zip=True, **options):
    torch.save(state, path, _use_new_zipfile_serialization=is_zip, **options)
    return path


def rezipped(path, change=lambda name, data: data, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as old:
        members = {name: change(name, old.read(name)) for name in old.namelist()}
    with zipfile.ZipFile(path, "w", method) as new:
        for name, data in sorted(members.items(), reverse=True):
            if data is not None:
                new.writestr(f"outer/{name}", data)
                new.writestr(f"__MACOSX/outer/._{os.path.basename(name)}", b"\0\5\x16\7")
    return path


def with_pickle(path, text):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a/data.pkl", b"\x80\x02" + text + b".")
        archive.writestr("a/data/0", struct.pack("4f", 1, 2, 3, 4))
    return path


def bare(value):
    return pickle.dumps(value, 2)[2:-1]


def tensor_pickle(offset=0, sizes=(4,), strides=(1,), count=4, more=b""):
    storage = b"(U\x07storagectorch\nFloatStorage\nU\x010U\x03cpu" + bare(count) + more + b"tQ"
    layout = bare(offset) + bare(sizes) + bare(strides)
    return b"ctorch._utils\n_rebuild_tensor\n(" + storage + layout + b"tR"


def command(*words):
    return subprocess.run(
        ["wick", *map(str, words)], capture_output=True, text=True, check=True
    ).stdout


# Reading


@BOTH_FORMATS
@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_nested_state_loads_with_its_ties(path, is_zip, protocol):
    state = checkpoint() | {"more": [b"", frozenset([1]), bytearray(), "x" * 100_000]}
    loaded = wick.load(saved(path, state, is_zip, pickle_protocol=protocol))
    same(loaded, state)
    assert loaded["tied"]["part"].stride() == (6, 2)
    loaded["tied"]["table"].zero_()
    assert not loaded["tied"]["head"].any() and not loaded["tied"]["part"].any()


@BOTH_FORMATS
def test_mapped_and_from_a_file_object(path, is_zip):
    mapped = wick.load(saved(path, checkpoint(), is_zip), mmap=True)
    same(mapped, checkpoint())
    assert mapped["tied"]["head"].data_ptr() == mapped["tied"]["table"].data_ptr()
    with pytest.raises(RuntimeError, match="read-only"):
        mapped["tied"]["head"].zero_()
    same(wick.load(io.BytesIO(path.read_bytes())), checkpoint())


def test_ties_survive_map_location(path, device):
    tied = wick.load(saved(path, checkpoint()), map_location=device)["tied"]
    assert tied["part"].device == device and tied["part"][0].tolist() == [6, 8, 10]
    tied["table"].zero_()
    assert not tied["part"].any()


@BOTH_FORMATS
def test_every_dtype_both_ways(path, is_zip):
    state = {name: torch.arange(3).to(getattr(torch, name)) for name in DTYPES}
    loaded = wick.load(saved(path, state, is_zip))
    same(loaded, state)
    wick.save(loaded, path)
    same(loaded, torch.load(path, weights_only=True))


def test_float8_is_widened(path):
    narrow = torch.tensor([0.5, -3, 448, 2]).to(torch.float8_e4m3fn)[1:]
    same(wick.load(saved(path, narrow)), narrow.bfloat16())


@pytest.mark.parametrize("protocol", [2, 4])
def test_numpy_scalars_become_numbers(path, protocol):
    scalars = [np.dtype(code).type(-2) for code in "bhilefdFD"]
    scalars += [np.uint8(200), np.uint64(2**64 - 1), np.bool_(True), np.complex64(1 - 2j)]
    numbers = [each.item() for each in scalars]
    same(wick.load(saved(path, scalars, pickle_protocol=protocol)), numbers)
    wick.save(scalars, path)
    same(torch.load(path, weights_only=True), numbers)


def test_what_was_one_object_is_one_again(path):
    shared = [torch.ones(1)]
    loaded = wick.load(saved(path, [shared, shared, shared[0]]))
    assert loaded[0] is loaded[1] and loaded[2] is loaded[0][0]
    wick.save(loaded, path)
    again = torch.load(path, weights_only=True)
    assert again[0] is again[1] and again[2] is again[0][0]


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("mmap", [False, True])
def test_zipped_again(path, method, mmap):
    same(wick.load(rezipped(saved(path, checkpoint()), method=method), mmap=mmap), checkpoint())


def test_from_a_big_endian_machine_with_a_gpu(path):
    def change(name, data):
        if "/data/" in name:
            return np.frombuffer(data, "f4").byteswap().tobytes()
        return (
            b"big"
            if name.endswith("byteorder")
            else data.replace(b"\3\0\0\0cpu", b"\6\0\0\0cuda:3")
        )

    state = [torch.arange(3.0), torch.tensor([1 + 2j])]
    same(wick.load(rezipped(saved(path, state), change), mmap=True), state)


def test_without_checksums(path):
    torch.serialization.set_crc32_options(False)
    try:
        saved(path, checkpoint())
    finally:
        torch.serialization.set_crc32_options(True)
    same(wick.load(path), checkpoint())


def test_as_python_2_and_early_pytorch_wrote_it(path):
    part = tensor_pickle(1, (2,), (1,), more=b"(U\x01vK\x01K\x03t")
    pairs = b"ccollections\nOrderedDict\n]](U\x01w" + part + b"ea\x85R"
    same(wick.load(with_pickle(path, pairs)), collections.OrderedDict(w=torch.tensor([3.0, 4])))


def test_shards_keep_their_ties(tmp_path):
    table = torch.arange(6.0).view(2, 3)
    saved(tmp_path / "1.bin", {"embed": table, "head": table.t()})
    saved(tmp_path / "2.bin", {"bias": torch.ones(2)}, is_zip=False)
    index = tmp_path / "pytorch_model.bin.index.json"
    index.write_text(
        json.dumps({"weight_map": {"bias": "2.bin", "embed": "1.bin", "head": "1.bin"}})
    )
    loaded = wick.load(index)
    same(loaded, {"bias": torch.ones(2), "embed": table, "head": table.t()})
    assert loaded["embed"].data_ptr() == loaded["head"].data_ptr()


@BOTH_FORMATS
def test_the_command_names_tensors_by_their_keys(path, is_zip, tmp_path):
    w = torch.arange(128.0).view(2, 64)
    state = {"a": {"b": w, -1: [3, w[1]]}, "a.b": w.t(), 0.5: w, "\0": w}
    listing = command("inspect", saved(path, state, is_zip)).splitlines()
    assert [line.split()[0] for line in listing[1:5]] == ["a.b", "a.-1.1", "a.b#2", "2"]
    assert listing[-1].startswith("checkpoint: 5 tensors")
    assert command("eval", "x[1].item()", f"x={path}:a.-1.1") == "65.0\n"
    assert command("eval", "x[1].item()", f"x={saved(path, w[1], is_zip)}") == "65.0\n"

    wick.save({"m.weight": wick.from_dlpack(w)}, tmp_path / "flat.safetensors")
    command("compare", saved(path, {"m": {"weight": w}}, is_zip), tmp_path / "flat.safetensors")
    command("quantize", path, tmp_path / "q.safetensors", "--bits", "8")
    assert "m.weight" in wick.load(tmp_path / "q.safetensors")


# Refusing


@BOTH_FORMATS
@pytest.mark.parametrize("protocol", [2, 4])
def test_a_call_is_refused_by_name(path, tmp_path, is_zip, protocol):
    class Caller:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    saved(path, {"w": torch.ones(1), "other": Caller()}, is_zip, pickle_protocol=protocol)
    with pytest.raises(ValueError, match="mkdir"):
        wick.load(path)
    assert not (tmp_path / "made").exists()


class Subclass(torch.Tensor):
    pass


@pytest.mark.filterwarnings("ignore")
@BOTH_FORMATS
@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: torch.nn.Linear(1, 1), r"linear\.Linear.*state_dict"),
        (lambda: torch.eye(2).to_sparse(), "to_dense"),
        (lambda: torch.ones(2, device="meta"), "meta device"),
        (lambda: torch.ones(2).as_subclass(Subclass), "Subclass"),
        (lambda: torch.ones(2, dtype=torch.complex32), "complex32"),
        (lambda: torch.ones(2).untyped_storage(), "Storage"),
        (lambda: torch.ones([1] * 17), "17 dimensions"),
        (lambda: np.ones(2), "from_numpy"),
    ],
)
def test_other_objects_are_refused_by_name(path, is_zip, make, message):
    with pytest.raises(ValueError, match=message):
        wick.load(saved(path, {"x": make()}, is_zip))


@pytest.mark.filterwarnings("ignore")
def test_torchscript_and_programs_are_called_by_their_names(tmp_path):
    model, inputs = torch.nn.Linear(1, 1), (torch.ones(1),)
    torch.jit.trace(model, inputs).save(tmp_path / "script.pt")
    with pytest.raises(ValueError, match=r"TorchScript.*torch\.export\.save"):
        wick.load(tmp_path / "script.pt")
    torch.export.save(torch.export.export(model, inputs), tmp_path / "model.pt2")
    with pytest.raises(ValueError, match=r"wick\.export\.load"):
        wick.load(tmp_path / "model.pt2")


DOUBLING = b"q\0h\0\x86"
BAD_PICKLES = {
    "past": (tensor_pickle(sizes=(5,)), "past its storage"),
    "offset": (tensor_pickle(offset=1), "past its storage"),
    "negative": (tensor_pickle(offset=3, strides=(-1,)), "past its storage"),
    "wrapping": (tensor_pickle(sizes=(5,), strides=(2**62,)), "past its storage"),
    "vast": (tensor_pickle(sizes=(2**40, 2**40), strides=(0, 0)), "past its storage"),
    "short": (tensor_pickle(sizes=(2**40,), count=2**40), "has 16 bytes"),
    "cycle": (b"]q\0h\0a", "cycle"),
    "deep": (b"N" + b"\x85" * 1_000_000, "200 levels"),
    "doubling": (b"N" + DOUBLING * 60, "shared ones at each use"),
    "many_names": (tensor_pickle() + DOUBLING * 22, "1000000 tensors"),
    "long_names": (
        b"}" + bare("k" * 10**6) + tensor_pickle() + DOUBLING * 10 + b"s",
        "their names",
    ),
    "copies": (bare([0] * 9999) + b"\x85q\1c__builtin__\nset\nq\2" + b"h\2h\1R" * 9999, "copies"),
    "many_values": (b"N0" * 10_000_001, "10000000 values"),
    "memo": (b"Nr\xff\xff\xff\x7f", "memo"),
    "unmade": (b"h\5", "before it is made"),
    "length": (b"\x8e" + struct.pack("Q", 2**63), "truncated"),
    "key": (b"}]Ns", "mutable"),
    "empty": (b"R", "missing"),
    "instance": (b"(ios\nmkdir\n", "opcode 0x69"),
}


@pytest.mark.parametrize("name", BAD_PICKLES)
def test_a_bad_pickle_is_refused_within_little_memory(path, name):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (3 << 29, 3 << 29))

    text, message = BAD_PICKLES[name]
    words = ["wick", "inspect", with_pickle(path, text)]
    done = subprocess.run(words, check=False, capture_output=True, text=True, preexec_fn=limit)
    assert done.returncode == 1 and re.search(message, done.stderr), done.stderr


@pytest.mark.parametrize("mmap", [False, True])
def test_a_damaged_or_missing_storage(path, mmap):
    whole = saved(path, {"w": torch.full((64,), 3.0)}).read_bytes()
    path.write_bytes(whole.replace(struct.pack("f", 3), struct.pack("f", 4), 1))
    with pytest.raises(ValueError, match=r"data/0.*checksum"):
        wick.load(path, mmap=mmap)
    rezipped(saved(path, torch.ones(2)), lambda name, data: None if "data/0" in name else data)
    with pytest.raises(ValueError, match="lacks the member 'data/0'"):
        wick.load(path, mmap=mmap)


@BOTH_FORMATS
def test_every_truncation_is_refused(path, is_zip):
    whole = saved(path, {"w": torch.ones(3)}, is_zip).read_bytes()
    for size in range(len(whole)):
        with pytest.raises(ValueError, match="cannot read"):
            wick.load(io.BytesIO(whole[:size]))


# Saving


@pytest.mark.parametrize("name", ["a.pt", "a.PTH", "a.ckpt", "pytorch_model.bin", None])
def test_pytorch_reads_what_is_saved(path, tmp_path, name):
    state = wick.load(saved(path, checkpoint())) | {"empty": b""}
    target = tmp_path / name if name else io.BytesIO()
    wick.save(state, target)
    source = target if name else io.BytesIO(target.getvalue())
    theirs = torch.load(source, weights_only=True, mmap=bool(name))
    same(state, theirs)
    same(wick.load(target if name else io.BytesIO(target.getvalue())), theirs)
    theirs["tied"]["table"].zero_()
    assert not theirs["tied"]["part"].any()


def test_a_slice_is_saved_without_the_rest_of_its_storage(path, device):
    whole = wick.arange(1e6, device=device).view(1000, 1000)
    for parts in [whole[:, 7]], [whole[500]], [whole[500], whole[500, 1:]]:
        wick.save(parts, path)
        assert path.stat().st_size < 6000
        same([part.cpu() for part in parts], torch.load(path, weights_only=True))


def test_saving_over_the_file_that_is_mapped(path):
    wick.save(wick.load(saved(path, checkpoint()), mmap=True), path)
    same(wick.load(path), checkpoint())


def test_a_file_object_that_takes_a_part_at_a_time():
    class Slow(io.BytesIO):
        def write(self, data):
            return super().write(data[:100])

    wick.save(wick.ones(99), target := Slow())
    same(wick.load(io.BytesIO(target.getvalue())), torch.ones(99))


def test_a_refused_save_keeps_the_old_file(path):
    cycle, deep, doubled = [], [], ()
    cycle.append(cycle)
    for _ in range(sys.getrecursionlimit()):
        deep = [deep]
    for _ in range(60):
        doubled = (doubled, doubled)
    path.write_bytes(b"old")
    for state, error, message in [
        ({"a": [1, object()]}, TypeError, r"obj\['a'\]\[1\] is a object"),
        (cycle, ValueError, "cycle"),
        (deep, ValueError, "nesting"),
        (doubled, ValueError, "cannot read it back"),
        (frozenset(), ValueError, "frozenset"),
    ]:
        with pytest.raises(error, match=message):
            wick.save(state, path)
    with pytest.raises(ValueError, match="metadata"):
        wick.save({}, path, metadata={"a": "b"})
    assert path.read_bytes() == b"old"
