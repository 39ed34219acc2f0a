"""The index of a sharded model."""

import errno
import json
import resource
import subprocess

import pytest
import safetensors.numpy
import wick
from file_samples import GRID, PAIR, check

MAP = {name: f"model-{i:05}-of-00002.safetensors" for i, name in enumerate(PAIR, 1)}
INDEX = {"metadata": {"total_size": 40, "notes": "x" * 2000}, "weight_map": MAP}
TEXT = json.dumps(INDEX, indent=2)


@pytest.fixture(autouse=True)
def shards(tmp_path):
    for name, array in PAIR.items():
        safetensors.numpy.save_file({name: array, "spare": GRID}, tmp_path / MAP[name], {"n": name})


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "\ufeff" + TEXT,
        TEXT.replace("\n", "\r\n").replace("  ", "\t") + "\r\n\r\n",
        "\n " + json.dumps(dict(reversed(INDEX.items())), separators=(",", ":")),
        TEXT.replace("model-", "./model\\u002d"),
    ],
    ids=["plain", "byte_order_mark", "crlf", "other_order", "other_spelling"],
)
def test_an_index_as_people_leave_it(load, text):
    check(load("model.safetensors.index.json", text.encode()), PAIR)


def test_shards_are_beside_a_link_and_may_be_links(tmp_path, monkeypatch):
    """As in the Hugging Face hub's cache."""
    (tmp_path / "blob").write_text(TEXT.replace("model-", "linked-"))
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot/index.json").symlink_to("../blob")
    for name in MAP.values():
        (tmp_path / "snapshot" / name.replace("model-", "linked-")).symlink_to(f"../{name}")
    monkeypatch.chdir(tmp_path / "snapshot")
    check(wick.load("index.json"), PAIR)


def test_the_metadata_is_what_the_shards_agree_on(tmp_path):
    for name, array in PAIR.items():
        notes = {"format": "pt", "differs": name, name: "é"}
        safetensors.numpy.save_file({name: array}, tmp_path / MAP[name], notes)
    assert wick.load_metadata(tmp_path / MAP["step"]) == notes
    (tmp_path / "index.json").write_text(TEXT)
    assert wick.load_metadata(tmp_path / "index.json") == {
        "format": "pt",
        "weight": "é",
        "step": "é",
    }


def test_a_missing_shard_is_named(load):
    with pytest.raises(FileNotFoundError, match=r"shard 'model-00003.* of .*index\.json") as caught:
        load("index.json", TEXT.replace("00002-of", "00003-of").encode())
    assert caught.value.errno == errno.ENOENT


def test_hundreds_of_shards_open_or_the_limit_is_named(tmp_path):
    names = {f"w{i}": f"{i}.safetensors" for i in range(500)}
    for i, (name, shard) in enumerate(names.items()):
        (tmp_path / shard).write_bytes(safetensors.numpy.save({name: GRID + i}))
    (tmp_path / "index.json").write_text(json.dumps({"weight_map": names}))

    def evaluate(limit):
        return subprocess.run(
            ["wick", "eval", "(a + b)[0, 1]", "a=index.json:w499", "b=index.json:w7"],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit)),
            cwd=tmp_path,
            capture_output=True,
            text=True,
            check=False,
        )

    assert evaluate(1024).stdout == "tensor(508.)\n"
    assert "holds a descriptor; see 'ulimit -n'): Too many open files" in evaluate(256).stderr


def test_a_quantised_matrix_may_be_in_a_shard(load, tmp_path):
    weight = wick.quant.quantize(wick.ones(4, 32), 4)
    wick.save({"q": weight}, tmp_path / "q.safetensors")
    parts = dict.fromkeys(["q", "q:scales"], "q.safetensors")
    loaded = load("index.json", json.dumps({"weight_map": MAP | parts}).encode())
    assert wick.equal(loaded["q"].dequantize(), weight.dequantize())


@pytest.mark.parametrize("shard", ["../a", "/a", "sub/a", "..\\a", "..", ".", "", "./../a"])
def test_an_index_names_only_files_in_its_own_folder(load, refuses, shard):
    refuses("own folder", load, "index.json", json.dumps({"weight_map": {"w": shard}}).encode())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TEXT.replace('"step"', '"bias"'), "puts tensor 'bias' in 'model-00002"),
        (TEXT.replace(MAP["step"], "index.json"), "names it as a shard"),
        (TEXT.replace('"weight_map"', '"weights"'), "no .weight_map"),
        (TEXT[:-20], "damaged at byte"),
        ('{"weight_map": {"weight": 1}}', "expected a string"),
    ],
    ids=range(5),
)
def test_the_cause_of_a_refusal(load, refuses, text, cause):
    refuses(cause, load, "index.json", text.encode())


def test_shards_must_agree_on_a_quantised_matrix(tmp_path, load, refuses):
    for bits, name in enumerate(MAP.values(), 3):
        wick.save({"w": wick.quant.quantize(wick.ones(8, 32), bits)}, tmp_path / name)
    index = {"weight_map": dict(zip(["w", "w:scales"], MAP.values(), strict=True))}
    refuses("differ on .*quantized:w", load, "index.json", json.dumps(index).encode())
