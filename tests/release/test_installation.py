"""Each way of getting wick does the main job, outside the checkout."""

import json
import os
import re
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
PROGRAM = """#include <wick/wick.h>
int main(void) {
    wk_ctx *c = wk_ctx_new(NULL);
    wk_tensor *w = wk_get(c, wk_open(c, "model.safetensors"), "wte.weight");
    wk_save(c, "out.npy", wk_mul(c, wk_sinh(c, wk_sin(c, w)), wk_float(c, 0.5)));
    int status = wk_status(c);
    wk_ctx_free(c);
    return status;
}
"""
SCRIPT = """import wick
wick.save(wick.load("model.safetensors")["wte.weight"].sin().sinh() * 0.5, "out.npy")"""
COMMAND = ["eval", "sinh(sin(w)) * 0.5", "w=model.safetensors:wte.weight", "-o", "out.npy"]
COMMAND_SCRIPT = "import sys, wick._command; sys.exit(wick._command.main())"  # as pip writes it
LIBRARY_TEXT = b"another thread changed the indices"  # a message that only the library holds
QUICK_BUILD = ["-DWICK_ISAS=portable", "-DCMAKE_C_FLAGS_RELEASE=-O0"]


@pytest.fixture
def does_the_job(run, tmp_path):
    (tmp_path / "main.c").write_text(PROGRAM)

    def check(*words, **variables):
        run(*words, **variables)
        np.testing.assert_allclose(
            *(np.load(tmp_path / f) for f in ("out.npy", "expected.npy")), 1e-6
        )
        (tmp_path / "out.npy").unlink()

    return check


@pytest.fixture
def prefix(run, build, tmp_path):
    """Moved after it was installed, as a package's files are."""
    run("cmake", "--install", build, "--prefix", tmp_path / "first")
    return (tmp_path / "first").rename(tmp_path / "prefix")


def configure_project(run, folder, getting, *options):
    lines = ["cmake_minimum_required(VERSION 3.21)", "project(user C)", getting]
    for kind in ("shared", "static"):
        lines += [f"add_executable({kind} main.c)", f"target_link_libraries({kind} wick::{kind})"]
    (folder / "CMakeLists.txt").write_text("\n".join(lines))
    run("cmake", "-S", ".", "-B", "b", *options)


def build_project(run, folder, getting, *options):
    configure_project(run, folder, getting, *options)
    run("cmake", "--build", "b", "-j2")


@pytest.mark.parametrize(("flags", "levels"), [("", {"-Os", "-O2", "-O3"}), ("-O1", {"-O1"})])
def test_a_subproject_is_optimised_unless_its_user_chose(run, tmp_path, flags, levels):
    (tmp_path / "main.c").write_text(PROGRAM)
    options = ["-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", f"-DCMAKE_C_FLAGS={flags}"]
    configure_project(run, tmp_path, f"add_subdirectory({ROOT} wick)", *options)
    for entry in json.loads((tmp_path / "b/compile_commands.json").read_text()):
        level = ["", *re.findall(r" (-O\w*)", entry["command"])][-1]
        assert level in ({flags} if entry["file"] == str(tmp_path / "main.c") else levels), entry


def test_find_package(run, prefix, tmp_path, does_the_job):
    build_project(run, tmp_path, "find_package(wick 0.1 REQUIRED)", f"-DCMAKE_PREFIX_PATH={prefix}")
    does_the_job("b/shared")
    does_the_job("b/static")
    does_the_job(prefix / "bin/wick", *COMMAND)


def test_pkg_config(run, prefix, does_the_job):
    folder = next(prefix.rglob("wick.pc")).parent
    flags = ["pkg-config", "--cflags", "--libs", "wick"]
    run("cc", "main.c", "-o", "shared", *run(*flags, PKG_CONFIG_PATH=folder).split())
    does_the_job("./shared", LD_LIBRARY_PATH=folder.parent)
    for library in folder.parent.glob("libwick.so*"):
        library.unlink()
    run("cc", "main.c", "-o", "static", *run(*flags, "--static", PKG_CONFIG_PATH=folder).split())
    does_the_job("./static")


@pytest.mark.slow
def test_fetch_content(run, tmp_path, does_the_job):
    commit = run("git", "-C", ROOT, "rev-parse", "HEAD").strip()
    getting = f"""include(FetchContent)
        FetchContent_Declare(wick GIT_REPOSITORY file://{ROOT} GIT_TAG {commit})
        FetchContent_MakeAvailable(wick)"""
    build_project(run, tmp_path, getting, *QUICK_BUILD)
    does_the_job("b/shared")
    does_the_job("b/static")


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "sdist", "git"])
def test_pip(run, tmp_path, does_the_job, source):
    options = {"CMAKE_ARGS": " ".join(QUICK_BUILD), "PYTHONPATH": ""}
    run(sys.executable, "-m", "venv", "env")
    package = f"git+file://{ROOT}"
    if source != "git":
        run(sys.executable, "-m", "build", f"--{source}", "--outdir", "dist", ROOT, **options)
        (package,) = (tmp_path / "dist").iterdir()
    if source == "wheel":
        with zipfile.ZipFile(package) as wheel:
            copies = [name for name in wheel.namelist() if LIBRARY_TEXT in wheel.read(name)]
        assert copies == ["wick/_C.abi3.so"]
    run("env/bin/pip", "install", package, **options)
    does_the_job("env/bin/python", "-c", SCRIPT, **options)
    does_the_job("env/bin/wick", *COMMAND)


def test_the_extension_holds_the_command(does_the_job):
    does_the_job(sys.executable, "-c", COMMAND_SCRIPT, *COMMAND)


def test_the_extensions_command_ends_as_a_program_does():
    def run_to(output, *words):
        command = [sys.executable, "-c", COMMAND_SCRIPT, *words]
        return subprocess.run(command, stdout=output, stderr=subprocess.PIPE, check=False)

    assert run_to(subprocess.DEVNULL, "no-such-command").returncode == 2
    reader, writer = os.pipe()
    os.close(reader)
    done = run_to(writer, "info")
    os.close(writer)
    assert (done.returncode, done.stderr) == (-signal.SIGPIPE, b"")


@pytest.fixture
def without_glslc(tmp_path):
    """The variables of a quick build on a system that has no shader compiler."""
    folders = [Path(name) for name in os.get_exec_path() if Path(name).is_dir()]
    (tmp_path / "bin").mkdir()
    for name, program in {p.name: p for f in reversed(folders) for p in f.iterdir()}.items():
        if name != "glslc":
            (tmp_path / "bin" / name).symlink_to(program)
    options = " ".join([*QUICK_BUILD, "-DWICK_GLSLC="])  # or CMake would look beyond the PATH
    return {"PATH": tmp_path / "bin", "CMAKE_ARGS": options, "PYTHONPATH": ""}


@pytest.mark.slow
def test_pip_brings_its_own_shader_compiler(run, without_glslc):
    run(sys.executable, "-m", "venv", "env")
    run("env/bin/pip", "install", ROOT, **without_glslc)
    total = run("env/bin/wick", "eval", "sin(arange(3)).sum()", "--device", "vulkan")
    assert "1.7508" in total


def test_pip_stops_where_it_has_no_shader_compiler(run, without_glslc):
    with pytest.raises(AssertionError, match="Vulkan needs the shader compiler glslc"):
        run(sys.executable, "-m", "pip", "wheel", "--no-build-isolation", ROOT, **without_glslc)


@pytest.mark.parametrize(
    "compiler", ["gcc -std=c11", "clang -std=c11", "g++ -std=c++17", "clang++ -std=c++17"]
)
def test_each_header_compiles_cleanly_and_alone(run, tmp_path, compiler):
    language = "c++" if "++" in compiler else "c"
    (tmp_path / "main.c").write_text(PROGRAM)
    for header in (ROOT / "include/wick").glob("*.h"):
        (tmp_path / f"only_{header.stem}.c").write_text(f"#include <wick/{header.name}>\n")
    strict = "-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wundef -Werror -fsyntax-only"
    run(*f"{compiler} {strict} -x {language}".split(), f"-I{ROOT}/include", *tmp_path.glob("*.c"))


def test_the_stripped_library_is_at_most_7_mb(run, build, tmp_path):
    run("strip", build / "libwick.so", "-o", "stripped")
    assert (tmp_path / "stripped").stat().st_size <= 7e6


def check_variances_and_failure(output):
    variances, failure = output.splitlines()
    expected = np.sin(np.arange(1, 7).reshape(2, 3)).var(1, ddof=1)
    np.testing.assert_allclose(np.float32(re.findall(r"[\d.]+", variances)), expected, 1e-6)
    assert re.search(r"var: .*dimension 7", failure)


def test_rust_calls_the_c_abi(run, build):
    run("rustc", "--edition=2021", "-Dwarnings", ROOT / "examples/rust/main.rs", "-L", build)
    check_variances_and_failure(run("./main", LD_LIBRARY_PATH=build))


def test_go_calls_the_headers(run, prefix, tmp_path):
    folder, source = next(prefix.rglob("wick.pc")).parent, ROOT / "examples/go/main.go"
    assert run("gofmt", "-d", source) == ""
    run("go", "build", source, PKG_CONFIG_PATH=folder, GOCACHE=tmp_path / "cache")
    check_variances_and_failure(run("./main", LD_LIBRARY_PATH=folder.parent))
