"""The command on a published model's weights."""

import subprocess

import numpy as np
import pytest
import safetensors.torch
import torch


@pytest.mark.slow
def test_eval_on_gpt2_agrees_with_pytorch(tmp_path):
    import huggingface_hub  # slow to import, and the other tests can do without it

    path = huggingface_hub.hf_hub_download("openai-community/gpt2", "model.safetensors")
    out = tmp_path / "out.npy"
    command = ["wick", "eval", "sinh(sin(w)) * 0.5", f"w={path}:wte.weight", "-o", out]
    subprocess.run(command, check=True)

    weight = safetensors.torch.load_file(path)["wte.weight"]
    expected = torch.sinh(torch.sin(weight)) * 0.5
    torch.testing.assert_close(torch.from_numpy(np.load(out)), expected, rtol=5e-7, atol=0)
