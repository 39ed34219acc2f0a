"""Finds the uneven levels of src/quant/rotated.c, and prints them with their relative RMS error.

Rotated weights are nearly Gaussian. Each group of them gets the best of many scales of either
sign. A local search then moves one level at a time, among the whole numbers of 6 bits.
"""

import numpy as np
from numpy.typing import NDArray

LOWEST, HIGHEST = -32, 31
GROUPS, GROUP_SIZE, SCALES = 4000, 32, 32

Floats = NDArray[np.float32]


def error(weights: Floats, levels: list[int]) -> float:
    """Tries the scales that src/cpu/lowbit/kernels/fit.c does."""
    spread = len(levels) ** -0.5
    sizes = (1 + spread * (1.75 * np.arange(SCALES) / SCALES - 1)) * np.resize([1, -1], SCALES)
    units = np.abs(weights).max(1, keepdims=True) * 2 / (levels[-1] - levels[0])
    scales = (units * sizes).astype(np.float32)[..., None]
    halves = np.arange(2 * LOWEST, 2 * HIGHEST + 2) / 2 + 0.25
    nearest = np.float32(levels)[np.abs(halves[:, None] - levels).argmin(1)]
    places = np.clip(2 * (weights[:, None] / scales - LOWEST), 0, len(halves) - 1).astype(np.int32)
    squares = np.square(weights[:, None] - nearest[places] * scales).sum(2).min(1)
    return float(np.sqrt(squares.sum() / np.square(weights).sum()))


def search(weights: Floats, levels: list[int]) -> tuple[list[int], float]:
    """A move shifts a level and all those on one side of it, or that level alone."""
    count, best = len(levels), error(weights, levels)
    runs = [run for i in range(count) for run in (range(i, i + 1), range(i + 1), range(i, count))]
    while True:
        before = best
        for run in runs:
            for step in (-1, 1):
                moved = [level + step * (i in run) for i, level in enumerate(levels)]
                if moved[0] < LOWEST or moved[-1] > HIGHEST or len(set(moved)) < count:
                    continue
                if (found := error(weights, moved)) < best:
                    levels, best = moved, found
        if best == before:
            return levels, best


def main() -> None:
    weights = np.random.default_rng(0).standard_normal((GROUPS, GROUP_SIZE), np.float32)
    for bits in (2, 3, 4):
        even = np.linspace(-1, 0.9, 2**bits)
        start = np.round(-LOWEST * even * (0.7 + 0.3 * even**2)).astype(int).tolist()
        print(bits, *search(weights, start))


if __name__ == "__main__":
    main()
