"""Times whole models on wick, beside PyTorch, ONNX Runtime and OpenVINO, in float32.

    models.py                                  the published models
    models.py families --threads 1 --isa avx2  eight of other families, with random weights
    models.py families -k t5 --first-result    time and peak memory, in a fresh process
    models.py families --lengths 1000          runs at lengths that were not met before

All run the same exported program, each in a process of its own, which is suspended while another is
timed. Turns alternate and the least time counts. A ratio above 1 means that wick is ahead. The exit
status is 1 if a model misses the limit that is stated under its table. Run nothing else meanwhile.

Exports are kept in wick-bench, in the user's cache folder. ONNX Runtime and OpenVINO need the
packages onnxruntime, openvino and onnxscript.
"""

# Every worker imports this file, so it must not import any library that is measured.
import argparse
import os
import sys
from pathlib import Path

from whole_models import exports, first_result, lengths, runtimes, speed
from worker import Failure

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests" / "support"))


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("suite", nargs="?", default="published", choices=exports.SUITES)
    add("-k", default="", metavar="WORD", help="only the models whose names have this word")
    add("--threads", type=positive, default=os.cpu_count())
    add("--turns", type=positive, default=5)
    add("--isa", choices=["avx2"], help="hold each library to this, as WICK_ISA=avx2 also does")
    add("--peers", nargs="+", choices=runtimes.PEERS, help="by default, those that are installed")
    add("--worst", type=float, default=1, help="the least ratio of speeds that passes")
    add("--timer", type=Path, default=ROOT / "build/release/bench/wick-bench-program")
    add("--export", action="store_true", help="only export what is needed, and print the folders")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--first-result", action="store_true", help="compare starting with ONNX Runtime's")
    mode("--lengths", type=positive, metavar="COUNT", help="compare with wick's interpreter")
    options = parser.parse_args()

    installed = [peer for peer in runtimes.PEERS if runtimes.is_installed(peer)]
    options.peers = ["onnxruntime"] if options.first_result else options.peers or installed
    if missing := [peer for peer in options.peers if peer not in installed]:
        parser.error(f"not installed, or without onnxscript: {', '.join(missing)}")
    if options.isa == "avx2":
        os.environ["WICK_ISA"] = "avx2"
    return options


def run(options: argparse.Namespace) -> bool:
    settings = runtimes.configure(options.threads)
    needs_onnx = not options.lengths and options.peers != ["torch"]
    folders = exports.folders(options.suite, options.k, needs_onnx, bool(options.lengths))
    if options.export:
        print(*folders, sep="\n")
        return True
    print(settings, end="\n\n")
    if options.lengths:
        return lengths.compare(folders, options.lengths, options.turns)
    if options.first_result:
        return first_result.compare(folders, options.turns)
    return speed.compare(folders, options.peers, options.timer, options.turns, options.worst)


if __name__ == "__main__":
    try:
        sys.exit(not run(read_options()))
    except Failure as failure:
        sys.exit(str(failure))
