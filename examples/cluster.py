"""wick over the blocks of a Dask array that no single worker could hold.

    python examples/cluster.py                  two local workers
    python examples/cluster.py --scheduler ADDRESS       a cluster of your own

It needs dask[array,distributed]. Each block is a NumPy array, which wick reads and returns without
a copy, unless it arrives from another worker misaligned. The quantised layer travels to the workers
as it lies in memory, and the program that PyTorch exported as the bytes of its file.
"""

import argparse
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np
import wick
from dask.distributed import Client
from numpy.typing import NDArray

Block = NDArray[np.float32]
INPUTS, OUTPUTS, BLOCK_ROWS = 512, 16, 4096
LIFE, BOARD_ROWS, GENERATIONS = Path(__file__).with_name("life.pt2"), 256, 2


def read_block(number: int) -> Block:
    """Stands for reading a file. It can be done again, so a lost worker loses nothing."""
    generator = wick.Generator().manual_seed(number)
    return wick.normal(3.0, 2.0, (BLOCK_ROWS, INPUTS), generator=generator).numpy()


def activate(block: Block) -> Block:
    return wick.as_tensor(block).sin().sinh_().numpy()


def project(block: Block, weight: wick.quant.Quantized) -> Block:
    return wick.quant.linear(wick.as_tensor(block), weight).numpy()


def count_survivors(block: Block, life: wick.export.Module) -> int:
    """The cells that live after a few generations, from the large numbers of the block's top."""
    board = (wick.as_tensor(block)[:BOARD_ROWS] > 4).to(wick.uint8)
    return int(life(board, wick.tensor(GENERATIONS)).sum())


@dataclass(frozen=True)
class Moments:
    """Of each column of some rows. `squares` is the sum of the squared distances from the mean."""

    count: int
    mean: wick.Tensor
    squares: wick.Tensor

    @staticmethod
    def of(block: Block) -> "Moments":
        variance, mean = wick.var_mean(wick.as_tensor(block), 0, correction=0)
        return Moments(len(block), mean.double(), variance.double() * len(block))

    def merged(self, other: "Moments") -> "Moments":
        """By Chan, Golub and LeVeque's rule, which a large mean does not spoil."""
        count, gap = self.count + other.count, other.mean - self.mean
        squares = self.squares + other.squares + gap * gap * (self.count * other.count / count)
        return Moments(count, self.mean + gap * (other.count / count), squares)


def variance_of(parts: list[Moments]) -> wick.Tensor:
    whole = reduce(Moments.merged, parts)
    return (whole.squares / (whole.count - 1)).float()


def make_layer() -> wick.quant.Quantized:
    generator = wick.Generator().manual_seed(2**32)
    return wick.quant.quantize(wick.randn(OUTPUTS, INPUTS, generator=generator) / 16, bits=4)


def plan(blocks: int, weight: wick.quant.Quantized) -> tuple[Any, Any, Any]:
    """Each column's variance after the activation, the program's count, and the layer's output.

    Nothing runs yet.
    """
    empty = np.empty((0, 0), np.float32)
    reads = [dask.delayed(read_block)(number) for number in range(blocks)]
    rows = da.concatenate([da.from_delayed(r, (BLOCK_ROWS, INPUTS), meta=empty) for r in reads])
    active = rows.map_blocks(activate, meta=empty)
    parts = [dask.delayed(Moments.of)(b) for b in active.to_delayed(optimize_graph=False).flat]
    outputs = active.map_blocks(project, weight, chunks=(BLOCK_ROWS, OUTPUTS), meta=empty)
    life = wick.export.load(LIFE).module()
    survivors = dask.delayed(sum)([dask.delayed(count_survivors)(read, life) for read in reads])
    return dask.delayed(variance_of)(parts), survivors, outputs


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--scheduler", help="a cluster whose workers have wick")
    parser.add_argument("--blocks", type=int, default=128, help="of 8 MB each")
    options = parser.parse_args()
    if options.blocks < 1:
        parser.error("--blocks must be at least 1")
    local = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "memory_limit": "500MB",
        "dashboard_address": None,
    }
    with Client(options.scheduler) if options.scheduler else Client(**local):
        variance, survivors, outputs = dask.compute(*plan(options.blocks, make_layer()))
    print(f"{options.blocks * BLOCK_ROWS * INPUTS * 4 / 1e6:.0f} MB")
    print("variances", variance[:4])
    print("outputs", wick.as_tensor(outputs))
    print("survivors", survivors)


if __name__ == "__main__":
    main()
