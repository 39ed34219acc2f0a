"""Misuse and heavy use must end in the right result or a clear exception.

Each case runs a snippet in its own interpreter, with the module named by
TENSOR_MODULE (default "wick") imported as T. A signal, a hang, a wrong value
or runaway memory fails the case. Only names that PyTorch also has are used.

The child has 2 GiB of address space, so a copy of 2**31 elements is refused
before any page is touched, and it is stopped if it grows past 480 MB resident.
STRESS_TIMEOUT sets the seconds allowed per case. Linux only.
"""

import os
import signal
import subprocess
import sys
import textwrap
import time

import pytest

MODULE = os.environ.get("TENSOR_MODULE", "wick")
TIMEOUT = int(os.environ.get("STRESS_TIMEOUT", "40"))
ADDRESS_SPACE = 2 << 30
RESIDENT_LIMIT = 480 * 10**6

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS and /proc")

PRELUDE = (
    f"""
import gc, importlib, os, resource, signal, sys, threading, time, warnings
resource.setrlimit(resource.RLIMIT_AS, ({ADDRESS_SPACE}, {ADDRESS_SPACE}))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
signal.alarm({TIMEOUT + 5})
warnings.simplefilter("ignore")
T = importlib.import_module({MODULE!r})
"""
    + r'''
# AttributeError, NotImplementedError and a stray TypeError mean that a feature
# is missing, which must not be mistaken for a deliberate refusal.
REFUSALS = (RuntimeError, ValueError, IndexError, ArithmeticError, MemoryError, BufferError)
problems = []

def attempt(source, also=()):
    """Run one line of source; return (value, refusal)."""
    print("step:", source, flush=True)
    try:
        return eval(source, globals()), None
    except NotImplementedError:
        raise
    except REFUSALS + also as error:
        if not str(error) and not isinstance(error, MemoryError):
            problems.append(f"{source}: exception without a message")
        return None, error

def refused(*sources, also=()):
    for source in sources:
        if attempt(source, also)[1] is None:
            problems.append(f"{source}: accepted")

def right_or_refused(source, expected, also=()):
    value, error = attempt(source, also)
    if error is None and value != expected:
        problems.append(f"{source}: gave {value!r:.80}, expected {expected!r:.80}")

def right(source, expected):
    value, error = attempt(source)
    if error is not None or value != expected:
        problems.append(f"{source}: gave {error or value!r:.120}, expected {expected!r:.80}")

def work(n=1 << 20):
    """Enough arithmetic to wake a thread pool."""
    assert set((T.ones(n) * 2 + 1)[::1021].tolist()) == {3}

def churn(n, dtype):
    """Allocate and fill blocks so that freed memory of this size is reused."""
    return [T.full((n,), -7, dtype=dtype) for _ in range(16)]

def resident():
    with open("/proc/self/statm") as f:
        return int(f.read().split()[1]) * resource.getpagesize()

def in_threads(function, count=4):
    errors, gate = [], threading.Barrier(count)
    def body(k):
        gate.wait()
        try:
            function(k)
        except BaseException as error:
            errors.append(error)
    threads = [threading.Thread(target=body, args=(k,)) for k in range(count)]
    for t in threads: t.start()
    for t in threads: t.join()
    assert not errors, errors

def in_fork(function):
    pid = os.fork()
    if pid == 0:
        signal.alarm(8)
        try:
            function()
            os._exit(0)
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert code != -signal.SIGALRM, "the forked child hung"
    assert code == 0, f"the forked child ended with {code}"
'''
)

EPILOGUE = """
assert not problems, "; ".join(problems)
print("step: ordinary work afterwards", flush=True)
work()
print("step: interpreter exit", flush=True)
"""


def resident_bytes(pid):
    with open(f"/proc/{pid}/statm") as f:
        return int(f.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")


@pytest.fixture
def run(tmp_path):
    def run_snippet(snippet):
        script, log = tmp_path / "case.py", tmp_path / "case.log"
        script.write_text(PRELUDE + textwrap.dedent(snippet) + EPILOGUE)
        # Per-thread malloc arenas and BLAS buffers would eat the address space.
        env = dict(os.environ, MALLOC_ARENA_MAX="2", OPENBLAS_NUM_THREADS="1")
        with log.open("w") as out:
            child = subprocess.Popen(
                [sys.executable, str(script)],
                env=env,
                stdout=out,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        deadline, verdict = time.monotonic() + TIMEOUT, None
        try:
            while verdict is None and child.poll() is None:
                if time.monotonic() > deadline:
                    verdict = f"still running after {TIMEOUT} s"
                elif resident_bytes(child.pid) > RESIDENT_LIMIT:
                    verdict = "used too much memory"
                time.sleep(0.005)
        finally:
            if child.poll() is None:
                os.killpg(child.pid, signal.SIGKILL)
                child.wait()
        lines = log.read_text(errors="replace").splitlines() or ["no output"]
        steps = [line for line in lines if line.startswith("step: ")] or ["step: none"]
        if verdict is None and child.returncode < 0:
            verdict = f"killed by {signal.Signals(-child.returncode).name}"
        if verdict:
            verdict += f" ({steps[-1]})"
        elif child.returncode or steps[-1] != "step: interpreter exit":
            verdict = lines[-1]
        if verdict:
            pytest.fail("\n".join([verdict, "", *lines[-25:]]), pytrace=False)

    return run_snippet


# Sizes


def test_size_product_overflow(run):
    run("""
        refused("T.empty(2**62, 4)", "T.empty(2**32, 2**32)", "T.zeros(2**31, 2**31, 4)",
                "T.ones((2,) * 64, dtype=T.uint8)", "T.eye(2**32)",
                "T.empty(2**61, dtype=T.float64)", "T.empty(2**63 - 1, dtype=T.uint8)")
        refused("T.empty(2**64)", "T.empty(2**64 + 3)", also=(TypeError,))
        right_or_refused("T.empty(0, 2**62, 2**62).numel()", 0)
    """)


def test_range_extremes(run):
    run("""
        refused("T.arange(0, 1, 0)", "T.arange(0, float('inf'))", "T.arange(0, float('nan'))",
                "T.arange(0, 1, 1e-300)", "T.arange(2**62)", "T.arange(-2**63, 2**63 - 1)",
                "T.randint(5, 5, (1,))")
        right_or_refused("T.arange(0, 2**63 - 1, 2**62).tolist()", [0, 2**62])
        right_or_refused("T.arange(5)[1::2**63 - 1].tolist()", [1])
        right("T.arange(5)[-2**62:2**62].tolist()", [0, 1, 2, 3, 4])
    """)


def test_allocation_failure_is_survivable(run):
    run("""
        kept = T.arange(1000)
        for _ in range(20):
            refused("T.empty(2**45)", "T.zeros(2**33)", "T.rand(2**20, 2**20)")
        huge = T.ones(1).expand(2**20, 2**20)
        refused("huge.contiguous()", "huge + 1", "huge.double()", "huge[:, :1] @ huge[:1]")
        right("kept.sum().item()", 499500)
    """)


def test_negative_sizes(run):
    run("""
        x = T.zeros(6)
        refused("T.empty(-1)", "T.zeros(-2, -3)", "T.zeros(0, -1)", "T.eye(-1)", "T.randperm(-1)",
                "T.linspace(0, 1, -1)", "x.view(-2, -3)", "x.reshape(-1, -1)", "x[:0].view(0, -1)",
                "x[:1].expand(-2)", "x.repeat(-1)", "x.narrow(0, 2, -1)", "x.split(-1)",
                "x.split(0)", "x.chunk(0)", "x.topk(-1)", "x.topk(7)", "x[::0]")
    """)


def test_as_strided_outside_storage(run):
    run("""
        x = T.arange(10.)
        right("x.as_strided((2,), (9,)).tolist()", [0, 9])
        right("x[:1].as_strided((3,), (1,), 7).tolist()", [7, 8, 9])
        refused("x.as_strided((11,), (1,))", "x.as_strided((2,), (10,))",
                "x.as_strided((1,), (1,), 10)", "x.as_strided((), (), 10)",
                "x.as_strided((2,), (1,), -1)", "x.as_strided((2,), (-1,))",
                "x.as_strided((2, 2), (1,))", "x.as_strided((-1,), (1,))",
                "x[5:].as_strided((6,), (1,))", "T.empty(0).as_strided((1,), (0,))")
    """)


def test_too_many_dimensions(run):
    run("""
        def grown(n):
            x = T.ones(())
            for _ in range(n):
                x = x.unsqueeze(0)
            return x
        right("(grown(8) + 1).sum().item()", 2)
        for n in (9, 16, 17, 32, 33, 64, 65, 300, 2000):
            right_or_refused(f"(T.ones((1,) * {n}) + 1).sum().item()", 2)
            right_or_refused(f"grown({n}).sum({n} - 1).dim()", n - 1)
            right_or_refused(f"T.stack([grown({n})] * 2).dim()", n + 1)
            right_or_refused(f"T.ones(1)[(None,) * {n}].dim()", n + 1)
            right_or_refused(f"T.ones(1).view((1,) * {n}).permute(*range({n})).dim()", n)
            right_or_refused(f"T.add(grown({n}), 1, out=T.empty(0)).item()", 2)
            right_or_refused(f"'1.' in repr(grown({n}))", True)
    """)


# Indices


def test_dimension_out_of_range(run):
    run("""
        x = T.ones(2, 3)
        for d in (2, -3, 2**32, -2**63):
            refused(f"x.sum({d})", f"x.transpose(0, {d})", f"x.softmax({d})", f"x.size({d})",
                    f"T.cat([x, x], {d})", f"x.permute(0, {d})", f"x.cumsum({d})")
        refused("x.permute(0, 0)", "x.sum((0, 0))", "x[0, 0, 0]", "T.cat([])",
                "x[:0].max()", "x[:0].argmax()")
    """)


def test_read_index_out_of_range(run):
    run("""
        x = T.arange(4.)
        for i in (4, -5, 2**32, 2**62, 2**63 - 1, -2**63):
            index = T.tensor([0, i])
            refused(f"x[{i}]", "x[index]", "x.gather(0, index)", "x.index_select(0, index)")
        refused("x.gather(0, T.tensor([-1]))", "x[:0][T.tensor([0])]",
                "x[T.ones(5, dtype=T.bool)]",
                "x.view(2, 2).gather(1, T.zeros(3, 1, dtype=T.int64))")
    """)


# Integer arithmetic


def test_integer_division_by_zero(run):
    run("""
        for dtype in (T.uint8, T.int8, T.int16, T.int32, T.int64):
            for n in (1, 300_000):
                a, b = T.ones(n, dtype=dtype), T.ones(n, dtype=dtype)
                b[-1] = 0
                refused("a // b", "a % b", "T.fmod(a, b)", "a // 0", "a % 0",
                        "T.div(a, b, rounding_mode='trunc')")
                right("(a / b)[-1].item()", float("inf"))
    """)


@pytest.mark.parametrize(
    "expression, expected",
    [
        pytest.param("a // b", "low", id="floor"),
        pytest.param("T.div(a, b, rounding_mode='trunc')", "low", id="trunc"),
        pytest.param("a % b", "0", id="remainder"),
        pytest.param("T.fmod(a, b)", "0", id="fmod"),
    ],
)
def test_most_negative_integer_over_minus_one(run, expression, expected):
    run(f"""
        for bits in (8, 16, 32, 64):
            low, dtype = -2**(bits - 1), getattr(T, f"int{{bits}}")
            a = T.full((67,), low, dtype=dtype)
            for b in (T.full((67,), -1, dtype=dtype), -1):
                right_or_refused("({expression}).tolist()", [{expected}] * 67)
    """)


def test_more_than_two_billion_elements(run):
    run("""
        n = 2**31 + 5
        flat = T.ones(1, dtype=T.int64).expand(n)
        right("flat.numel(), len(flat), flat[n - 1].item()", (n, n, 1))
        right("flat[2**31:].tolist()", [1] * 5)
        right("flat[T.tensor([n - 1])].tolist()", [1])
        right("flat.sum().item()", n)
        right("len(repr(flat)) < 500", True)
        rows = T.arange(3).view(3, 1).expand(3, 2**32 + 1)
        right("rows.numel(), rows[2, 2**32].item()", (3 * (2**32 + 1), 2))
        right("rows[:, ::2**31].sum().item()", 9)
    """)


# Threads and processes


def test_fork_after_the_pool_was_used(run):
    run("""
        T.set_num_threads(4)
        work()
        for _ in range(2):
            in_fork(work)
            work()
    """)


def test_ops_from_four_python_threads(run):
    run("""
        T.set_num_threads(2)
        shared, weight = T.ones(1 << 18), T.ones(64, requires_grad=True)
        def body(k):
            for _ in range(50):
                assert (shared[k:] * (k + 1)).sum().item() == (k + 1) * ((1 << 18) - k)
                assert 0.45 < T.rand(10_000).mean().item() < 0.55
                if k == 0:  # no_grad must affect this thread only
                    with T.no_grad():
                        work(1 << 16)
                else:
                    (weight * k).sum().backward()
        in_threads(body)
        right("weight.grad.tolist()", [300] * 64)
    """)


def test_thread_count_changed_between_calls(run):
    run("""
        for n in (1, 7, 2, 16, 1, 3) * 5:
            T.set_num_threads(n)
            right("T.get_num_threads()", n)
            work()
        refused("T.set_num_threads(0)", "T.set_num_threads(-1)")
        right("T.get_num_threads()", 3)
    """)


def test_sums_do_not_depend_on_thread_count(run):
    run("""
        T.manual_seed(0)
        flat = T.randn(3_000_017)
        wide, grid = flat.double() / 3, flat[:3_000_000].view(-1, 3)
        for source in ("flat.sum()", "flat.mean()", "wide.sum()", "flat[::2].sum()",
                       "grid.sum(0)", "grid.t().sum(1)", "grid.view(3, -1).sum(1)"):
            T.set_num_threads(1)
            expected = eval(source).tolist()
            for n in (2, 7):
                T.set_num_threads(n)
                right(source + ".tolist()", expected)
    """)


def test_random_numbers_do_not_depend_on_thread_count(run):
    run("""
        def draw(threads):
            T.set_num_threads(threads)
            T.manual_seed(5)
            n = 1_000_003
            return T.rand(n), T.randn(n), T.randint(0, 1000, (n,)), T.randperm(n), T.rand(3)
        first = draw(1)
        for n in (2, 7):
            right(f"[T.equal(a, b) for a, b in zip(first, draw({n}))]", [True] * 5)
    """)


# Depth


def test_deep_autograd_chain(run):
    run("""
        x = T.zeros(1, requires_grad=True)
        def chain():
            y = x
            for _ in range(200_000):
                y = y + x
            return y
        right("chain().item()", 0)  # dropped without a backward pass
        right("chain().backward()", None)
        right("x.grad.item()", 200_001)
    """)


def test_deeply_nested_list(run):
    run("""
        def nested(depth):
            item = 1.0
            for _ in range(depth):
                item = [item]
            return item
        for depth in (8, 65, 1000, 200_000):
            right_or_refused(f"T.tensor(nested({depth}), dtype=T.float32).dim()", depth)
            right_or_refused(f"T.tensor(nested({depth})).dim()", depth)
        refused("T.tensor([1.0, nested(200_000)])", also=(TypeError,))
    """)


def test_ragged_list(run):
    run("""
        refused("T.tensor([[1, 2], [3]])", "T.tensor([[1], [2, 3]])", "T.tensor([[1], 2])",
                "T.tensor([1, [2]])", "T.tensor([[1], []])", "T.tensor([[], [1]])",
                "T.tensor([0, '1'])", "T.tensor([1, None])", "T.tensor([2**64])",
                also=(TypeError,))
    """)


# Memory shared with other libraries


def test_dlpack_owner_freed_first(run):
    run("""
        import numpy as np, weakref
        for n in (100, 300_000):
            exported = np.from_dlpack(T.arange(n)[1:])
            owner = np.arange(n)
            watch, imported = weakref.ref(owner), T.from_dlpack(owner)[1:]
            del owner
            gc.collect()
            noise = churn(n, T.int64), [np.full(n, -7) for _ in range(8)]
            right("int(exported.sum()), imported.sum().item()", (n * (n - 1) // 2,) * 2)
            holder = [imported]
            del imported
            in_threads(lambda k: holder.clear(), 1)
            right("watch() is None", True)
        capsule = T.arange(3).__dlpack__()
        right("T.from_dlpack(capsule).tolist()", [0, 1, 2])
        refused("T.from_dlpack(capsule)", also=(TypeError,))
        alive_at_exit = T.from_dlpack(np.arange(3)), T.arange(3).__dlpack__()
    """)


def test_read_only_array_is_not_written(run):
    run("""
        import numpy as np
        for way in ("from_numpy", "as_tensor", "from_dlpack"):
            for write in ("add_(1)", "__setitem__(0, 1)", "view(2, 2)[1].fill_(1)"):
                array = np.zeros(4)
                array.flags.writeable = False
                attempt(f"T.{way}(array).{write}")
                if array.any():
                    problems.append(f"{way} then {write} changed a read-only array")
    """)


# Leaks and resizing


def test_small_ops_keep_memory_flat(run):
    run("""
        a, w = T.ones(4, 4), T.ones(4, 4, requires_grad=True)
        def rounds(count):  # ten operations each, one of them refused
            for _ in range(count):
                (a @ w).exp().sum().backward()
                T.tensor([1.0, 2.0]).tolist()
                a.t()[1].__dlpack__()
                try:
                    a.view(5)
                except REFUSALS:
                    pass
        rounds(2000)
        before = resident()
        rounds(20_000)
        grown = resident() - before
        assert grown < 500_000, f"resident memory grew by {grown} bytes"
    """)


def test_resized_out_keeps_its_views_valid(run):
    run("""
        out = T.full((1000,), 5.0)
        view, big = out[10:20], T.ones(1 << 20)
        error = attempt("T.add(big, big, out=out)")[1]
        noise = churn(1000, T.float32)
        right("out.sum().item()", 5000 if error else 2 << 20)
        # The view may follow the new block or keep the old one.
        right("view.tolist() in ([2] * 10, [5] * 10)", True)
        view.fill_(1)
        right("all(block.eq(-7).all().item() for block in noise)", True)
        same = T.ones(1)
        right_or_refused("T.add(same, big, out=same).sum().item()", 2 << 20)
    """)


def test_resized_out_keeps_a_dlpack_export_valid(run):
    run("""
        import numpy as np
        out, big = T.full((1000,), 5.0), T.ones(1 << 20)
        exported = np.from_dlpack(out)
        attempt("T.add(big, big, out=out)")
        noise = churn(1000, T.float32)
        right("set(exported.tolist()) in ({2}, {5})", True)
    """)


def test_failed_resize_leaves_out_unchanged(run):
    run("""
        import numpy as np
        huge, out = T.ones(1).expand(2**40), T.ones(4)
        refused("T.add(huge, huge, out=out)")
        right("tuple(out.shape)", (4,))
        borrowed = T.from_numpy(np.ones(4, dtype=np.float32))
        error = attempt("T.add(huge[:1000], huge[:1000], out=borrowed)")[1]
        right("tuple(borrowed.shape)", (4,) if error else (1000,))
    """)
