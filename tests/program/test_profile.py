"""The steps of a profile: their names, counts and costs. No test depends on how long one takes."""

import json
import math
import subprocess

import pytest
import wick
from exported import export, load

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional


def steps_of(model, *inputs, **options):
    module = load(export(model, *inputs), **options)
    return wick.export.profile(module, [wick.from_dlpack(x) for x in inputs], seconds=0).steps


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize(
    "layer, shape, kind",
    [
        (nn.Linear(24, 40), (3, 5, 24), ""),
        (nn.Conv2d(8, 24, 1), (2, 8, 6, 7), "1x1"),
        (nn.Conv2d(16, 16, 3, padding=1), (1, 16, 9, 9), "3x3"),
        (nn.Conv2d(3, 16, (5, 3), stride=2), (1, 3, 12, 12), "5x3 stride 2"),
        (nn.Conv2d(16, 16, 3, groups=16), (1, 16, 9, 9), "3x3 depthwise"),
        (nn.Conv2d(8, 32, 3, groups=2), (1, 8, 9, 9), "3x3 grouped"),
        (nn.Conv1d(8, 16, 5, dilation=2), (2, 8, 30), "5 dilated"),
    ],
)
def test_a_layer_counts_the_terms_of_the_direct_method(layer, shape, kind, optimize):
    x = torch.ones(shape)
    (step,) = (step for step in steps_of(layer, x, optimize=optimize) if step.flops)
    assert step.flops == 2 * layer(x).numel() * layer.weight[0].numel()
    assert step.kernel.partition(" Winograd")[0].endswith(kind) and step.is_replayed == optimize
    assert step.target == f"aten.{step.node}.default"
    assert step.bytes >= layer(x).nbytes + layer.weight.nbytes
    assert not optimize or layer.weight.nbytes <= step.weight_bytes < step.bytes
    assert step.compute_nanoseconds > 0 and step.memory_nanoseconds > 0


def test_a_low_bit_layer_counts_its_own_bytes(tmp_path):
    whole, small = tmp_path / "whole.pt2", tmp_path / "small.pt2"
    whole.write_bytes(export(nn.Linear(256, 128), torch.ones(3, 256)))
    subprocess.run(["wick", "quantize", whole, small, "--bits", "4"], check=True)
    module = wick.export.load(small).module()
    (step,) = wick.export.profile(module, (wick.ones(3, 256),), seconds=0).steps
    assert (step.kernel, step.flops) == ("low-bit product", 2 * 3 * 128 * 256)
    assert 128 * 256 / 2 <= step.weight_bytes < 128 * 256


@pytest.mark.parametrize("is_causal, scores", [(False, 6 * 6), (True, 6 * 7 // 2)])
def test_attention_counts_the_visible_keys(is_causal, scores):
    q = torch.ones(2, 3, 6, 8)
    steps = steps_of(lambda q: F.scaled_dot_product_attention(q, q, q, is_causal=is_causal), q)
    assert sum(step.flops for step in steps) == 2 * 3 * scores * 2 * (8 + 8)


def test_bytes_leave_out_broadcasting_and_fused_temporaries():
    x, row = torch.ones(50, 40), torch.ones(40)
    (step,) = steps_of(lambda x, row: (x + row).sin().exp(), x, row)
    assert (step.node, step.kernel, step.flops) == ("add", "fused pointwise", 0)
    assert (step.bytes, step.weight_bytes) == (2 * x.nbytes + row.nbytes, 0)


def test_an_embedding_is_not_taken_to_read_its_whole_table():
    (step,) = steps_of(nn.Embedding(1000, 8), ids := torch.arange(5))
    assert (step.kernel, step.bytes) == ("embedding", 2 * 5 * 8 * 4 + ids.nbytes)


def test_the_trace_has_the_steps_end_to_end(tmp_path):
    model = nn.Sequential(nn.Linear(8, 8), nn.LayerNorm(8), nn.Softmax(-1))
    module, path = load(export(model, torch.ones(2, 8))), tmp_path / "trace.json"
    profile = wick.export.profile(module, kwargs={"input": wick.ones(2, 8)}, seconds=0, trace=path)
    events = json.loads(path.read_text())["traceEvents"]
    assert [event["name"] for event in events] == ["linear", "layer_norm", "softmax"]
    end = 0
    for event, step in zip(events, profile.steps, strict=True):
        assert (event["ph"], event["cat"], event["args"]["flops"]) == ("X", step.kernel, step.flops)
        assert (event["ts"], event["dur"]) == (step.start / 1000, step.nanoseconds / 1000)
        assert step.start >= end
        end = step.start + step.nanoseconds
    busy = sum(step.nanoseconds for step in profile.steps)
    assert profile.nanoseconds == busy + profile.gap_nanoseconds >= end


def test_buffers_and_inputs_stay_as_they_are():
    class Counter(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("calls", torch.zeros(1))

        def forward(self, x):
            return x.add_(self.calls.add_(1)) * 2

    module, x = load(export(Counter(), torch.zeros(2))), wick.zeros(2)
    wick.export.profile(module, (x,), seconds=0)
    assert x.tolist() == [0, 0] and module(x).tolist() == [2, 2]


def test_runs_that_take_another_path_are_left_out():
    def model(x):
        return torch.cond(torch.rand(()) < 0.5, lambda x: x.sin().cos(), lambda x: x.exp(), (x,))

    module = load(export(model, torch.ones(4)))
    for seed in range(6):
        wick.manual_seed(seed)
        profile = wick.export.profile(module, (wick.ones(4),), seconds=0)
        path = [step.node for step in profile.steps if step.node in ("sin", "cos", "exp")]
        assert path in (["sin", "cos"], ["sin"], ["exp"]) and math.isfinite(profile.nanoseconds)


@pytest.mark.parametrize("seconds", [-1, math.nan, math.inf])
def test_the_time_is_bounded(seconds):
    module = load(export(lambda x: x.sin(), torch.ones(1)))
    with pytest.raises((ValueError, RuntimeError), match="from 0 to 3600 seconds"):
        wick.export.profile(module, (wick.ones(1),), seconds=seconds)
