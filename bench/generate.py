"""A language model's size, divergence and speed with each kind of weights, beside llama.cpp's.

    generate.py MODEL TEXT_FILE [--llama-cpp FOLDER --gguf FILE --other-text FILE]

MODEL is a hub name or a folder, and the text should be one that it has not learnt by heart, of some
thousands of tokens. `wick` and `wick-generate` must be on PATH. wick calibrates on text that the
model writes. For llama.cpp, FOLDER holds its programs, the GGUF file is the model in bfloat16, and
the importance matrix comes from the other text.

Speeds are tokens a second, in the best of several runs that alternate between all the files. Both
programs keep 16-bit keys and values, and llama.cpp runs with and without flash attention.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import huggingface_hub

PROMPT, CONTEXT, WRITTEN = 512, 2048, 128  # tokens
THREADS = str(len(os.sched_getaffinity(0)))


@dataclass
class Row:
    label: str
    weights: Path
    divergence: float
    time: Callable[[], list[float]]  # reading a prompt, and writing after none and after CONTEXT


def run(*words: str | Path) -> str:
    done = subprocess.run(words, capture_output=True, check=True)
    return (done.stdout + done.stderr).decode(errors="replace")


def figure(pattern: str, *words: str | Path) -> float:
    found = re.findall(pattern, output := run(*words))
    assert found, output
    return float(found[-1])


def prefix_of(folder: Path, text: Path, tokens: int, scratch: Path) -> Path:
    """The longest start of the text that has no more tokens than that."""
    whole, path = text.read_text(), scratch / f"{tokens}.txt"
    low, high = 0, len(whole)
    while low < high:
        path.write_text(whole[: (middle := (low + high + 1) // 2)])
        fits = len(run("wick-generate", folder, "--ids", "--file", path).split()) <= tokens
        low, high = (middle, high) if fits else (low, middle - 1)
    path.write_text(whole[:low])
    return path


def wick_rows(folder: Path, text: Path, scratch: Path) -> list[Row]:
    config = json.loads((folder / "config.json").read_text())
    room = config.get("n_positions") or config["max_position_embeddings"]
    prompt = prefix_of(folder, text, PROMPT, scratch)
    context = prefix_of(folder, text, min(CONTEXT, room - WRITTEN), scratch)

    def time(weights: Path) -> list[float]:
        greedy = "wick-generate", folder, "--weights", weights, "--temperature=0", "--cache-bits=16"
        writing = r"wrote \d+ at (\S+) a second\n$", *greedy, f"--tokens={WRITTEN}"
        reading = figure(r"tokens at (\S+) a second\n$", *greedy, "--tokens=1", "--file", prompt)
        return [reading, figure(*writing, "Once upon a time"), figure(*writing, "--file", context)]

    calibration = f"--calibration={scratch / 'statistics'}"
    run("wick-generate", folder, "--calibrate", scratch / "statistics")
    rows: list[Row] = []
    for label, options in {
        "8 bits": ["--bits=8", "--table-bits=8"],
        "4 bits, `--rule search`": ["--bits=4", "--rule=search"],
        "4 bits": ["--bits=4"],
        "4 bits, calibrated": ["--bits=4", calibration],
        "3 bits, calibrated": ["--bits=3", calibration],
    }.items():
        weights = scratch / f"{len(rows)}.safetensors"
        run("wick", "quantize", folder / "model.safetensors", weights, *options)
        words = "wick-generate", folder, "--weights", weights, "--divergence", "--file", text
        divergence = figure(r"divergence (\S+)", *words)
        rows.append(Row(f"wick, {label}", weights, divergence, partial(time, weights)))
    return rows


def llama_rows(programs: Path, gguf: Path, text: Path, other: Path, scratch: Path) -> list[Row]:
    def best(weights: Path, *words: str) -> float:
        common = "-m", weights, "-t", THREADS, "-fa", "0,1", "-r", "1", "-o", "jsonl"
        output = run(programs / "llama-bench", *common, *words)
        return max(map(float, re.findall(r'"avg_ts": ([\d.]+)', output)))

    def time(weights: Path) -> list[float]:
        writing = weights, "-p", "0", "-n", str(WRITTEN)
        reading = best(weights, "-p", str(PROMPT), "-n", "0")
        return [reading, best(*writing), best(*writing, "-d", str(CONTEXT))]

    common = "-t", THREADS, "-c", "512"
    perplexity = programs / "llama-perplexity", *common, "--kl-divergence-base", scratch / "logits"
    importance = scratch / "importance.gguf"
    run(*perplexity, "-m", gguf, "-f", text)
    run(programs / "llama-imatrix", *common, "-m", gguf, "-f", other, "-o", importance)
    rows: list[Row] = []
    for kind, weighted in ("Q8_0", 0), ("Q4_0", 0), ("IQ4_NL", 0), ("Q4_0", 1), ("IQ4_NL", 1):
        weights = scratch / f"{len(rows)}.gguf"
        options = ["--imatrix", str(importance)] if weighted else []
        run(programs / "llama-quantize", *options, gguf, weights, kind)
        divergence = figure(r"Mean +KLD: +(\S+)", *perplexity, "--kl-divergence", "-m", weights)
        label = f"llama.cpp, {kind}{', importance matrix' * weighted}"
        rows.append(Row(label, weights, divergence, partial(time, weights)))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model")
    parser.add_argument("text", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    for name in "--llama-cpp", "--gguf", "--other-text":
        parser.add_argument(name, type=Path)
    options = parser.parse_args()
    peer = options.llama_cpp, options.gguf, options.other_text
    if any(peer) and not all(peer):
        parser.error("--llama-cpp, --gguf and --other-text go together")
    folder = Path(options.model)
    if not folder.is_dir():
        wanted = ["config.json", "tokenizer.json", "model.safetensors"]
        folder = Path(huggingface_hub.snapshot_download(options.model, allow_patterns=wanted))

    with tempfile.TemporaryDirectory() as name:
        rows = wick_rows(folder, options.text, scratch := Path(name))
        if options.llama_cpp:
            rows += llama_rows(peer[0], peer[1], options.text, peer[2], scratch)
        runs = [[row.time() for row in rows] for _ in range(options.runs)]
        print("| Weights | MB | Divergence | Reading | Writing | Writing after a long text |")
        print("|---|--:|--:|--:|--:|--:|")
        for row, *times in zip(rows, *runs, strict=True):
            speeds = " | ".join(f"{max(each):,.0f}" for each in zip(*times, strict=True))
            megabytes = row.weights.stat().st_size / 1e6
            print(f"| {row.label} | {megabytes:.1f} | {row.divergence:.4f} | {speeds} |")


if __name__ == "__main__":
    main()
