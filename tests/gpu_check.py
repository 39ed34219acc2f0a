"""Checks and times GPUs, and writes a report as it goes.

It builds wick for this Python, which needs PyTorch, pytest, Hypothesis, SciPy and mpmath, and uses
no network. A check fails if it is stopped at its share of the time, or if it could not run.
"""

import argparse
import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TextIO

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / os.environ.get("BUILD", "build/gpu")
CORES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
MAX_SHARDS = 12  # each takes a context's worth of the device's memory
BENCHMARK_SHARE = 0.3  # of a device's time
DTYPES = {"cuda": "float32 float16 int64", "vulkan": "float32 float16 int32 bool"}
# These operators have no sample in those dtypes. A Vulkan device need not have float64.
OTHER_OPERATORS = (
    "float_power complex polar bfloat16 double cfloat cdouble to imag view_as_real view_as_complex"
)
OTHER_DTYPES = {
    "cuda": "float32 bfloat16 float64 complex64 complex128",
    "vulkan": "float32 bfloat16 complex64",
}
SHARED_TESTS = [
    *sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("tests/devices/test_*.py")),
    "tests/cases/test_numerics.py",
    "tests/cases/test_behaviours.py",
    "tests/cases/test_isolation.py",
    "tests/cases/test_product_gradients.py",
    "tests/ops/test_random_statistics.py",
]
OWN_TESTS = {
    "cuda": ["tests/cuda/test_methods.py", "tests/cuda/test_exchange_with_torch.py"],
    "vulkan": [f"tests/vulkan/test_{name}.py" for name in ("math", "edges", "large", "variance")],
}
ENVIRONMENT = os.environ | {
    "PYTHONPATH": os.pathsep.join(filter(None, [f"{BUILD}/python", os.environ.get("PYTHONPATH")])),
    "PATH": f"{BUILD}{os.pathsep}{os.environ['PATH']}",
    "PYTHONUNBUFFERED": "1",
}
# The package also finds NVIDIA's libraries in this Python's wheels, which the command cannot.
PROBE = """import sys, wick
try:
    device = wick.device(sys.argv[1])
    print(getattr(wick, device.type).get_device_name(device))
except Exception as error:
    sys.exit(str(error))"""

Command = Sequence[str]
running: set[int] = set()  # process groups


def stop(group: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)


def stop_all(signal_number: int, _frame: object) -> None:
    for group in list(running):
        stop(group)
    os._exit(128 + signal_number)


def run(name: str, words: Command, log: TextIO, deadline: float) -> tuple[bool, list[str]]:
    """Whether a command passed, and its lines. Each goes to the log at once, under the name."""
    lines: list[str] = []

    def note(line: str) -> None:
        lines.append(line.rstrip())
        log.write(f"[{name}] {lines[-1]}\n")

    if time.monotonic() >= deadline:
        note("not started: out of time")
        return False, lines
    try:
        process = subprocess.Popen(
            words,
            cwd=ROOT,
            env=ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            process_group=0,  # so that its children can be stopped with it
        )
    except FileNotFoundError:
        note(f"not started: {words[0]} is not installed")
        return False, lines
    running.add(process.pid)
    timer = threading.Timer(deadline - time.monotonic(), stop, [process.pid])
    timer.start()
    with process:
        for line in process.stdout:
            note(line)
    timer.cancel()
    running.discard(process.pid)
    if process.returncode and time.monotonic() >= deadline:
        note("stopped: out of time")
    elif process.returncode < 0:
        note(f"ended by {signal.Signals(-process.returncode).name}")
    elif not process.returncode and "pytest" in words and not re.search(r"\d passed", str(lines)):
        note("every test was skipped")
        return False, lines
    return process.returncode == 0, lines


def checks_of(device: str) -> dict[str, Command]:
    """Commands that may run side by side, by name."""
    kind = device.partition(":")[0]
    pytest = [sys.executable, "-m", "pytest", "-v", "--tb=short", "-p", "no:cacheprovider"]
    pytest += ["--device", device]
    checks = {Path(path).stem: [*pytest, path] for path in OWN_TESTS[kind] + SHARED_TESTS}
    if kind == "cuda":
        folder = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
        sanitizer = shutil.which("compute-sanitizer", path=folder) or "compute-sanitizer"
        memcheck = ["env", "WICK_CUDA_DEBUG=memory", sanitizer, "--error-exitcode", "1"]
        memcheck += [*checks["test_methods"], "-m", "not slow"]
        checks = {"compute-sanitizer": memcheck} | checks  # first, since it is slow

    listing = (ROOT / "tests/conformance/operators.txt").read_text()
    operators = re.sub(r"^[#[].*", "", listing, flags=re.M).split()
    replay = [sys.executable, "tests/conformance/conformance.py"]
    options = ["--progress", "--device", device, "--dtypes"]
    checks["conformance in other dtypes"] = [
        *replay,
        *OTHER_OPERATORS.split(),
        *options,
        *OTHER_DTYPES[kind].split(),
    ]
    shards = min(CORES, MAX_SHARDS)
    return {
        f"conformance {shard + 1}": [
            *replay,
            *operators[shard::shards],
            *options,
            *DTYPES[kind].split(),
        ]
        for shard in range(shards)
    } | checks


def benchmarks_of(device: str) -> dict[str, Command]:
    workloads = ["--workloads", "bench/gpu_workloads.txt", "--device", device]
    return {
        "bandwidth": [sys.executable, "bench/gpu_bandwidth.py", device],
        "speed": [sys.executable, "bench/speed.py", *workloads],
    }


def share(deadline: float, fraction: float) -> float:
    """When that fraction of the time that is left will have passed."""
    now = time.monotonic()
    return now + fraction * (deadline - now)


class Report:
    """A folder with report.txt, and a log for the build and for each device."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.lock = folder, threading.Lock()
        self.file = self.open("report.txt")

    def open(self, name: str) -> TextIO:
        return (self.folder / name.replace(":", "-")).open("w", buffering=1)

    def say(self, text: str) -> None:
        with self.lock:
            print(text, flush=True)
            print(text, file=self.file)

    def step(self, name: str, words: Command, log: TextIO, deadline: float, shown: int = 1) -> bool:
        """Runs a command, and reports that many of its last lines, or more if it fails."""
        start = time.monotonic()
        passed, lines = run(name, words, log, deadline)
        heading = f"{'pass' if passed else 'FAIL'}  {name}, {time.monotonic() - start:.0f} s"
        self.say("\n      ".join([heading, *lines[-(shown if passed else max(shown, 15)) :]]))
        return passed


def build(report: Report, deadline: float) -> bool:
    options = ["-DWICK_BUILD_PYTHON=ON", "-DWICK_BUILD_EXAMPLES=OFF", "--log-level=WARNING"]
    configure = ["cmake", "-S", ".", "-B", str(BUILD), f"-DPython_EXECUTABLE={sys.executable}"]
    make = ["cmake", "--build", str(BUILD), f"-j{CORES}", "--target", "wick-python", "wick-cli"]
    with report.open("build.log") as log:
        is_configured = report.step("configure", configure + options, log, deadline, shown=10)
        return is_configured and report.step("build", make, log, deadline)


def is_present(report: Report, device: str) -> bool:
    words = [sys.executable, "-c", PROBE, device]
    done = subprocess.run(words, env=ENVIRONMENT, capture_output=True, text=True, check=False)
    report.say(f"{device}: {done.stderr.strip() if done.returncode else done.stdout.strip()}")
    return done.returncode == 0


def check(report: Report, device: str, deadline: float) -> bool:
    report.say(f"\n== {device}")
    checks, benchmarks = checks_of(device), benchmarks_of(device)
    end = share(deadline, 1 - BENCHMARK_SHARE)
    with report.open(f"{device}.log") as log:
        with ThreadPoolExecutor(CORES) as pool:
            passes = list(pool.map(lambda name: report.step(name, checks[name], log, end), checks))
        for done, (name, words) in enumerate(benchmarks.items()):
            end = share(deadline, 1 / (len(benchmarks) - done))
            passes.append(report.step(name, words, log, end, shown=200))
    return all(passes)


def check_all(wanted: list[str], folder: Path) -> int:
    """The exit status."""
    deadline = time.monotonic() + float(os.environ.get("GPU_CHECK_SECONDS", "570"))
    report = Report(folder)
    if not build(report, deadline):
        return 1
    devices = [device for device in wanted or DTYPES if is_present(report, device)]
    verdicts = {device: "is MISSING" for device in wanted if device not in devices}
    for done, device in enumerate(devices):
        passed = check(report, device, share(deadline, 1 / (len(devices) - done)))
        verdicts[device] = "passed" if passed else "FAILED"
    summary = [f"{device} {verdict}" for device, verdict in verdicts.items()]
    report.say("\n" + ("\n".join(summary) or "There is no GPU to check."))
    return int(set(verdicts.values()) != {"passed"})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "devices", nargs="*", help="each must be there; default: the first of each kind that is"
    )
    parser.add_argument("--logs", type=Path, default=BUILD / "logs", metavar="FOLDER")
    options = parser.parse_args()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop_all)
    return check_all(options.devices, options.logs)


if __name__ == "__main__":
    sys.exit(main())
