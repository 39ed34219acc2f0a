"""Draws the README's chart:  chart.py MODELS SWEEP SVG

MODELS holds the tables that models.py printed, and SWEEP is what `sweep.py --json` saved. Every
model has a bar, and every row of the sweep counts in one.
"""

import json
import statistics
import sys
from pathlib import Path

# By the files of ops/. Any that is not named here counts as pointwise.
GROUPS = {
    "Pointwise": "",
    "Reductions and scans": "reductions scans calculus",
    "Sorting and indexing": "sorting indexing",
    "Copies and factories": "copies rearranging factories",
    "Views": "views",
    "Random numbers": "random",
    "Matrix products": "matmul",
    "Linear algebra": "linalg",
    "Fourier transforms": "fourier windows",
    "Convolution": "convolution",
    "Pooling and sampling": "pooling sampling",
    "Other layers": "layers normalization attention sequences",
    "Losses": "losses margins",
}
LABEL, BARS, PANEL, TOP, ROW = 150, 190, 390, 62, 21


def read_models(report: str) -> dict[str, float]:
    rows = (line.strip("|").split("|") for line in report.splitlines() if line.startswith("| "))
    return {name.strip(): float(ratio) for name, *_, ratio in rows if ratio.strip()[0].isdigit()}


def read_sweep(saved: str) -> dict[str, float]:
    """The geometric mean of the faster peer's time over wick's."""
    group_of = {family: name for name, families in GROUPS.items() for family in families.split()}
    ratios: dict[str, list[float]] = {name: [] for name in GROUPS}
    for row in json.loads(saved):
        ours = row["seconds"].pop("wick")
        ratios[group_of.get(row["family"], "Pointwise")].append(min(row["seconds"].values()) / ours)
    return {name: statistics.geometric_mean(values) for name, values in ratios.items() if values}


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{words}</text>'


def panel(left: int, title: str, peers: str, ratios: dict[str, float]) -> list[str]:
    start, unit = left + LABEL, BARS / max(ratios.values())
    parts = [
        text(left + 10, 24, title, 'font-size="15" font-weight="bold"'),
        text(left + 10, 43, f"Times as fast as {peers}", 'font-size="12"'),
    ]
    for row, (name, ratio) in enumerate(ratios.items()):
        y, length = TOP + ROW * row, ratio * unit
        parts += [
            text(start - 8, y + 12, name, 'text-anchor="end"'),
            f'<path d="M{start} {y}h{length:.1f}v15H{start}z" fill="#3d77b3"/>',
            text(start + max(length, unit) + 5, y + 12, f"{ratio:.2f}", 'font-size="12"'),
        ]
    level = f"M{start + unit:.1f} {TOP - 6}v{ROW * len(ratios) + 6}"
    return [*parts, f'<path d="{level}" stroke="#222" stroke-dasharray="3"/>']


def draw(models: dict[str, float], operators: dict[str, float]) -> str:
    height = TOP + ROW * max(len(models), len(operators)) + 8
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{2 * PANEL}" height="{height}" '
            'font-family="sans-serif" font-size="13" fill="#222">',
            '<rect width="100%" height="100%" fill="white"/>',
            *panel(0, "Whole models", "the fastest other runtime", models),
            *panel(PANEL, "Single operators", "the faster of PyTorch and NumPy", operators),
            "</svg>\n",
        ]
    )


if __name__ == "__main__":
    models, sweep, svg = map(Path, sys.argv[1:])
    svg.write_text(draw(read_models(models.read_text()), read_sweep(sweep.read_text())))
