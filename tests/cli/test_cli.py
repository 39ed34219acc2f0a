"""The wick command that is on PATH, as a shell would run it."""

import itertools
import math
import operator
import os
import random
import resource
import subprocess
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import wick
from file_samples import GRID, PAIR, entry, npy, safetensors_by_hand
from gguf_samples import gguf_by_hand, random_blocks, value


@pytest.fixture(autouse=True)
def folder_with_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", GRID)
    safetensors.numpy.save_file(PAIR, "pair.safetensors", {"format": "pt"})


def run(*words, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run(["wick", *words], encoding="utf-8", timeout=60, check=False, **options)


def output(*words):
    done = run(*words)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def complaint(status, *words, **options):
    done = run(*words, **options)
    assert done.returncode == status
    assert not done.stdout
    return done.stderr


def evaluated(expression, *bindings):
    assert output("eval", expression, *bindings, "-o", "out.npy") == ""
    return np.load("out.npy")


# The command line


@pytest.mark.parametrize("words", [["--help"], ["-h"], ["help"], ["eval", "--help"]], ids=" ".join)
def test_help(words):
    assert output(*words).startswith("Usage: wick run")


def test_info_agrees_with_version_and_environment(monkeypatch):
    monkeypatch.setenv("WICK_THREADS", "3")
    monkeypatch.setenv("WICK_ISA", "portable")
    facts = {line[:15].strip(): line[15:].split() for line in output("info").splitlines()}
    assert output("--version").split() == ["wick", *facts["version"]]
    assert (facts["threads"], facts["instruction set"]) == (["3"], ["portable"])
    assert "portable" in facts["available sets"]
    assert facts["devices"][0] == "cpu"


@pytest.mark.parametrize(
    "words, cause",
    [
        ([], "Usage"),
        (["inspcet"], "did you mean 'inspect'"),
        (["--verbose"], "unknown option"),
        (["info", "x"], "no arguments"),
        (["inspect"], "one file"),
        (["inspect", "a", "b"], "one file"),
        (["inspect", "--all"], "unknown option"),
        (["eval"], "needs an expression"),
        (["eval", "x", "+", "1"], "needs quotes"),
        (["eval", "x", "x.npy"], "NAME=FILE"),
        (["eval", "x", "x="], "NAME=FILE"),
        (["eval", "x", "x=x.npy", "x=x.npy"], "twice"),
        (["eval", "1", "-o"], "needs a value"),
        (["eval", "1", "-o", "out.txt"], ".npy, .npz or .safetensors"),
        (["eval", "1", "-o", "a.npy", "-o", "b.npy"], "one output"),
        (["eval", "1", "--threads", "0"], "from 1 to"),
        (["eval", "1", "--threads=2x"], "from 1 to"),
        (["eval", "--fast", "1"], "unknown option"),
        (["eval", "1", "--thread", "1"], "unknown option '--thread'"),
        (["eval", "1", "-output=x.npy"], "unknown option '-output=x.npy'"),
        (["eval", "1", "--time=1"], "unknown option '--time=1'"),
        (["eval", "1", "--seed"], "--seed needs a value"),
        (["eval", "1", "--threads", "-1"], "--threads takes a number from 1 to"),
        (["compare", "a", "b", "--atol", "-1"], "--atol takes a number of at least 0"),
        (["compare", "a", "-"], "unknown option '-'"),
    ],
)
def test_wrong_usage(words, cause):
    assert cause in complaint(2, *words)


# inspect


def test_inspect():
    assert output("inspect", "pair.safetensors") == (
        "name    dtype    shape   bytes\n"
        "step    int64    [2]        16\n"
        "weight  float32  [2, 3]     24\n"
        "\n"
        "safetensors: 2 tensors, 8 elements, 40 bytes\n"
        "\n"
        "metadata\n"
        "  format  pt\n"
    )


def test_inspect_says_that_a_matrix_is_rotated():
    wick.save({"a": wick.quant.quantize(wick.ones(16, 64), 4, rule="rotated")}, "q.safetensors")
    assert (
        output("inspect", "q.safetensors").splitlines()[1]
        == "a     4 bits (rotated)  [16, 64]    848"
    )


def test_inspect_shows_a_quantised_matrix_as_one_line():
    weight = wick.ones(64, 40)
    saved = {
        "a": wick.quant.quantize(weight, 3, rule="asymmetric", transposed=True),
        "b:c": wick.quant.quantize(weight, 8),
        "bias": wick.ones(2),
    }
    wick.save(saved, "q.safetensors")
    assert [saved[name].nbytes for name in ("a", "b:c")] == [1360, 2816]
    assert output("inspect", "q.safetensors") == (
        "name  dtype    shape     bytes\n"
        "a     3 bits   [64, 40]   1360\n"
        "b:c   8 bits   [64, 40]   2816\n"
        "bias  float32  [2]           8\n"
        "\n"
        "safetensors: 3 tensors, 5122 elements, 4184 bytes (4.1 KiB)\n"
    )


def test_inspect_shows_the_parts_of_a_damaged_matrix():
    parts = {"a": np.zeros(64, np.uint8), "a:scales": np.zeros((4, 1), np.float32)}
    safetensors.numpy.save_file(parts, "q.safetensors", {"wick.quantized:a": "version=9 "})
    listing = " ".join(output("inspect", "q.safetensors").split())
    for shown in "a uint8 [64] 64", "a:scales float32 [4, 1] 16", "wick.quantized:a version=9":
        assert shown in listing


def write_gguf():
    """Returns the values of the tensors that can be read."""
    samples = {kind: random_blocks(kind, (32, 256)) for kind in ("Q6_K", "Q4_K")}
    tensors = [(kind.lower(), kind, (32, 256), data) for kind, (data, _) in samples.items()]
    tensors.append(("odd", "IQ1_S", (256,), bytes(50)))
    metadata = [("tokens", value("as", ["ab"] * 1000)), ("name", value("s", "\x1b[2J\n"))]
    Path("m.gguf").write_bytes(gguf_by_hand(tensors, metadata))
    return {kind.lower(): values for kind, (_, values) in samples.items()}


def test_inspect_gguf():
    write_gguf()
    tokens = ("[" + '"ab", ' * 40)[:200]
    assert output("inspect", "m.gguf") == (
        "name  dtype          shape      bytes\n"
        "q6_k  6 bits (Q6_K)  [32, 256]   6720\n"
        "q4_k  Q4_K           [32, 256]   4608\n"
        "odd   IQ1_S          [256]         50\n"
        "\n"
        "gguf: 3 tensors, 16640 elements, 11378 bytes (11.1 KiB)\n"
        "\n"
        "metadata\n"
        "  name    \\x1b[2J\\x0a\n"
        f"  tokens  {tokens}... (6000 bytes)\n"
    )


def test_other_commands_read_gguf():
    expected = write_gguf()
    np.savez("expected.npz", **expected)
    for name, values in expected.items():
        np.testing.assert_array_equal(evaluated("w", f"w=m.gguf:{name}"), values)
        assert output("compare", f"m.gguf:{name}", "expected.npz") == "1 of 1 tensor is close\n"
    assert "(dtype 'IQ1_S')" in complaint(1, "eval", "w", "w=m.gguf:odd")
    assert "it is a GGUF file, which holds tensors" in complaint(1, "run", "m.gguf")
    assert "quantised already" in complaint(1, "quantize", "m.gguf", "q.safetensors", "--bits", "4")


def test_quantize_gguf():
    weight = np.random.default_rng(0).normal(size=(32, 64)).astype(np.float16)
    tensors = [("blk.0.ffn_up.weight", "F16", weight.shape, weight)]
    Path("m.gguf").write_bytes(gguf_by_hand(tensors, [("sizes", value("aI", [1, 2]))]))
    output("quantize", "m.gguf", "q.safetensors", "--bits", "4")
    (matrix,) = wick.load("q.safetensors").values()
    want = wick.quant.quantize(wick.tensor(weight), 4, rule="rotated")
    assert wick.equal(matrix.dequantize(), want.dequantize())
    assert wick.load_metadata("q.safetensors") == {"sizes": "[1, 2]"}


def test_quantize_knows_the_tables_of_gguf():
    table = np.ones((64, 32), np.float16)
    names = "token_embd.weight", "output.weight", "blk.0.attn_output.weight"
    Path("m.gguf").write_bytes(gguf_by_hand([(n, "F16", table.shape, table) for n in names], []))
    output("quantize", "m.gguf", "q.safetensors", "--bits", "4")
    assert [wick.load("q.safetensors")[name].bits for name in names] == [8, 8, 4]


def test_inspect_npy():
    np.save("a.npy", np.zeros((512, 3), "f2"))
    lines = output("inspect", "a.npy").splitlines()
    assert lines[1] == "(unnamed)  float16  [512, 3]   3072"
    assert lines[3] == "npy: 1 tensor, 1536 elements, 3072 bytes (3.0 KiB)"


@pytest.mark.parametrize("writer", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(
    "array, listed, cause",
    [
        (np.array(["x", "y"]), "<U1 [2] 8", "strings (dtype '<U1')"),
        (np.zeros(3, "M8[s]"), "<M8[s] [3] 24", "dates"),
        (np.zeros(2, [("]'\"", "f4"), ("b", [("c", "i2", (2,))])]), "record [2] 16", "structured"),
        (np.array({"lr": 0.1}), "|O []", "Python objects"),
    ],
    ids=["strings", "dates", "records", "objects"],
)
def test_an_entry_that_no_tensor_holds_spoils_only_itself(writer, array, listed, cause):
    writer("f.npz", odd=array, a=GRID)
    assert f" odd {listed} " in " ".join(output("inspect", "f.npz").split())
    np.testing.assert_array_equal(evaluated("x", "x=f.npz:a"), GRID)
    message = f"cannot read 'odd' in 'f.npz': it holds {cause}"
    assert message in complaint(1, "eval", "x", "x=f.npz:odd")
    assert message in complaint(2, "compare", "f.npz", "f.npz")
    assert message in complaint(1, "quantize", "f.npz", "q.safetensors", "--bits=4")


def test_text_from_a_file_is_escaped(tmp_path):
    name = "é\x1b[2J\r\n\x9b\u202e"
    header = {name: entry("U8", (1,), 0, 1), "b": entry("U8", (1,), 1, 2)}
    header["__metadata__"] = {name: name + "x" * 5000}
    (tmp_path / "a").write_bytes(safetensors_by_hand(header, b"12"))
    for text in output("inspect", "a"), complaint(1, "eval", "x", "x=a"):
        assert r"é\x1b[2J\x0d\x0a\xc2\x9b\xe2\x80\xae" in text
        assert text.replace("\n", "").isprintable()
        assert len(text) < 1000


# eval


def test_main_job():
    weights = np.random.default_rng(0).normal(0, 2, (300, 700)).astype("f4")
    safetensors.numpy.save_file({"wte.weight": weights, "other": GRID}, "model.safetensors")
    found = evaluated("sinh(sin(w)) * 0.5", "w=model.safetensors:wte.weight")
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, np.sinh(np.sin(weights.astype("f8"))) * 0.5, rtol=4e-7)


@pytest.mark.parametrize(
    "expression",
    [
        "-x",
        "-x.T",
        "- -x",
        "+x",
        "2 - x",
        "1 / (x + 1)",
        "x * (1/3)",
        "x - x[0] * 2 / 4",
        "x[1:, 2, None, ...]",
        "x[-1, ::2]",
        "x.reshape(3, 2)",
        "x.reshape((x.shape[1], -1))",
    ],
)
def test_expression_means_what_it_does_in_python(expression):
    expected = eval(expression, {"x": GRID})
    np.testing.assert_array_equal(evaluated(expression, "x=x.npy"), expected, strict=True)


@pytest.mark.parametrize(
    "symbol", ["+", "-", "*", "/", "//", "%", "**", "<", "==", ">=", "&", ">>"]
)
def test_numbers_behave_and_print_as_in_python(symbol):
    numbers = [
        "True",
        "0",
        "-7",
        "3",
        "9007199254740993",
        "0.1",
        "-2.0",
        "9007199254740992.0",
        "1e-7",
    ]
    cases = {}
    for left, right in itertools.product(numbers, repeat=2):
        if symbol == "**" and right.startswith("9"):
            continue
        try:
            value = eval(text := f"({left}) {symbol} ({right})")
        except (ArithmeticError, TypeError, ValueError):
            continue
        if isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**63):
            cases[text] = repr(value)
    printed = output("eval", ", ".join(cases)).strip("()\n").split(", ")
    assert dict(zip(cases, printed, strict=True)) == cases


def truncated_quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


INTEGER_FUNCTIONS = {
    "abs({})": abs,
    "negative({})": operator.neg,
    "square({})": lambda a: a * a,
    "bitwise_not({})": operator.invert,
    "add({}, {})": operator.add,
    "subtract({}, other={}, alpha={})": lambda a, b, alpha: a - b * alpha,
    "addcmul({}, {}, {}, value=-2)": lambda a, b, c: a - 2 * b * c,
    "mul({}, {})": operator.mul,
    "pow({}, abs({}) % 70)": lambda a, b: a ** (abs(b) % 70),
    "floor_divide({}, {})": operator.floordiv,
    "div({}, {}, rounding_mode='floor')": operator.floordiv,
    "div({}, {}, rounding_mode='trunc')": truncated_quotient,
    "remainder({}, {})": operator.mod,
    "fmod({}, {})": lambda a, b: a - b * truncated_quotient(a, b),
    "gcd({}, {})": math.gcd,
    "lcm({}, {})": math.lcm,
    "maximum({}, {})": max,
    "fmin({}, {})": min,
    "heaviside({}, {})": lambda a, b: int(a > 0) if a else b,
    "bitwise_and({}, {})": operator.and_,
    "bitwise_or({}, {})": operator.or_,
    "bitwise_xor({}, {})": operator.xor,
    "bitwise_left_shift({}, {})": lambda a, b: a << min(b, 200),
    "bitwise_right_shift({}, {})": operator.rshift,
}


@pytest.mark.parametrize("call", INTEGER_FUNCTIONS)
def test_a_function_of_integers_is_exact_or_an_error(call):
    edges = [0, 1, -1, 3, -7, 63, 64, 2**53 + 1, 2**62, 2**63 - 1, -(2**63), 2**63, 2**64 - 1]
    exact, refused = {}, []
    for numbers in itertools.product(edges, repeat=call.count("{}")):
        try:
            value = INTEGER_FUNCTIONS[call](*numbers)
        except (ZeroDivisionError, ValueError):
            value = math.inf
        if -(2**63) <= value < 2**64:
            exact[call.format(*numbers)] = str(value)
        else:
            refused.append(call.format(*numbers))
    printed = output("eval", ", ".join(exact)).strip("()\n").split(", ")
    assert dict(zip(exact, printed, strict=True)) == exact
    for text in random.Random(0).sample(refused, min(len(refused), 4)):
        assert call.split("(")[0] in complaint(1, "eval", text)


@pytest.mark.parametrize(
    "expression",
    ["1e16, 1e15, 1e-5, -0.0, 5e-324, 1e999", "2j, 1 - 2j, 1j ** 2, -(1.5j)", "(1,), (), None"],
)
def test_values_print_as_in_python(expression):
    assert output("eval", expression) == f"{eval(expression)}\n"


def test_tensor_is_printed():
    assert output("eval", "x[1] * 2", "x=x.npy") == "tensor([ 6.,  8., 10.])\n"


def test_results_get_names_in_safetensors():
    output("eval", "x + 1", "x=x.npy", "--output=one.safetensors")
    np.testing.assert_equal(safetensors.numpy.load_file("one.safetensors"), {"result": GRID + 1})
    output("eval", "x, 7", "x=x.npy", "-o", "two.safetensors")
    expected = {"result.0": GRID, "result.1": 7}
    np.testing.assert_equal(safetensors.numpy.load_file("two.safetensors"), expected)


def test_output_may_be_an_input():
    output("eval", "x.T", "x=x.npy", "-o", "x.npy")
    np.testing.assert_array_equal(np.load("x.npy"), GRID.T)


def test_output_does_not_replace_tensors_that_were_not_read(tmp_path):
    (tmp_path / "index.json").write_text('{"weight_map": {"weight": "pair.safetensors"}}')
    weight, step = "w=pair.safetensors:weight", "s=./pair.safetensors:step"
    for bindings in [weight], [weight, "v=pair.safetensors:weight"], ["w=index.json"]:
        assert "would be lost" in complaint(1, "eval", "w", *bindings, "-o", "pair.safetensors")
    np.testing.assert_equal(safetensors.numpy.load_file("pair.safetensors"), PAIR)
    output("eval", "w * s[0]", weight, step, "-o", "pair.safetensors")
    np.testing.assert_equal(safetensors.numpy.load_file("pair.safetensors"), {"result": GRID * 7})


def test_more_inputs_than_descriptors():
    def limit_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48))

    for i in range(100):
        np.save(f"{i}.npy", i)
    total = "+".join(f"x{i}" for i in range(100))
    done = run("eval", total, *(f"x{i}={i}.npy" for i in range(100)), preexec_fn=limit_descriptors)
    assert done.stdout == "tensor(4950)\n"


def test_a_bound_name_hides_a_module():
    np.testing.assert_array_equal(evaluated("F.T", "F=x.npy"), GRID.T)


def test_options_go_anywhere():
    done = run("eval", "--time", "--threads", "1", "-o", "out.npy", "--", "-o", "o=x.npy")
    assert done.returncode == 0
    assert done.stderr.startswith("evaluated in ")
    np.testing.assert_array_equal(np.load("out.npy"), -GRID)


@pytest.mark.parametrize("text, value", [("-ones(1).item()", "-1.0"), ("--2", "2"), ("-2", "-2")])
def test_an_expression_that_starts_with_a_minus_is_no_option(text, value):
    assert output("eval", "--threads=1", text, "--seed", "1").strip() == value


def test_paths_and_names_with_colons_and_equals_signs(tmp_path):
    (tmp_path / "lr=0.1 at 12:30.npy").write_bytes(npy(GRID))
    safetensors.numpy.save_file({"dense/kernel:0": GRID, "a=b": GRID * 2}, "run:1")
    bindings = "a=lr=0.1 at 12:30.npy", "b=run:1:dense/kernel:0", "c=run:1:a=b"
    np.testing.assert_array_equal(evaluated("a + b + c", *bindings), GRID * 4)


def test_bad_expression_is_shown_with_a_caret_before_any_file_is_opened():
    assert complaint(2, "eval", "sinh(sni(w)) * 0.5", "w=absent.npy") == (
        "wick: column 6: unknown function 'sni'; did you mean 'sin'?\n"
        "  sinh(sni(w)) * 0.5\n"
        "       ^\n"
    )


@pytest.mark.parametrize("before", ["x + " * 40, "x +\n  "], ids=["long", "two_lines"])
def test_caret_stays_under_a_failed_operator(before):
    _, line, caret = complaint(1, "eval", before + "x * x.T", "x=x.npy").splitlines()
    assert line[caret.index("^") :] == "* x.T"
    assert len(line) <= 100


@pytest.mark.parametrize(
    "words, cause",
    [
        (["x", "x=absent.npy"], "'absent.npy': No such file"),
        (["x", "x=absent.safetensors:w"], "'absent.safetensors': No such file"),
        (["x", "x=12:30.npy"], "'12:30.npy': No such file"),
        (["x", "x=pair.safetensors"], "holds 2 tensors; choose one"),
        (["x", "x=pair.safetensors:wieght"], "did you mean 'weight'"),
        (["x", "x=x.npy:weight"], "without a name"),
        (["x.sin_()", "x=x.npy"], "read-only"),
        (["1, 2", "-o", "out.npy"], "holds one tensor"),
        (["None", "-o", "out.npy"], "cannot save None"),
        (["1", "-o", "absent/out.npy"], "No such file"),
    ],
)
def test_failure_names_its_cause(words, cause):
    assert cause in complaint(1, "eval", *words)


# compare


def test_a_name_on_one_side_picks_from_both():
    named = "pair.safetensors:weight"
    np.savez("one.npz", other=GRID)
    for pair in itertools.permutations([named, "pair.safetensors"]):
        assert output("compare", *pair) == "1 of 1 tensor is close\n"
    assert output("compare", named, "one.npz") == "1 of 1 tensor is close\n"
    assert "choose one" in complaint(2, "compare", "x.npy", "pair.safetensors")


# Input that is damaged, or changes


@pytest.mark.parametrize("writer", [np.savez, np.savez_compressed, "aligned"])
def test_a_damaged_member_is_refused(tmp_path, writer):
    values = np.random.default_rng(0).integers(0, 256, (64, 64), "u1")
    if writer == "aligned":
        output("eval", "ones(64, 64)", "-o", "w.npz")
    else:
        writer("w.npz", result=values)
    content = bytearray((tmp_path / "w.npz").read_bytes())
    content[len(content) // 2] ^= 1
    (tmp_path / "w.npz").write_bytes(content)
    assert "checksum" in complaint(1, "eval", "w.sum()", "w=w.npz")
    assert "checksum" in complaint(2, "compare", "w.npz", "w.npz")
    assert "checksum" in complaint(1, "quantize", "w.npz", "q.safetensors", "--bits=4")


def truncate(path):
    os.truncate(path, 100)


def rewrite(path):
    with open(path, "r+b") as file:
        file.seek(-4, os.SEEK_END)
        file.write(b"1234")


@pytest.mark.parametrize("change", [truncate, rewrite])
@pytest.mark.parametrize(
    "words, status",
    [
        (["eval", "(" + "arange(1000), " * 400 + "w[-1])", "w=a.safetensors:w"], 1),
        (["compare", "a.safetensors", "b.safetensors"], 2),
    ],
    ids=["eval", "compare"],
)
def test_an_input_that_changes_is_a_failure(change, words, status):
    """Each command first prints more than a pipe holds, and so waits before it reads w."""
    first = {f"{i:01000}": np.ones(1, "f4") for i in range(2000)}
    safetensors.numpy.save_file(first | {"w": np.ones(1 << 16, "f4")}, "a.safetensors")
    safetensors.numpy.save_file({"w": np.ones(1 << 16, "f4")}, "b.safetensors")
    os.utime("a.safetensors", (0, 0))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(["wick", *words], text=True, **pipes) as child:
        os.read(child.stdout.fileno(), 1)
        change("a.safetensors")
        message = child.communicate(timeout=60)[1]
    cause = "cannot read 'a.safetensors': it was truncated or rewritten after it was opened"
    assert (child.returncode, message) == (status, f"wick: {cause}\n")


# Output that cannot be written


@pytest.mark.parametrize(
    "words", [["info"], ["inspect", "x.npy"], ["eval", "x", "x=x.npy"]], ids=" ".join
)
def test_closed_standard_output_is_a_failure(words):
    assert "standard output" in complaint(1, *words, preexec_fn=lambda: os.close(1))


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_full_standard_output_is_a_failure():
    with open("/dev/full", "w") as full:
        assert "No space" in complaint(1, "eval", "1", stdout=full)
        assert "No space" in complaint(2, "compare", "x.npy", "x.npy", stdout=full)


def test_save_that_runs_out_of_room_keeps_the_old_file():
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    before = sorted(os.listdir())
    message = complaint(1, "eval", "ones(100_000)", "-o", "x.npy", preexec_fn=limit_file_size)
    assert "too large" in message
    assert sorted(os.listdir()) == before
    np.testing.assert_array_equal(np.load("x.npy"), GRID)
