"""examples/train: it learns, it resumes, and its twin in Python follows PyTorch."""

import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import wick

FOLDER = Path(__file__).parents[2] / "examples" / "train"
sys.path.append(str(FOLDER))

import digit_network  # noqa: E402


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    path = tmp_path_factory.mktemp("digits") / "digits.safetensors"
    subprocess.run([sys.executable, FOLDER / "export_digits.py", path], check=True)
    return path


def train(*words):
    return subprocess.run(["wick-train", *words], capture_output=True, text=True, check=False)


def test_it_reads_held_out_digits(digits):
    done = train(digits)
    assert float(re.search(r"([\d.]+)% of 360 held-out digits", done.stdout)[1]) >= 97, done


def test_an_interrupted_run_resumes_to_the_same_bits(digits, tmp_path):
    whole, resumed = tmp_path / "whole.safetensors", tmp_path / "resumed.safetensors"
    command = ["wick-train", digits, "--seed", "7", "--epochs", "1000", "--checkpoint", resumed]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline().startswith("epoch 1: loss ")
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert process.returncode == 130
    steps = wick.load(resumed)["steps"].item()
    epochs = str(steps // 23 + 1)
    done = train(digits, "--epochs", epochs, "--checkpoint", resumed)
    assert done.stdout.startswith(f"resuming after {steps} steps")
    train(digits, "--seed", "7", "--epochs", epochs, "--checkpoint", whole)
    assert whole.read_bytes() == resumed.read_bytes()


def test_the_program_and_its_twin_take_the_same_steps(digits, tmp_path):
    train(digits, "--epochs", "1", "--checkpoint", tmp_path / "c.safetensors")
    data, weights = wick.load(digits), digit_network.initial_weights(0)
    optimiser = digit_network.AdamW([w.requires_grad_() for w in weights.values()])
    generator = wick.Generator().manual_seed(0).set_offset(len(weights))
    for some in wick.randperm(len(data["train.labels"]), generator=generator).split(64):
        batch = data["train.images"][some], data["train.labels"][some]
        digit_network.train_on(wick, weights, optimiser, *batch)
    saved = wick.load(tmp_path / "c.safetensors")
    wick.testing.assert_close(weights, {name: saved[name] for name in weights})


def test_mistakes_get_one_line(digits, tmp_path):
    other = tmp_path / "other.safetensors"
    wick.save(
        {name: x[..., :4] if x.ndim > 1 else x for name, x in wick.load(digits).items()}, other
    )
    train(other, "--epochs", "1", "--checkpoint", tmp_path / "c.safetensors")
    for words, message in [
        ([], "needs one file"),
        ([tmp_path / "missing"], "No such file"),
        ([digits, "--epochs", "many"], "--epochs takes a whole number"),
        ([digits, "--device", "abacus"], "abacus"),
        ([digits, "--checkpoint", digits], "steps"),
        ([digits, "--checkpoint", tmp_path / "c.safetensors"], "of another network"),
    ]:
        done = train(*words)
        assert done.returncode == 1 and re.fullmatch(f"wick-train: .*{message}.*\n", done.stderr)


# In float32, a rounding now and then tips a relu or a pool the other way, and the runs then drift.
@pytest.mark.parametrize(
    "dtype, tolerance", [("float32", 1e-3), pytest.param("float64", 1e-10, marks=pytest.mark.slow)]
)
def test_the_loss_follows_pytorch_for_50_steps(digits, dtype, tolerance):
    data = {name: x.numpy() for name, x in wick.load(digits).items()}
    images, labels = data["train.images"].astype(dtype), data["train.labels"]

    def losses(T):
        weights = {
            name: T.from_numpy(w.numpy().astype(dtype)).requires_grad_()
            for name, w in digit_network.initial_weights(0).items()
        }
        optimiser = digit_network.optimiser_for(T, list(weights.values()))
        for some in np.random.default_rng(0).integers(0, len(labels), (50, 64)):
            batch = T.from_numpy(images[some]), T.from_numpy(labels[some])
            yield digit_network.train_on(T, weights, optimiser, *batch)

    ours = list(losses(wick))
    assert ours == pytest.approx(list(losses(torch)), abs=tolerance) and ours[-1] < ours[0] / 2
