"""The programs of examples/ beside PyTorch: on small random weights, and on the published ones."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import tokenizers
import torch
import wick
from PIL import Image

EXAMPLES = Path(__file__).parents[2] / "examples"
sys.path.append(str(EXAMPLES))

import classify_images  # noqa: E402
import embed_sentences  # noqa: E402
from model_files import model_file  # noqa: E402

SENTENCES = ["a cat sits on the mat", "the cat", "", "a mat on a cat " * 60]


@pytest.fixture(scope="module")
def reference():
    import reference_models  # slow to import, and the other tests can do without it

    return reference_models


def randomised(model):
    """Its weights, with no bias of 0 or scale of 1 left to hide a mistake."""
    weights = model.state_dict()
    return {k: w + torch.rand(w.shape) / 4 if w.ndim == 1 else w for k, w in weights.items()}


@pytest.fixture(scope="module")
def small_bert(reference, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bert")
    torch.manual_seed(0)
    config = reference.transformers.BertConfig(
        vocab_size=9,
        hidden_size=24,
        num_hidden_layers=2,
        num_attention_heads=3,
        intermediate_size=40,
        max_position_embeddings=80,
        initializer_range=0.3,
    )
    config.to_json_file(folder / "config.json")
    weights = randomised(reference.transformers.BertModel(config))
    safetensors.torch.save_file(weights, folder / "model.safetensors")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "a", "cat", "on", "the", "mat"]
    tokenizer = tokenizers.BertWordPieceTokenizer({word: i for i, word in enumerate(words)})
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "sentence_bert_config.json").write_text('{\r\n"max_seq_length": 80}', "utf-8-sig")
    return str(folder)


@pytest.fixture(scope="module")
def small_resnet(reference, tmp_path_factory):
    folder = tmp_path_factory.mktemp("resnet")
    torch.manual_seed(0)
    weights = randomised(reference.blank_resnet18(width=8, classes=4))
    renamed = {reference.timm_name(name): weight for name, weight in weights.items()}
    safetensors.torch.save_file(renamed, folder / "model.safetensors")
    preparation = {
        "input_size": [3, 64, 64],
        "crop_pct": 0.8,
        "interpolation": "bicubic",
        "mean": [0.5, 0.25, 0],
        "std": [0.5, 0.25, 1],
    }
    config = {"architecture": "resnet18", "num_classes": 4, "pretrained_cfg": preparation}
    (folder / "config.json").write_text(json.dumps(config), "utf-8-sig")
    return str(folder)


def files_of(model):
    return model_file(model, "config.json"), model_file(model, "model.safetensors")


def check_embeddings(reference, model):
    encoder = embed_sentences.SentenceEncoder(model)
    inputs = encoder.tokenize(SENTENCES)
    want = reference.sentence_encoder(*files_of(model))(*map(torch.from_dlpack, inputs))
    torch.testing.assert_close(torch.from_dlpack(encoder(*inputs)), want, rtol=0, atol=1e-5)
    return want


def check_logits(reference, model):
    resnet = classify_images.ResNet(model)
    noise = np.random.default_rng(0).integers(0, 256, (200, 310, 3), np.uint8)
    pictures = [Image.fromarray(noise), Image.effect_mandelbrot((300, 400), (-2, -2, 1, 2), 60)]
    images = wick.stack([resnet.prepare(picture) for picture in pictures])
    want = reference.resnet18(*files_of(model))(torch.from_dlpack(images))
    torch.testing.assert_close(torch.from_dlpack(resnet(images)), want, rtol=0, atol=1e-4)


def run(program, *arguments):
    command = [sys.executable, EXAMPLES / program, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_similarities_on_random_weights(reference, small_bert):
    want = check_embeddings(reference, small_bert)
    lines = run("embed_sentences.py", "--model", small_bert, *SENTENCES).stdout.splitlines()
    printed = [float(line.split()[0]) for line in lines]
    assert printed == pytest.approx((want @ want[0]).tolist(), abs=1e-3)


def test_logits_on_random_weights(reference, small_resnet):
    check_logits(reference, small_resnet)


@pytest.mark.slow
def test_embeddings_on_the_published_weights(reference):
    check_embeddings(reference, embed_sentences.DEFAULT_MODEL)


@pytest.mark.slow
def test_logits_on_the_published_weights(reference):
    check_logits(reference, classify_images.DEFAULT_MODEL)


def test_an_image_is_cropped_to_its_middle_and_scaled(small_resnet):
    pixels = np.zeros((80, 120, 3), np.uint8)
    pixels[8:72, 28:92] = np.random.default_rng(0).integers(1, 256, (64, 64, 3))
    got = classify_images.ResNet(small_resnet).prepare(Image.fromarray(pixels))
    want = (pixels[8:72, 28:92] / 255 - [0.5, 0.25, 0]) / [0.5, 0.25, 1]
    np.testing.assert_allclose(got.numpy(), want.transpose(2, 0, 1), atol=1e-6)


def test_classes_are_printed_by_name_and_likeliest_first(small_resnet, tmp_path):
    image, labels = tmp_path / "gradient.png", tmp_path / "labels.txt"
    Image.radial_gradient("L").save(image)
    labels.write_text("ant\nbee\ncow\n")
    resnet = classify_images.ResNet(small_resnet)
    order = resnet(resnet.prepare(Image.radial_gradient("L"))[None])[0].argsort(descending=True)
    printed = run("classify_images.py", "--model", small_resnet, "--labels", labels, image).stdout
    names = [line.partition("%  ")[2] for line in printed.splitlines()[1:]]
    assert names == [["ant", "bee", "cow", "class 3"][i] for i in order.tolist()]


def test_mistakes_get_one_line(small_bert, small_resnet, tmp_path):
    for program, model, argument, complaint in [
        ("embed_sentences.py", tmp_path, "a", "has no config.json"),
        ("embed_sentences.py", small_resnet, "a", "is not a BERT model"),
        ("classify_images.py", small_bert, "a.png", "is not timm's resnet18"),
        ("classify_images.py", small_resnet, __file__, "cannot identify image file"),
        ("classify_images.py", tmp_path / "absent", "a.png", "is no folder"),
    ]:
        done = run(program, "--model", model, argument)
        assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
        assert complaint in done.stderr
