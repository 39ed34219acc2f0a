"""The examples that run exported models."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import wick
from exported import export, members_of
from PIL import Image

EXAMPLES = Path(__file__).parents[2] / "examples"
sys.path.append(str(EXAMPLES))

import export_models  # noqa: E402


def run(*words):
    return subprocess.run(words, capture_output=True, text=True, check=False)


def test_a_glider_moves_a_cell_in_four_generations():
    life = wick.export.load(EXAMPLES / "life.pt2")
    (glider, generations), _ = life.example_inputs
    assert life.module()(glider, generations).equal(glider.roll((4, 4), (0, 1)))


def test_the_stored_program_is_the_one_that_its_source_gives():
    board, generations = (torch.rand(17, 31) > 0.6).to(torch.uint8), torch.tensor(5)
    want = export_models.export_life().module()(board, generations)
    life = wick.export.load(EXAMPLES / "life.pt2").module()
    assert life(wick.from_dlpack(board), wick.tensor(5)).tolist() == want.tolist()
    members = members_of((EXAMPLES / "life.pt2").read_bytes())
    assert not any(b"export_models" in content for content in members.values())


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    import transformers  # slow to import

    folder = tmp_path_factory.mktemp("resnet")
    torch.manual_seed(0)
    names = dict(enumerate(["ant", "bee", "cow", "dog"]))
    config = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1], id2label=names
    )
    model = transformers.ResNetForImageClassification(config).eval()
    model.save_pretrained(folder)
    torch.export.save(export_models.export_resnet(folder, folder / "names.txt"), folder / "net.pt2")
    return model, folder / "net.pt2", folder / "names.txt"


def test_an_image_is_classified_as_pytorch_does(resnet, tmp_path):
    model, program, names = resnet
    pixels = np.random.default_rng(0).integers(0, 256, (256, 300, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "noise.png")
    middle = (pixels[16:240, 38:262] / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    chances = model(torch.tensor(middle).float().permute(2, 0, 1)[None]).logits[0].softmax(0)
    want = f"{chances.max():.1%}  {model.config.id2label[chances.argmax().item()]}\n"
    assert run("wick-classify", program, names, tmp_path / "noise.png").stdout == want


def test_fine_tuning_changes_only_the_chosen_parameters(tmp_path):
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(4, 64), torch.nn.ReLU(), torch.nn.Linear(64, 2))
    inputs = torch.randn(200, 4) * 3
    labels = (inputs[:, 0] > 0).long()
    paths = [tmp_path / name for name in ("model.pt2", "data.npz", "tuned.pt2")]
    paths[0].write_bytes(export(model, inputs[:2], free=({0: torch.export.Dim.AUTO},)))
    np.savez(paths[1], inputs=inputs, labels=labels)
    done = run("wick-fine-tune", *paths, "2.")
    assert (done.returncode, done.stdout.count("loss")) == (0, 10), done.stderr

    tuned = torch.export.load(paths[2]).module()
    before, after = ((m(inputs).argmax(1) == labels).float().mean() for m in (model, tuned))
    assert before < 0.8 < 0.9 < after
    assert tuned.state_dict()["0.weight"].equal(model[0].weight)


def test_mistakes_get_one_line(resnet, tmp_path):
    _, program, names = resnet
    Image.new("RGB", (1, 1)).save(image := tmp_path / "dot.png")
    for words, complaint in [
        (["wick-classify", program, names, names], "cannot read the image"),
        (["wick-classify", program, tmp_path / "absent", image], "cannot read the label"),
        (["wick-classify", names, names, image], "names.txt"),
        (["wick-fine-tune", program, names, tmp_path / "out.pt2", "head"], "no such parameters"),
    ]:
        done = run(*words)
        assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
        assert complaint in done.stderr
