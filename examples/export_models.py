"""Exports the models that the other examples run. Only this step needs PyTorch.

    python export_models.py resnet resnet.pt2      also writes the classes' names, to resnet.txt
    python export_models.py life life.pt2

The ResNet needs the transformers package. --model takes a folder or a name on the Hugging Face hub.
"""

import argparse
from pathlib import Path

import torch
import torch.nn.functional as F
from torch.export import Dim, ExportedProgram


class Life(torch.nn.Module):
    """Conway's Game of Life, on a board whose edges wrap around."""

    def forward(self, board: torch.Tensor, generations: torch.Tensor) -> torch.Tensor:
        def step(left: torch.Tensor, board: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
            wrapped = F.pad(board[None].float(), (1, 1, 1, 1), mode="circular")
            around = F.conv2d(wrapped, torch.ones(1, 1, 3, 3))[0] - board
            return left - 1, ((around == 3) | (around + board == 3)).to(board.dtype)

        result: torch.Tensor
        _, result = torch.while_loop(lambda left, _: left > 0, step, (generations, board))
        return result


def export_life() -> ExportedProgram:
    glider = torch.zeros(8, 10, dtype=torch.uint8)
    glider[[0, 1, 2, 2, 2], [1, 2, 0, 1, 2]] = 1
    free = {"board": {0: Dim.AUTO, 1: Dim.AUTO}, "generations": None}
    program = torch.export.export(Life(), (glider, torch.tensor(16)), dynamic_shapes=free)
    for module in program.graph_module.modules():  # or the file would hold this source's path
        for node in module.graph.nodes:
            node.meta = {key: value for key, value in node.meta.items() if key == "val"}
    return program


def export_resnet(name: str, labels: Path) -> ExportedProgram:
    from transformers import AutoModelForImageClassification

    model = AutoModelForImageClassification.from_pretrained(name).eval()
    names = model.config.id2label
    labels.write_text("".join(f"{names[i]}\n" for i in range(len(names))), "utf-8")
    images = torch.zeros(2, 3, 224, 224)  # a size of 1 could not be left free
    return torch.export.export(model, (images,), dynamic_shapes=({0: Dim.AUTO},))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("kind", choices=["resnet", "life"])
    parser.add_argument("output", type=Path)
    parser.add_argument("--model", default="microsoft/resnet-50")
    options = parser.parse_args()
    labels = options.output.with_suffix(".txt")
    program = export_life() if options.kind == "life" else export_resnet(options.model, labels)
    torch.export.save(program, options.output)


if __name__ == "__main__":
    main()
