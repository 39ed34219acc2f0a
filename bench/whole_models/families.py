"""Eight models with random weights, of other families than the published ones."""

import itertools
from typing import Any

import torch
import torch.nn.functional as F
import transformers
from model_zoo import images, tokens, untrained
from torch import Tensor, nn

VOCABULARY = 8000  # its size affects only that of the files


def t5_encoder() -> nn.Module:
    """As t5-small. With fused attention, PyTorch fails to export it to ONNX."""
    config = transformers.T5Config(
        vocab_size=VOCABULARY, use_cache=False, attn_implementation="eager"
    )
    return transformers.T5EncoderModel(config)


def deberta() -> nn.Module:
    """As deberta-v3-xsmall."""
    return untrained(
        "deberta-v2",
        vocab_size=VOCABULARY,
        hidden_size=384,
        intermediate_size=1536,
        num_hidden_layers=12,
        num_attention_heads=6,
        relative_attention=True,
        position_buckets=256,
        max_relative_positions=512,
        max_position_embeddings=4096,  # only a limit on the length, since positions are relative
        pos_att_type=["p2c", "c2p"],
        share_att_key=True,
        norm_rel_ebd="layer_norm",
        position_biased_input=False,
    )


def gpt_neox() -> nn.Module:
    """As pythia-70m, without its output layer."""
    return untrained(
        "gpt_neox",
        vocab_size=VOCABULARY,
        hidden_size=512,
        intermediate_size=2048,
        num_hidden_layers=6,
        num_attention_heads=8,
        use_cache=False,
    )


def poolformer() -> nn.Module:
    """As poolformer-s12. The usual first scale would hide each layer from the check of results."""
    return untrained("poolformer", layer_scale_init_value=0.5)


class DenseLayer(nn.Module):
    def __init__(self, channels: int, growth: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *activated(channels),
            nn.Conv2d(channels, 4 * growth, 1, bias=False),
            *activated(4 * growth),
            nn.Conv2d(4 * growth, growth, 3, padding=1, bias=False),
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([x, self.layers(x)], 1)


def activated(channels: int) -> list[nn.Module]:
    return [nn.BatchNorm2d(channels, momentum=1), nn.ReLU()]


def densenet() -> nn.Module:
    """DenseNet-121."""
    channels, growth = 64, 32
    layers = [
        nn.Conv2d(3, channels, 7, 2, 3, bias=False),
        *activated(channels),
        nn.MaxPool2d(3, 2, 1),
    ]
    for block, depth in enumerate([6, 12, 24, 16]):
        if block:
            layers += [*activated(channels), nn.Conv2d(channels, channels // 2, 1, bias=False)]
            layers.append(nn.AvgPool2d(2))
            channels //= 2
        layers += [DenseLayer(channels + i * growth, growth) for i in range(depth)]
        channels += depth * growth
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 1000)]
    return nn.Sequential(*layers, *activated(channels), *head)


def decoder() -> nn.Module:
    """A generator in the manner of DCGAN, for images of 64 by 64 pixels."""
    layers = [nn.ConvTranspose2d(100, 512, 4, bias=False), *activated(512)]
    for inputs, outputs in itertools.pairwise([512, 256, 128, 64]):
        layers += [nn.ConvTranspose2d(inputs, outputs, 4, 2, 1, bias=False), *activated(outputs)]
    return nn.Sequential(*layers, nn.ConvTranspose2d(64, 3, 4, 2, 1), nn.Tanh())


class TemporalBlock(nn.Module):
    """Two causal convolutions and a residual."""

    def __init__(self, channels: int, dilation: int) -> None:
        super().__init__()
        self.padding = (2 * dilation, 0)
        self.layers = nn.ModuleList(
            nn.Conv1d(channels, channels, 3, dilation=dilation) for _ in range(2)
        )

    def forward(self, x: Tensor) -> Tensor:
        y = x
        for layer in self.layers:
            y = layer(F.pad(y, self.padding)).relu()
        return (x + y).relu()


def tcn() -> nn.Module:
    blocks = (TemporalBlock(64, 2**level) for level in range(8))
    return nn.Sequential(nn.Conv1d(8, 64, 1), *blocks, nn.Conv1d(64, 10, 1))


def perceptron(*widths: int) -> nn.Sequential:
    pairs = itertools.pairwise(widths)
    return nn.Sequential(*(layer for pair in pairs for layer in (nn.Linear(*pair), nn.ReLU())))


class Recommender(nn.Module):
    """In the manner of DLRM: the products of each pair of embeddings go to a perceptron."""

    def __init__(self, tables: int = 26, width: int = 32) -> None:
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(VOCABULARY, width) for _ in range(tables))
        self.bottom = perceptron(13, 512, 256, width)
        rows, columns = torch.tril_indices(tables + 1, tables + 1, -1)
        self.pairs = nn.Buffer(rows * (tables + 1) + columns)
        self.top = perceptron(width + len(rows), 512, 256).append(nn.Linear(256, 1))

    def forward(self, dense: Tensor, ids: Tensor) -> Tensor:
        x = self.bottom(dense)
        features = torch.stack([x, *(table(row) for table, row in zip(self.tables, ids))], 1)
        products = (features @ features.mT).flatten(1)[:, self.pairs]
        return self.top(torch.cat([x, products], 1)).sigmoid()


def calibrated(model: nn.Module, *shape: int) -> tuple[nn.Module, dict[str, Any]]:
    """Gives the batch norms the statistics of one input, so that no layer's result fades."""
    with torch.no_grad():
        model.train()(x := torch.randn(shape))
    return model, {"input": x}


FAMILIES = {
    "t5-encoder": lambda: (t5_encoder(), tokens(2, 48, VOCABULARY)),
    "deberta-v3": lambda: (deberta(), tokens(1, 128, VOCABULARY)),
    "gpt-neox": lambda: (gpt_neox(), tokens(1, 200, VOCABULARY)),
    "poolformer": lambda: (poolformer(), images()),
    "densenet-121": lambda: calibrated(densenet(), 1, 3, 224, 224),
    "dcgan": lambda: calibrated(decoder(), 8, 100, 1, 1),
    "tcn": lambda: (tcn(), {"input": torch.randn(1, 8, 4000)}),
    "dlrm": lambda: (
        Recommender(),
        {"dense": torch.randn(512, 13), "ids": torch.randint(VOCABULARY, (26, 512))},
    ),
}
TAKE_ANY_LENGTH = ("t5-encoder", "deberta-v3", "gpt-neox", "tcn")
