"""Writes first corpora of graphs, images and formulas, for program.c, into a folder."""

import json
import sys
from pathlib import Path

import torch
import wick
from torch._higher_order_ops import scan

sys.path.append(str(Path(__file__).parents[1] / "support"))

from exported import export, graph_of

FORMULAS = [
    "GL['x'].size()[0] % 2 == 0 and not 1 < L['x'].stride()[1] <= 2 or L['x'].storage_offset()",
    "Gmax(1, math.floor(2.5e0 * L['flat_args'][0].size()[1])) ** 2 >> 1 if True else -inf // 3",
    "SAdd(Mul(Integer(2), Symbol('s1', positive=True)), FloorDiv(Symbol('s0'), Integer(-3)))",
    "SMax(Pow(s0, Integer(2)), TruncToInt(IntTrueDiv(s0, 2)), Where(Eq(s0, 1), 2, Mod(s0, 3)))",
    "R2*s0 + 1 | 3 ^ s1 << 1",
]


class Model(torch.nn.Module):
    """Has the weights that program.c supplies."""

    def __init__(self, function):
        super().__init__()
        self.w, self.function = torch.nn.Parameter(torch.ones(2)), function
        self.register_buffer("total", torch.zeros(2))

    def forward(self, x):
        return self.function(x, self.w, self.total)


def in_modes(x, w, total):
    with torch.no_grad(), torch.autocast("cpu"):
        return {"y": x @ w, "z": [x.shape[0] // 2, None]}


FUNCTIONS = [
    lambda x, w, total: total.add_(x[0]) * w,
    lambda x, w, total: torch.cat(x.split(1, 1)).view(x.shape[0] * 2).as_strided((2,), (1,)),
    lambda x, w, total: x[:, w.long()].to(torch.float64).max(0)[1].sum().item(),
    lambda x, w, total: torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,)),
    lambda x, w, total: scan(lambda a, row: (a + row, a * row), total.clone(), x),
    in_modes,
]


def without_metadata(value):
    if isinstance(value, dict):
        unread = ("metadata", "device", "requires_grad", "storage_offset", "layout")
        return {key: without_metadata(item) for key, item in value.items() if key not in unread}
    return list(map(without_metadata, value)) if isinstance(value, list) else value


def main(folder):
    graphs, formulas = folder / "graph", folder / "formula"
    graphs.mkdir(parents=True, exist_ok=True)
    formulas.mkdir(exist_ok=True)
    for number, text in enumerate(FORMULAS):
        (formulas / str(number)).write_text(text)
    weight = wick.arange(33 * 40.0).reshape(33, 40).sin()  # of the layer in layer_archive.h
    for bits, group_size, rule in (8, 32, "search"), (3, 12, "asymmetric"), (4, 64, "symmetric"):
        matrix = wick.quant.quantize(weight, bits, group_size, rule=rule)
        (graphs / f"image{bits}").write_bytes(matrix.__reduce_ex__(4)[1][0])
    for number, function in enumerate(FUNCTIONS):
        free = ({0: torch.export.Dim.AUTO},)
        data = export(Model(function), torch.ones(4, 2), free=free, decomposed=number == 0)
        text = json.dumps(without_metadata(graph_of(data)), separators=(",", ":"))
        (graphs / str(number)).write_text(text)


main(Path(sys.argv[1]))
