"""The .pt2 archive around a graph: old layouts, payloads, damage, and what wick writes."""

import io
import json
import struct
import zipfile

import pytest
import torch
import wick

pytestmark = pytest.mark.filterwarnings("ignore:No complete tensor")

WEIGHTS = "data/weights/model_weights_config.json"
INPUTS = (torch.arange(6.0).view(2, 3), 2), {"extra": {"y": torch.ones(3)}}


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b = torch.nn.Linear(3, 3), torch.nn.Linear(3, 3)
        self.b.weight = self.a.weight
        self.register_buffer("mask", torch.tensor([True, False, True]))
        self.register_buffer("shift", torch.arange(6.0)[3:], persistent=False)
        self.constant = torch.arange(3.0)

    def forward(self, x, n, *, extra):
        return self.b(self.a(x)) * self.mask + self.shift + self.constant * n + extra["y"]


def members_of(exported, **options):
    torch.export.save(exported, saved := io.BytesIO(), **options)
    with zipfile.ZipFile(saved) as archive:
        return {name.split("/", 1)[1]: archive.read(name) for name in archive.namelist()}


def zipped(members, folder="model/", method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(out := io.BytesIO(), "w", method) as archive:
        for name, data in members.items():
            archive.writestr(folder + name, data)
            archive.writestr(f"__MACOSX/{folder}models/._{len(archive.namelist())}.json", b"")
    return out


def torch_saved(state):
    torch.save(state, out := io.BytesIO())
    return out.getvalue()


@pytest.fixture(scope="module")
def exported():
    torch.manual_seed(0)
    return torch.export.export(Model(), *INPUTS)


@pytest.fixture
def members(exported):
    return members_of(exported, extra_files={"note.txt": "kept"})


def as_release(release, members, exported):
    state, constants = torch_saved(exported.state_dict), torch_saved(exported.constants)
    if release == "2.6":
        return {
            "serialized_exported_program.json": members["models/model.json"],
            "serialized_state_dict.pt": state,
            "serialized_constants.pt": constants,
            "serialized_example_inputs.pt": members["data/sample_inputs/model.pt"],
            "extra_files/note.txt": "kept",
            "version": "8.2",
        }
    if release == "2.8":
        raw = ("data/weights/", "data/constants/")
        kept = {name: data for name, data in members.items() if not name.startswith(raw)}
        return kept | {"data/weights/model.pt": state, "data/constants/model.pt": constants}
    return members


def check_runs(program, exported):
    args, kwargs = program.example_inputs
    got = torch.from_dlpack(program.module()(*args, **kwargs).detach())
    torch.testing.assert_close(got, exported.module()(*INPUTS[0], **INPUTS[1]))


@pytest.mark.parametrize("release", ["2.6", "2.8", "today"])
@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_each_container_runs_and_is_saved_for_pytorch(exported, members, release, method):
    folder = "" if release == "2.6" else "outer/inner/"
    program = wick.export.load(zipped(as_release(release, members, exported), folder, method))
    check_runs(program, exported)
    assert program.module().get_parameter("a.bias").requires_grad
    assert len(list(program.module().parameters())) == 3

    wick.export.save(program, saved := io.BytesIO())
    check_runs(wick.export.load(saved), exported)
    theirs = torch.export.load(
        io.BytesIO(saved.getvalue()), extra_files=(extra := {"note.txt": ""})
    )
    args, kwargs = theirs.example_inputs
    torch.testing.assert_close(theirs.module()(*args, **kwargs), exported.module()(*args, **kwargs))
    assert extra == {"note.txt": "kept"}
    assert theirs.state_dict["a.weight"].data_ptr() == theirs.state_dict["b.weight"].data_ptr()


@pytest.mark.parametrize("release", ["2.6", "today"])
@pytest.mark.parametrize("has_checksums", [True, False])
def test_training_a_large_file_leaves_it_as_it_was(tmp_path, release, has_checksums):
    path, exported = (
        tmp_path / "a.pt2",
        torch.export.export(torch.nn.Linear(3000, 1000), (torch.ones(3000),)),
    )
    torch.serialization.set_crc32_options(has_checksums)
    try:
        torch.export.save(exported, path)
        if release == "2.6":
            path.write_bytes(
                zipped(as_release(release, members_of(exported), exported), "").getvalue()
            )
    finally:
        torch.serialization.set_crc32_options(True)
    before = path.read_bytes()
    module = wick.export.load(path).module()
    for weight in module.parameters():
        weight.detach().zero_()
    assert not module(wick.ones(3000)).any() and path.read_bytes() == before
    check = wick.export.load(path).module()(wick.ones(3000)).detach()
    torch.testing.assert_close(torch.from_dlpack(check), exported.module()(torch.ones(3000)))


@pytest.mark.parametrize("size", [3, 3_000_000], ids=["read", "mapped"])
def test_a_changed_byte_in_a_weight_is_found(tmp_path, size):
    model, path = torch.nn.Linear(size, 1), tmp_path / "a.pt2"
    model.weight.data.fill_(3)
    torch.export.save(torch.export.export(model, (torch.ones(1).expand(size),)), path)
    path.write_bytes(path.read_bytes().replace(struct.pack("2f", 3, 3), struct.pack("2f", 3, 4), 1))
    with pytest.raises(ValueError, match=r"weight_\d.*checksum"):
        wick.export.load(path)


def with_weight(members, **changes):
    config = json.loads(members[WEIGHTS])
    item = config["config"]["a.bias"]
    for key, value in changes.items():
        (item if key in item else item["tensor_meta"])[key] = value
    return members | {WEIGHTS: json.dumps(config), "data/weights/empty": b""}


def sizes(*numbers):
    return [{"as_int": number} for number in numbers]


def test_weights_without_values_are_zeros_of_their_own(members):
    config = json.loads(members[WEIGHTS])
    for item in config["config"].values():
        item |= {"path_name": "empty"}
        item["tensor_meta"]["device"] = {"type": "cuda", "index": 1}
    changed = members | {WEIGHTS: json.dumps(config), "data/weights/empty": b""}
    state = wick.export.load(zipped(changed)).state_dict
    state["a.bias"].detach().fill_(1)
    assert [name for name, weight in state.items() if weight.any()] == ["a.bias"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"storage_offset": {"as_int": 1}}, r"'a\.bias'.*past its storage of 12 bytes"),
        ({"strides": sizes(2**63 - 1)}, "past its storage"),
        ({"strides": sizes(-1)}, "past its storage"),
        ({"strides": sizes()}, "1 sizes and 0 strides"),
        ({"path_name": "empty", "sizes": sizes(2**40)}, "without values"),
        ({"path_name": "absent"}, "lacks the member 'data/weights/absent'"),
        ({"dtype": 29}, "float8.*bfloat16"),
        ({"dtype": 99}, "number 99"),
        ({"layout": 1}, "to_dense"),
        ({"use_pickle": True}, "tensor subclass"),
        ({"use_pickle": True, "tensor_meta": None}, "custom object"),
    ],
)
def test_a_weight_that_cannot_be_read(members, changes, message):
    with pytest.raises(ValueError, match=message):
        wick.export.load(zipped(with_weight(members, **changes)))


@pytest.mark.filterwarnings("ignore")
def test_other_files_are_called_by_their_names(members):
    torch.jit.save(torch.jit.trace(torch.nn.ReLU(), torch.ones(1)), script := io.BytesIO())
    torch.save({}, legacy := io.BytesIO(), _use_new_zipfile_serialization=False)
    compiled = {"archive_format": "pt2", "data/aotinductor/model/model.so": b""}
    for file, message in [
        (script, r"TorchScript.*torch\.export\.save"),
        (legacy, r"checkpoint.*torch\.export\.save"),
        (io.BytesIO(torch_saved({})), r"checkpoint.*torch\.export\.save"),
        (zipped(compiled), r"AOTInductor.*torch\.export\.save"),
        (zipped({"a": b""}), "zip archive, but not"),
        (zipped(members | {"archive_version": "1"}), "archive_version is '1'"),
        (io.BytesIO(zipped(members).getvalue()[:-30]), "truncated"),
        (io.BytesIO(b"version https://git-lfs.github.com/spec/v1"), "Git LFS"),
    ]:
        with pytest.raises(ValueError, match=message):
            wick.export.load(file)


def test_one_of_several_models(exported, members):
    def renamed(model):
        return {name.replace("/model", f"/{model}"): data for name, data in members.items()}

    check_runs(wick.export.load(zipped(renamed("only"))), exported)
    both = zipped(renamed("first") | renamed("second"))
    check_runs(wick.export.load(both, model="second"), exported)
    with pytest.raises((KeyError, ValueError, RuntimeError), match="'first', 'second'"):
        wick.export.load(both)


def test_without_sample_inputs(members):
    program = wick.export.load(zipped(members | {"data/sample_inputs/model.pt": b""}))
    with pytest.raises((KeyError, ValueError, RuntimeError), match="without sample inputs"):
        _ = program.example_inputs
