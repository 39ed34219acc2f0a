"""Lists what programs may depend on. Run it to add what is new to interface.txt."""

import ast
import inspect
import re
import subprocess
from pathlib import Path

import wick
import wick.autograd
import wick.export
import wick.fft
import wick.signal.windows
import wick.special
import wick.testing
from wick import capture  # noqa: F401

ROOT = Path(__file__).parents[2]
PROMISES = Path(__file__).with_name("interface.txt")


def c_interface():
    for header in sorted((ROOT / "include").rglob("*.h")):
        text = re.sub(r"/\*.*?\*/|//[^\n]*|\\\n", " ", header.read_text(), flags=re.S)
        for name, parameters in re.findall(r"^#define (WK_\w*[A-Z0-9])(\(.*?\)|) ", text, re.M):
            yield f"macro {name}{parameters}"
        text = " ".join(re.sub(r"^#.*", "", text, flags=re.M).split())
        for declaration in re.findall(r"WK_API (.*?);", text):
            yield "function " + re.sub(r"\((wk_\w+)\)", r"\1", declaration)
        for members in re.findall(r"enum \{(.*?)\}", text):
            yield from (f"constant {m.strip()}" for m in members.split(",") if m.strip())
        yield from re.findall(r"typedef (?:[^;{]*|[^;{]*\{.*?\} wk_\w+);", text)


def is_public(name):
    return not re.match("_[A-Za-z]", name) and name != "TYPE_CHECKING"


def stub_definitions(body, owner):
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield from stub_definitions(node.body, f"{owner}.{node.name.lstrip('_')}")
        elif isinstance(node, ast.FunctionDef) and is_public(node.name):
            for argument in ast.walk(node.args):
                if isinstance(argument, ast.arg):
                    argument.annotation = None
            yield f"def {owner}.{node.name}({ast.unparse(node.args)})"


def members(owner, path):
    """Public names, and the parameters of the functions that are written in Python."""
    for name in filter(is_public, vars(owner)):
        value = getattr(owner, name, None)
        home = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None)
        if name.startswith("__") or not (home or "wick").startswith("wick"):
            continue
        if value is wick.Tensor and owner is not wick:
            continue
        yield f"name {path}.{name}"
        if inspect.isfunction(value) or inspect.ismethod(value):
            given = inspect.signature(value).parameters.values()
            plain = inspect.Signature([p.replace(annotation=p.empty) for p in given])
            yield f"def {path}.{name}{plain}"
        elif inspect.isclass(value) or (inspect.ismodule(value) and home == f"{path}.{name}"):
            yield from members(value, f"{path}.{name}")


def python_interface():
    yield from members(wick, "wick")
    for stub in (ROOT / "python/wick").rglob("*.pyi"):
        module = ".".join(stub.relative_to(ROOT / "python").with_suffix("").parts)
        yield from stub_definitions(ast.parse(stub.read_text()).body, module.removesuffix("._C"))


def command_interface():
    text = subprocess.run(["wick", "--help"], capture_output=True, text=True, check=True).stdout
    yield from (f"command {name}" for name in re.findall(r"^(?:Usage:)? +wick (\w+)", text, re.M))
    yield from (f"option {name}" for name in re.findall(r"(?<= )--?[a-z][-a-z]*", text))


def interface():
    return {*c_interface(), *python_interface(), *command_interface()}


def promised():
    return set(PROMISES.read_text().splitlines())


if __name__ == "__main__":
    PROMISES.write_text("".join(f"{line}\n" for line in sorted(promised() | interface())))
