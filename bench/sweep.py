#!/usr/bin/env python3
"""Times every operator of the table and its gradient beside PyTorch and NumPy, worst first.

    sweep.py --seed 7                 a tiny, a cached and a large call of each, and a gradient
    sweep.py -k 'conv*' --draws 20    more calls of some operators
    sweep.py reductions sorting       some files of ops/
    WICK_ISA=avx2 sweep.py            with every library held to AVX2

The seed draws each call's sizes, its layout, and one of the dtypes that PyTorch can run it in. A
ratio is the faster peer's time over wick's. A row under 1 is timed again, in every library, for
longer. Each large call is also timed in wick at a tenth of its size. The exit status is 1 if wick
fails or disagrees with PyTorch, or if a limit is missed. Run nothing else meanwhile.
"""

import argparse
import fnmatch
import json
import os
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random

from single_calls.draws import DTYPES, ELEMENTS, LAYOUTS, Operator, draw, read_operators
from single_calls.timing import HEADINGS, Libraries, Times, Workload
from worker import Failure

QUICK, CAREFUL = (2, 0.002), (4, 0.01)  # turns, and the seconds of each
SLOW_RATIO = 0.9
KINDS = [*ELEMENTS, "gradient"]


@dataclass
class Row:
    kind: str
    workload: Workload
    times: Times
    growth: float | None  # of wick's time, from a tenth of the size

    def __str__(self) -> str:
        growth = f"{self.growth:8.1f}" if self.growth else " " * 8
        return f"{self.times}{growth}  {self.workload}  {self.times.errors.get('wick', '')}"


def time_row(libraries: Libraries, operator: Operator, kind: str, seed: str) -> Row | None:
    """None if PyTorch takes no dtype, or has no gradient."""
    random, grad = Random(seed), kind == "gradient"
    low, high = ELEMENTS[random.choice(list(ELEMENTS)) if grad else kind]
    n, layout = round(low * (high / low) ** random.random()), random.choice(LAYOUTS)
    # Half of all rows try float32 first, since most programs use little else.
    dtypes = ["f32"] * (random.random() < 0.375) + random.sample(DTYPES, len(DTYPES))
    for dtype in dtypes:
        if grad and "f" not in dtype:
            continue
        workload = draw(operator, n, dtype, layout, grad, seed)
        times = libraries.measure(workload, *QUICK, needs="torch")
        if "torch" in times.seconds:
            break
    else:
        if not grad:
            raise Failure(f"calls.txt lacks good arguments for {workload}: {times.errors['torch']}")
        return None
    if 0 < times.ratio < 1:
        for name, time in libraries.measure(workload, *CAREFUL).seconds.items():
            times.seconds[name] = min(time, times.seconds[name])
    growth = None
    if kind == "large" and times.ratio:
        smaller = draw(operator, n // 10, dtype, layout, grad, seed)
        if time := libraries.measure(smaller, *QUICK, alone=True).seconds.get("wick", 0):
            growth = times.seconds["wick"] / time
    return Row(kind, workload, times, growth)


def time_rows(operators: list[Operator], options: argparse.Namespace) -> Iterator[Row]:
    with Libraries(options.threads) as libraries:
        for done, operator in enumerate(operators):
            if sys.stderr.isatty():
                print(f"{done} of {len(operators)}", end="\r", file=sys.stderr)
            for kind in options.kinds:
                for turn in range(options.draws * (kind != "gradient" or operator.has_gradient)):
                    seed = f"{options.seed} {operator.path} {kind} {turn}"
                    if row := time_row(libraries, operator, kind, seed):
                        yield row


def summarise(rows: list[Row]) -> tuple[float, float]:
    """Of the rows that wick got right: the geometric mean, and the share that are slow."""
    ratios = [row.times.ratio for row in rows if row.times.ratio] or [1e-9]
    return statistics.geometric_mean(ratios), statistics.mean(r < SLOW_RATIO for r in ratios)


def report(rows: list[Row]) -> None:
    print(f"{HEADINGS}{'growth':>8}", *sorted(rows, key=lambda row: row.times.ratio), sep="\n")
    print("\nThe greatest growth at ten times the size:")
    print(*sorted(rows, key=lambda row: -(row.growth or 0))[:10], "", sep="\n")
    groups = defaultdict(list)
    for row in rows:
        groups[row.workload.group].append(row)
    for kind in KINDS:
        groups[f"all, {kind}"] = [row for row in rows if row.kind == kind]
    for name, group in (groups | {"all": rows}).items():
        if group:
            mean, slow = summarise(group)
            print(
                f"{name:>16}{len(group):6} rows, mean {mean:5.2f}, {slow:5.1%} under {SLOW_RATIO}"
            )


def main() -> bool:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("families", nargs="*")
    add("-k", nargs="+", default=["*"], metavar="PATTERN", help="only operators of these names")
    add("--seed", default="0")
    add("--draws", type=int, default=1, help="of each kind, for each operator")
    add("--kinds", nargs="+", choices=KINDS, default=KINDS)
    add("--threads", type=int, default=len(os.sched_getaffinity(0)))
    add("--mean", type=float, default=0, help="the least geometric mean")
    add("--slow", type=float, default=100, help=f"the most percent of rows under {SLOW_RATIO}")
    add("--json", type=Path, help="save the times here too, for chart.py")
    options = parser.parse_args()
    operators = [
        operator
        for operator in read_operators()
        if operator.op.row.family in (options.families or [operator.op.row.family])
        and any(fnmatch.fnmatchcase(operator.op.names[0], pattern) for pattern in options.k)
    ]
    rows = list(time_rows(operators, options))
    if not rows:
        raise Failure("no operator matches")
    report(rows)
    if options.json:
        saved = [
            {"family": row.workload.group, "kind": row.kind, "seconds": row.times.seconds}
            for row in rows
            if row.times.ratio
        ]
        options.json.write_text(json.dumps(saved))
    mean, slow = summarise(rows)
    is_right = all(row.times.ratio for row in rows)
    return is_right and mean >= options.mean and slow * 100 <= options.slow


if __name__ == "__main__":
    try:
        sys.exit(not main())
    except Failure as failure:
        sys.exit(str(failure))
