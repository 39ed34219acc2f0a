"""Drivers that are missing, small or failing. Each case has a process of its own."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("BUILD", "build/release")).resolve()
DISGUISE = BUILD / "tests/vulkan/disguise.json"
OUT_OF_HOST_MEMORY, INITIALIZATION_FAILED = -1, -3
UNVALIDATED = {"VK_INSTANCE_LAYERS": ""}  # the layer takes a refused submission for a running one

PRELUDE = """
import os, re, wick

def raises(pattern, function, *args, **keywords):
    try:
        function(*args, **keywords)
    except Exception as error:
        assert re.search(pattern, f"{type(error).__name__}: {error}"), error
    else:
        raise AssertionError(f"no error like {pattern}")

def ones(count):
    return wick.ones(count, dtype=wick.uint8, device="vulkan")

def works():
    assert ones(3).tolist() == [1, 1, 1]
"""


def run(script, **variables):
    inherited = {
        k: v for k, v in os.environ.items() if not k.startswith(("VK_DRIVER", "DISGUISE_B"))
    }
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE + textwrap.dedent(script)],
        env=inherited | {"VK_ICD_FILENAMES": str(DISGUISE)} | variables,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert "Validation" not in done.stdout, done.stdout
    return done.stdout


@pytest.mark.parametrize(
    ("variable", "cause"),
    [("WICK_VULKAN_LIBRARY", "is no Vulkan loader"), ("VK_ICD_FILENAMES", "no driver offers")],
)
def test_what_is_missing_is_named(variable, cause, tmp_path):
    script = f"""
        assert not wick.vulkan.is_available()
        raises("cannot use vulkan:0: .*{cause}", ones, 1)"""
    run(script, **{variable: str(tmp_path / "absent")})


@pytest.fixture
def plain(tmp_path):
    """The manifest of lavapipe with no disguise."""
    library = os.environ.get("DISGUISE_DRIVER", "libvulkan_lvp.so")
    manifest = tmp_path / "plain.json"
    driver = {"library_path": library, "api_version": "1.1.0"}
    manifest.write_text(json.dumps({"file_format_version": "1.0.0", "ICD": driver}))
    return manifest


def test_a_software_driver_is_no_device_unless_it_is_asked_for(plain):
    script = """
        del os.environ["WICK_VULKAN_SOFTWARE"]
        assert not wick.vulkan.is_available()
        raises("only a software driver, which WICK_VULKAN_SOFTWARE=1 allows", ones, 1)"""
    run(script, VK_ICD_FILENAMES=str(plain.parent))
    run('del os.environ["WICK_VULKAN_SOFTWARE"]; works()', VK_ICD_FILENAMES=str(plain))
    both = f"{plain}{os.pathsep}{DISGUISE}"
    run("assert wick.vulkan.device_count() == 1", VK_ICD_FILENAMES=both, WICK_VULKAN_SOFTWARE="0")


def test_a_discrete_gpu_comes_first_and_tensors_cross_to_another(plain):
    script = """
        assert wick.vulkan.device_count() == 2
        assert wick.vulkan.get_device_name(0) == "the least GPU"
        assert ones(3).to("vulkan:1").tolist() == [1, 1, 1]"""
    for order in [(plain, DISGUISE), (DISGUISE, plain)]:
        run(script, VK_ICD_FILENAMES=os.pathsep.join(map(str, order)), NODEVICE_SELECT="1")


def test_without_float64_it_is_stored_and_converted_but_arithmetic_is_refused():
    run("""
        x = wick.tensor([0.1, 1e300], dtype=wick.float64).to("vulkan")
        assert x.float().tolist() == x.cpu().float().tolist()
        for refused in (x.sin, x.sum, x.normal_, lambda: x @ x):
            raises(r"NotImplementedError: .*vulkan:0 \\(the least GPU\\).* float64", refused)
        works()""")


def test_exhausted_memory_is_an_error_and_cached_blocks_are_given_up_first():
    script = """
        held = ones(60 << 20)
        raises("MemoryError: .*vulkan:0 is out of memory", ones, 50 << 20)
        raises("MemoryError: .*gives at most 1073741824 at once", ones, (1 << 30) + 1)
        raises("MemoryError: .*sort.*out of memory", held[: 3 << 20].sort)  # for its scratch
        works()
        del held
        assert ones(80 << 20)[-1].item() == 1"""
    run(script, DISGUISE_MEMORY=str(104 << 20))


def test_small_tensors_share_allocations_and_their_gaps_join():
    script = """
        import random
        tensors = [wick.empty(random.randrange(1200), device="vulkan") for _ in range(8000)]
        random.shuffle(tensors)
        os.environ["DISGUISE_MEMORY"] = "0"
        kept = tensors[-1]  # so that the block cannot be given back
        del tensors
        large = [wick.empty(7 << 18, device="vulkan") for _ in range(3)]"""
    run(script)


@pytest.mark.parametrize("function", ["vkQueueSubmit", "vkWaitForFences"])
def test_a_lost_device_stays_an_error(function):
    run(f"""
        x = ones(5)
        os.environ["DISGUISE_FAIL"] = "{function}"
        raises("RuntimeError: .*vulkan:0 is lost", x.cpu)
        del os.environ["DISGUISE_FAIL"]
        for refused in (x.cpu, x.sum, wick.vulkan.synchronize, wick.vulkan.empty_cache):
            raises("vulkan:0 is lost", refused)
        del x
        assert wick.ones(2).sum().item() == 2""")


def test_a_queue_that_runs_out_of_memory_loses_no_work_and_repeats_none():
    script = """
        table, x = ones(4), wick.zeros(3, dtype=wick.int32, device="vulkan")
        bad = wick.tensor([9], device="vulkan")
        for function in (
            "vkResetCommandPool", "vkBeginCommandBuffer", "vkEndCommandBuffer", "vkResetFences",
            "vkQueueSubmit", "vkWaitForFences",
        ):
            x.zero_().add_(1).cpu()
            table.index_select(0, bad)
            os.environ["DISGUISE_FAIL"] = function
            added = 1
            def add_until_refused():
                global added
                for _ in range(1000):
                    x.add_(1)
                    added += 1
            for refused in (add_until_refused, x.cpu, wick.vulkan.synchronize):
                raises("MemoryError: .*vulkan:0 ran out of memory while", refused)
            del os.environ["DISGUISE_FAIL"]
            raises("index 9 is outside", wick.vulkan.synchronize)
            assert added > 1 and x.tolist() == [added] * 3, function"""
    run(script, DISGUISE_RESULT=str(OUT_OF_HOST_MEMORY), **UNVALIDATED)


def test_idle_blocks_are_given_up_before_a_submission_is_refused():
    script = """
        idle, awaited = ones(60 << 20), ones(9 << 20)
        wick.vulkan.synchronize()
        first = awaited[:2].clone()
        del idle, awaited
        os.environ["DISGUISE_SUBMIT"] = str(60 << 20)
        assert first.tolist() == [1, 1]"""
    run(script, **UNVALIDATED)


@pytest.mark.parametrize(
    ("function", "result", "message"),
    [
        ("vkCreateDevice", INITIALIZATION_FAILED, "VkResult -3 while it was being opened"),
        ("vkCreateFence", OUT_OF_HOST_MEMORY, "MemoryError: .*while it was being opened"),
        ("vkCreateComputePipelines", OUT_OF_HOST_MEMORY, "while compiling the shader copy"),
    ],
)
def test_a_passing_failure_can_be_tried_again(function, result, message):
    script = f"""
        raises("{message}", ones, 1)
        del os.environ["DISGUISE_FAIL"]
        works()"""
    run(script, DISGUISE_FAIL=function, DISGUISE_RESULT=str(result))


def test_the_child_of_a_fork_gets_an_error():
    run("""
        x = ones(5)
        if not os.fork():
            raises("child of a process", x.cpu)
            raises("child of a process", ones, 1)
            del x
            raise SystemExit(7)
        assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
        works()""")


def test_pipelines_are_kept_on_disk(tmp_path):
    library = json.loads(DISGUISE.read_text())["ICD"]["library_path"]
    script = f"""
        import ctypes
        works()
        print(ctypes.c_int.in_dll(ctypes.CDLL("{library}"), "warm_caches").value)"""
    assert [int(run(script, WICK_CACHE_DIR=str(tmp_path))) for _ in range(2)] == [0, 1]


def test_the_first_fault_survives_more_launches_than_there_are_records():
    run("""
        table, good = ones(4), wick.tensor([1], device="vulkan")
        table.index_select(0, wick.tensor([0, -(2**40) - 5, 9], device="vulkan"))
        for _ in range(2500):
            table.index_select(0, good)
        raises(f"index_select: index {-(2**40) - 5} is outside", wick.vulkan.synchronize)
        works()""")
