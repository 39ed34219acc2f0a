"""Each library has a process of its own. Turns alternate, and the least time counts."""

import importlib
import math
import os
import timeit
import warnings
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from worker import HELD_TO_AVX2, Failure, Worker

from single_calls.inputs import call_in_float64, namespace

SLOW_SECONDS = 0.03  # a call that takes longer is timed once in each turn


@dataclass
class Workload:
    group: str
    setup: str
    call: str
    numpy_call: str = ""
    is_checked: bool = True  # false if the libraries' results may differ

    def __str__(self) -> str:
        return f"{self.call}  # {self.setup}"


@dataclass
class Times:
    seconds: dict[str, float] = field(default_factory=dict)  # of the libraries that can run it
    errors: dict[str, str] = field(default_factory=dict)

    @property
    def ratio(self) -> float:
        """The faster peer's time over wick's, or 0 if wick is at fault."""
        peer = min(time for name, time in self.seconds.items() if name != "wick")
        return 0 if "wick" in self.errors else peer / self.seconds["wick"]

    def __str__(self) -> str:
        columns = (
            f"{self.seconds[name] * 1e6:10.2f}" if name in self.seconds else f"{'-':>10}"
            for name in ("torch", "numpy", "wick")
        )
        return f"{''.join(columns)}{self.ratio:7.2f}"


HEADINGS = f"{'torch us':>10}{'numpy us':>10}{'wick us':>10}{'ratio':>7}"

# In a worker

state: dict[str, Any] = {}


def start(module: str, threads: int, device: str) -> None:
    warnings.simplefilter("ignore")
    library = importlib.import_module(module)
    # Once that has been called, PyTorch's MKL gets batches of large LU factorisations wrong.
    if hasattr(library, "set_num_threads") and library.get_num_threads() != threads:
        library.set_num_threads(threads)
    if module == "torch" and not (device.startswith("cuda") and library.cuda.is_available()):
        device = "cpu"
    state.update(library=library, device=device)


def digest(library: Any, result: Any) -> np.ndarray | None:
    """Up to 4,096 evenly spread values of a result, to compare between libraries."""
    while isinstance(result, (tuple, list)) and result:
        result = result[0]
    if not isinstance(result, getattr(library, "Tensor", ())):
        return None
    some = result.detach().flatten()[:: result.numel() // 4096 + 1]
    return np.from_dlpack(some.to("cpu", library.complex128).resolve_conj().contiguous()).copy()


def prepare(setup: str, call: str) -> np.ndarray | None:
    library, device = state["library"], state["device"]
    state.pop("timer", None)  # and with it the last inputs
    names = namespace(library, device)
    exec(setup, names)
    values = digest(library, eval(call, names))
    wait = "" if device == "cpu" else f"; T.{device.partition(':')[0]}.synchronize({device!r})"
    state["timer"] = timeit.Timer(call + wait, globals=names)
    state["least"] = state["timer"].timeit(1)
    return values


def exact_digest(setup: str, call: str) -> np.ndarray | None:
    library = state["library"]
    names = namespace(library, state["device"])
    exec(setup, names)
    return digest(library, call_in_float64(library, call, names))


def take_turn(seconds: float) -> float:
    if state["least"] < seconds / 30:  # one cold call says little about so short a one
        state["least"] = min(state["timer"].repeat(3, 3)) / 3
    number = math.ceil(seconds / 3 / state["least"])
    repeats = 1 if state["least"] > SLOW_SECONDS else 3
    state["least"] = min(state["timer"].repeat(repeats, number)) / number
    return float(state["least"])


# In the parent


def agrees(workload: Workload, got: np.ndarray | None, want: np.ndarray | None) -> bool:
    if not workload.is_checked or want is None:
        return True
    if got is None or got.shape != want.shape:
        return False
    slack = 3e-2 if "f16" in workload.setup + workload.call else 2e-3
    finite = np.abs(want[np.isfinite(want)])
    typical = np.median(finite) if finite.size else 0
    return bool(np.isclose(got, want, slack, slack * typical, equal_nan=True).all())


def is_as_accurate(got: Any, theirs: Any, exact: Any) -> bool:
    """Whether its greatest error is at most twice PyTorch's."""
    if got is None or not got.shape == theirs.shape == exact.shape:
        return False
    their_error = np.nan_to_num(np.abs(theirs - exact), nan=np.inf).max()
    return bool(np.abs(got - exact).max() <= 2 * their_error)


class Libraries(ExitStack):
    """With WICK_ISA=avx2, the peers are held to that too."""

    def __init__(self, threads: int, device: str = "cpu", module: str = "wick") -> None:
        super().__init__()
        os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = str(threads)
        # If the environment sets these, OpenBLAS does not pick its best kernels for the processor.
        os.environ.pop("OPENBLAS_CORETYPE", None)
        os.environ.pop("OPENBLAS_L2_SIZE", None)
        if os.environ.get("WICK_ISA") == "avx2":
            os.environ.update(HELD_TO_AVX2)
        modules = {"wick": module, "torch": "torch"} | (
            {"numpy": "numpy"} if device == "cpu" else {}
        )
        self.settings = {name: (each, threads, device) for name, each in modules.items()}
        self.workers: dict[str, Worker] = {}
        for name in modules:
            self.start(name)

    def start(self, name: str) -> None:
        self.workers[name] = self.enter_context(Worker())
        self.workers[name].call(start, *self.settings[name])

    def measure(
        self, workload: Workload, turns: int, seconds: float, alone: bool = False, needs: str = ""
    ) -> Times:
        """`alone` leaves out the peers. Nothing is timed if the library that it `needs` fails."""
        calls = {"wick": workload.call}
        if not alone:
            calls = {"torch": workload.call, "numpy": workload.numpy_call} | calls
        times, values = Times(), {}
        for name, call in calls.items():
            if not call or name not in self.workers:
                continue
            try:
                values[name] = self.workers[name].call(prepare, workload.setup, call)
            except Failure as failure:
                if not self.workers[name].process.is_alive():
                    if name == "wick":
                        raise Failure(f"wick crashed in {workload}") from None
                    self.start(name)
                times.errors[name] = str(failure)[:120]
                if name == needs:
                    return times
        for _ in range(turns):
            for name in values:
                time = self.workers[name].call(take_turn, seconds)
                times.seconds[name] = min(time, times.seconds.get(name, time))
        if "wick" in values and not agrees(workload, values["wick"], values.get("torch")):
            # In few bits, PyTorch's result may be the one that is far off.
            exact = self.workers["torch"].call(exact_digest, workload.setup, workload.call)
            if not is_as_accurate(values["wick"], values["torch"], exact):
                times.errors["wick"] = "the result differs from PyTorch's"
        return times
