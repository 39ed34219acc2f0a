"""The extension as a citizen of the interpreter: imports, threads, references and stubs."""

import ast
import copy
import gc
import pickle
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import wick


def run(source):
    done = subprocess.run(
        [sys.executable, "-c", source], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_numpy_is_not_needed():
    source = "import sys; sys.modules['numpy'] = None; import wick; print(wick.tensor([1, 2]) * 2)"
    assert run(source) == "tensor([2, 4])\n"


def test_other_threads_run_during_a_large_call():
    x, calling, seen = wick.ones(1 << 20), False, threading.Event()

    def watch():
        while not calling:
            time.sleep(0.001)
        seen.set()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # so that only wick can hand the interpreter over
    try:
        threading.Thread(target=watch).start()
        calling, deadline = True, time.monotonic() + 30
        while not seen.is_set() and time.monotonic() < deadline:
            x.sin()
        assert seen.is_set()
    finally:
        sys.setswitchinterval(interval)


def test_threads_have_their_own_errors_and_share_settings():
    shared = wick.arange(1 << 17)

    def work(k):
        for _ in range(20):
            assert (shared[k:] * k)[-1].item() == k * ((1 << 17) - 1)
            with pytest.raises(RuntimeError, match=rf"\[{k}\] is invalid"):
                shared.view(k)
        return wick.ones(1).dtype

    wick.set_default_dtype(wick.float64)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert set(pool.map(work, range(8))) == {wick.float64}
    finally:
        wick.set_default_dtype(wick.float32)


def test_a_warning_may_be_an_error():
    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning, match="imaginary"):
        wick.tensor([1j]).float()


def test_a_finaliser_may_call_wick():
    results = []

    class Noisy(np.ndarray):
        def __del__(self):
            results.append(wick.arange(2).tolist())

    assert wick.tensor([np.ones(1).view(Noisy), [2.0]]).tolist() == [[1], [2]]
    assert results == [[0, 1]]


def exercise(x, array, sizes):
    """Every way through the extension, and its failures."""
    wick.frexp(x, out=(wick.empty(0), wick.empty(0)))
    wick.cat([*x.unbind()] * 60).add_(np.float32(1), alpha=2**40).tolist()
    wick.tensor([[True, 2], [3.5, 1j]]).numpy()
    wick.from_dlpack(wick.from_numpy(array)).__dlpack__()
    x[..., None, 1:] = x.view(sizes).to("cpu").mT.contiguous()[0, 0]
    x[[0, 1], True] = x[array[:2] > 0]
    _ = repr(x), repr(x.shape), x.stride(), x.nbytes, x.device, f"{x[0, 0]}", complex(x[0, 0])
    for mistake in (
        lambda: x.view(5),
        lambda: x.view([2, array]),
        lambda: x + "a",
        lambda: x[sizes],
        lambda: wick.cat([x, sizes]),
        lambda: x.sin(wrong=x),
        lambda: wick.tensor([sizes, [x]]),
        lambda: wick.from_numpy(array[::-1]),
        lambda: wick.tensor([2**70]),
    ):
        with suppress(RuntimeError, TypeError, ValueError, IndexError, OverflowError):
            mistake()


def test_no_reference_or_object_leaks():
    arguments = wick.ones(2, 3), np.ones(3), [3, 2]

    def counts_after(rounds):
        for _ in range(rounds):
            exercise(*arguments)
        gc.collect()
        watched = (*arguments, wick.Tensor, wick.Size, wick.float32)
        return [sys.getrefcount(item) for item in watched], sys.getallocatedblocks()

    references, blocks = counts_after(200)
    later_references, later_blocks = counts_after(1000)
    assert later_references == references
    assert later_blocks - blocks < 500


def test_no_tensor_leaks():
    source = """if True:
        import resource, sys, wick
        def peak_after(rounds):
            for _ in range(rounds):
                x = wick.ones(2, 1000)
                x.frexp(), x.unbind(), x.t()[1].__dlpack__(), x.add_(1), x[0, :9].tolist()
                try: x.view(7)
                except RuntimeError: pass
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        first = peak_after(1000)
        print((peak_after(30_000) - first) * (1 if sys.platform == 'darwin' else 1024))
    """
    assert int(run(source)) < 2**20


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces these limits")
@pytest.mark.parametrize("limit, use", [("RLIMIT_AS", "VmSize"), ("RLIMIT_DATA", "VmData")])
def test_freed_tensors_leave_room_for_numpy(limit, use):
    run(f"""if True:
        import numpy, re, resource, wick
        wick.empty(25 << 20)  # so that the limit comes after the cache has first looked for one
        wick.empty_cache()
        used = int(re.search(r"{use}:\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10
        resource.setrlimit(resource.{limit}, (used + (700 << 20),) * 2)
        for size in (25 << 20, 1 << 20):
            tensors = [wick.empty(size) for _ in range((100 << 20) // size)]
            del tensors
            numpy.empty(600 << 20, "uint8")
    """)


def test_lists_of_results_hold_the_arguments_themselves():
    x, y = wick.ones(1), wick.ones(())
    first, second = wick.atleast_1d(x, y)
    assert first is x and second is not y and wick.atleast_1d([y, x])[1] is x


def test_constants_and_functions_survive_pickling():
    for thing in (wick.sin, wick.tensor, wick.float16, wick.channels_last, wick.device("cpu")):
        assert pickle.loads(pickle.dumps(thing)) is copy.deepcopy(thing) is thing


def test_the_stub_names_what_the_module_has():
    def names(body):
        found = {
            getattr(node, "name", None) or getattr(getattr(node, "target", None), "id", "_")
            for node in body
        }
        return {name for name in found if not name.startswith("_")}

    def public(owner):
        return {name for name in vars(owner) if not name.startswith("_")}

    stub = ast.parse(Path(wick.__file__).with_name("_C.pyi").read_text()).body
    assert names(stub) == public(wick._C)
    for node in stub:
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
            assert names(node.body) == public(getattr(wick._C, node.name)), node.name
