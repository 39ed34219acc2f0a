"""One build of the extension serves every version of Python from 3.11 on."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
VERSIONS = ["3.11", "3.12", "3.13", "3.14"]

# Later versions never free these objects, and their headers count on that. 3.11 does free them.
SCRIPT = """
import copy, gc, pickle, sys, wick

def exercise():
    x = wick.ones(2, requires_grad=True)
    with x.register_hook(lambda grad: None):
        (x * x).sum().backward()
    x.grad = None
    x.retain_grad(), x.is_leaf, x.is_cuda, x.grad, x.grad_fn, wick.empty_cache()
    y = copy.deepcopy(pickle.loads(pickle.dumps(x.detach())))
    y[0] = 0
    y.bool().tolist(), y.sum().shape, y.equal(y), y == "", y.shape.__add__(0), y.__pow__(y, 2)
    y.dtype == 0, y.device == 0, y.device != y.device, y.dtype.is_complex, y.device.index
    wick.from_dlpack(y), wick.Generator().__setstate__((0, 0)), wick.set_num_threads(1)
    assert wick.sinh(y.sin())[0].item() == 0

def counts_after(rounds):
    for _ in range(rounds):
        exercise()
    gc.collect()
    sys._clear_type_cache()  # each of its empty entries holds None
    return [sys.getrefcount(item) for item in (None, NotImplemented, True, False, (), 0, 1, "")]

before, after = counts_after(50), counts_after(500)
if sys.version_info < (3, 12):  # an immortal object's count means nothing, and may drift
    assert all(abs(a - b) < 100 for a, b in zip(before, after)), (before, after)
"""


def interpreter(version, run, folder):
    """One that is installed, or else conda-forge's."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    for path in (shutil.which(f"python{version}"), *pyenv.glob(f"versions/{version}.*/bin/python")):
        # pyenv puts a stand-in on the PATH even for a version that it refuses to start.
        if path and not subprocess.run([path, "-V"], capture_output=True, check=False).returncode:
            return path
    if not shutil.which("micromamba"):
        pytest.skip(f"needs Python {version}, or micromamba to fetch it")
    run("micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge", f"python={version}")
    return folder / "bin/python"


def test_the_extension_compiled_for_a_later_python_runs_on_the_oldest(run, build, tmp_path):
    """3.12 has the first headers that count on immortal objects; some later ones are mended."""
    oldest, later = (interpreter(version, run, tmp_path / version) for version in VERSIONS[:2])
    headers = run(later, "-c", "import sysconfig; print(sysconfig.get_path('include'))").strip()
    package = shutil.copytree(ROOT / "python/wick", tmp_path / "site/wick")
    run(
        *("cc", "-shared", "-fPIC", "-DPy_LIMITED_API=0x030b0000", "-o", package / "_C.abi3.so"),
        *(f"-I{folder}" for folder in (headers, ROOT / "include", ROOT / "python/ext")),
        *(ROOT / "python/ext").rglob("*.c"),
        *(f"-I{ROOT / 'cli'}", "-Dmain=wk_command_main", *(ROOT / "cli").rglob("*.c")),
        *(f"-L{build}", f"-Wl,-rpath,{build}", "-lwick", "-lm"),
        *["-Wl,-undefined,dynamic_lookup"] * (sys.platform == "darwin"),
    )
    run(oldest, "-c", SCRIPT, PYTHONPATH=package.parent)


@pytest.mark.slow
@pytest.mark.parametrize("builder", ["3.12", VERSIONS[-1]])
def test_one_wheel_runs_on_every_version(run, tmp_path, builder):
    pythons = {version: interpreter(version, run, tmp_path / version) for version in VERSIONS}
    pip = [sys.executable, "-m", "pip"]
    quick = {"CMAKE_ARGS": "-DWICK_ISAS=portable -DCMAKE_C_FLAGS_RELEASE=-O0 -DWICK_VULKAN=OFF"}
    run(*pip, "--python", pythons[builder], "wheel", "--wheel-dir", "dist", ROOT, **quick)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    for version, python in pythons.items():
        site = tmp_path / f"site-{version}"
        run(*pip, "--python", python, "install", "--target", site, wheel, PYTHONPATH="")
        run(python, "-c", SCRIPT, PYTHONPATH=site)
