"""wick run, and wick inspect on a program."""

import itertools
import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from exported import export, meta, node, pack, program, tensor

torch = pytest.importorskip("torch")


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.tensor([1.0, 10.0]))
        self.register_buffer("calls", torch.zeros((), dtype=torch.int64))

    def forward(self, x, n):
        self.calls += 1
        torch._assert_async(self.calls < 2)
        return {"scaled": x.add_(n) * self.scale, "calls": self.calls + 0}


@pytest.fixture(scope="module")
def model():
    free = {"x": {0: torch.export.Dim("rows", max=9)}, "n": torch.export.Dim.DYNAMIC}
    return export(Model(), torch.zeros(2, 2), 3, free=free)


@pytest.fixture(autouse=True)
def folder_with_files(tmp_path, monkeypatch, model):
    monkeypatch.chdir(tmp_path)
    Path("model.pt2").write_bytes(model)
    np.save("x.npy", np.ones((1, 2), np.float32))


def wick(*words, status=0):
    done = subprocess.run(["wick", *words], capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    return done


def test_outputs_are_saved_by_name_and_timing_does_not_change_them():
    done = wick("run", "model.pt2", "n=4", "x=x.npy", "-o", "out.npz", "--time")
    saved = {name: array.tolist() for name, array in np.load("out.npz").items()}
    assert saved == {"scaled": [[5, 50]], "calls": 1}
    assert re.fullmatch(
        r"loading: .* ms\nfirst run: .* ms\nbest of \d+ more runs: .* ms\n", done.stderr
    )
    assert np.load("x.npy").tolist() == [[1, 1]]


@pytest.mark.parametrize("inputs", [[], ["n=4", "x=x.npy"]])
def test_a_profile_does_not_change_the_outputs(inputs):
    done = wick("run", "model.pt2", *inputs, "--profile")
    assert done.stdout == wick("run", "model.pt2", *inputs).stdout
    summary, kernels, layers = done.stderr.split("\n\n")
    assert re.match(r"fastest of \d+ runs: .*\n\d+ steps, .* between them\nlimits of ", summary)
    steps = int(summary.splitlines()[1].split()[0])
    for table in kernels, layers:
        heading, *rows = table.splitlines()
        end = heading.index("steps") + len("steps")
        assert sum(int(row[:end].split()[-1]) for row in rows) == steps
    assert re.search(r" mul +pointwise +\[", layers)
    assert re.search(r" add_ \(interpreted\)", kernels)


def test_every_layer_is_listed_on_request_and_names_stay_text():
    names = ["x", 'a"\\\x1b[2J\né', *(f"sum{i}" for i in range(30))]
    axis = {"as_int": 0}
    nodes = [
        node("aten.cumsum.default", tensor(name), self=tensor(source), dim=axis) | {"name": name}
        for source, name in itertools.pairwise(names)
    ]
    graph = program({"x": meta(1, 2)}, nodes, tensor(names[-1]), output_meta=meta(1, 2))
    Path("sums.pt2").write_bytes(pack(graph))
    assert "and 11 more" in wick("run", "sums.pt2", "x=x.npy", "--profile").stderr
    listed = wick("run", "sums.pt2", "x=x.npy", "--all-layers", "--trace", "trace.json").stderr
    assert 'a"\\\\x1b[2J\\x0aé' in listed and "\x1b" not in listed
    assert re.findall(r"sum\d+", listed) == names[2:]
    events = json.loads(Path("trace.json").read_bytes())["traceEvents"]
    assert [event["name"] for event in events] == names[1:]


def test_a_trace_replaces_no_input():
    Path("model.json").write_bytes(before := Path("model.pt2").read_bytes())
    assert "is the program" in wick("run", "model.json", "--trace", "model.json", status=1).stderr
    assert Path("model.json").read_bytes() == before


def test_with_no_inputs_the_samples_are_used():
    printed = wick("run", "model.pt2").stdout
    assert re.fullmatch(r"scaled:\ntensor\(\[\[ 3\., 30\.\],.*calls:\ntensor\(1\)\n", printed, re.S)


@pytest.mark.parametrize(
    "words, status, message",
    [
        ("", 2, "run needs a program"),
        ("absent.pt2", 1, "absent.pt2.*No such file"),
        ("x.npy", 1, "x.npy"),
        ("model.pt2 x=x.npy", 1, "input 'n' is missing"),
        ("model.pt2 y=x.npy n=1", 1, "no input named 'y'; it takes 2: 'x', 'n'"),
        ("model.pt2 x=x.npy n=0.5", 1, "'n' must be one int64"),
        ("model.pt2 -o out.npy", 1, "has 2 outputs"),
        ("model.pt2 --trace out.npz", 2, "must end in .json"),
        ("model.pt2 --trace a.json --trace b.json", 2, "only one trace"),
        ("model.pt2 --trace absent/out.json -o out.npz", 1, "absent/out.json.*No such file"),
        ("model.pt2 x=x.npy --profile --trace out.json", 1, "input 'n' is missing"),
        ("model.pt2 --model other", 1, "other"),
    ],
)
def test_a_mistake_is_named(words, status, message):
    assert re.search(message, wick("run", *words.split(), status=status).stderr)
    assert not list(Path().glob("out.*"))


@pytest.mark.parametrize("name", ["model.pt2", "renamed.bin"])
def test_inspect(name):
    Path("model.pt2").rename(name)
    printed = wick("inspect", name).stdout
    for line in [
        r"x +float32 +\[s\d+, 2\] +written",
        r"n +int64 +a number",
        r"x.size\(0\) <= 9",
        r"scaled +float32 +\[s\d+, 2\]",
        r"scale +float32 +\[2\] +parameter",
        r"calls +int64 +\[\] +buffer, written",
        r"aten.mul.Tensor +1",
        "wick has all of its operators",
    ]:
        assert re.search(f"^{line}$", printed, re.M), line


def test_inspect_lists_what_is_missing_as_plain_text():
    graph = program({"x\x1b": meta(2)}, [node("mine.warp\x1b[2J", tensor("y"))], tensor("y"))
    Path("odd.pt2").write_bytes(pack(graph))
    printed = wick("inspect", "odd.pt2").stdout
    assert printed.endswith("wick lacks these operators:\n  mine.warp\\x1b[2J\n")
    assert "\x1b" not in printed
