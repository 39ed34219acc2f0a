"""Compiles a compute shader to SPIR-V for Vulkan 1.1, where glslc is not installed.

glslc is a front end to Khronos's glslang. Khronos's Slang project ships that same compiler as a
library in its wheel, slangpy, which pip can fetch for a build without root. The arguments are
those of glslc that cmake/vulkan.cmake uses.
"""

import argparse
import ctypes
import importlib.metadata
import re
import sys
from collections.abc import Iterator
from pathlib import Path

Sink = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)
COMPUTE_STAGE = 6


class Request(ctypes.Structure):
    """glslang_CompileRequest_1_1. Zeros ask for SPIR-V with no optimisation or debugging data."""

    _fields_ = (
        ("size", ctypes.c_size_t),
        ("path", ctypes.c_char_p),
        ("text_begin", ctypes.c_void_p),
        ("text_end", ctypes.c_void_p),
        ("on_message", Sink),
        ("message_state", ctypes.c_void_p),
        ("on_output", Sink),
        ("output_state", ctypes.c_void_p),
        ("stage", ctypes.c_int),
        ("action", ctypes.c_uint),
        ("optimisation", ctypes.c_uint),
        ("debugging", ctypes.c_uint),
        ("target", ctypes.c_char_p),
        ("spirv_version", ctypes.c_int * 3),
    )


def expanded_lines(path: Path, folder: Path) -> Iterator[str]:
    """The library reads no files, so each #include is replaced by the text that it names."""
    for line in path.read_text(encoding="utf-8").splitlines():
        if include := re.match(r'\s*#\s*include "(.*?)"', line):
            beside = path.parent / include[1]
            yield from expanded_lines(beside if beside.exists() else folder / include[1], folder)
        else:
            yield line


def load_glslang() -> ctypes.CDLL:
    for file in importlib.metadata.files("slangpy") or []:
        if file.name.startswith("libslang-glslang"):
            return ctypes.CDLL(str(file.locate()))
    sys.exit("This slangpy has no glslang in it. Install glslc.")


def compile_text(name: str, text: str) -> bytes:
    source = ctypes.create_string_buffer(text.encode())
    messages, output = bytearray(), bytearray()
    request = Request(
        size=ctypes.sizeof(Request),
        path=name.encode(),
        text_begin=ctypes.addressof(source),
        text_end=ctypes.addressof(source) + len(source.value),
        on_message=Sink(lambda data, size, _: messages.extend(ctypes.string_at(data, size))),
        on_output=Sink(lambda data, size, _: output.extend(ctypes.string_at(data, size))),
        stage=COMPUTE_STAGE,
        target=b"vk1.1",
        spirv_version=(1, 3, 0),
    )
    if load_glslang().glslang_compile_1_1(ctypes.byref(request)) or not output:
        sys.exit(f"cannot compile {name}:\n{messages.decode(errors='replace')}")
    return bytes(output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("-I", dest="folder", type=Path, required=True)
    parser.add_argument("-D", dest="macros", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("-o", dest="output", type=Path, required=True)
    options = parser.parse_args()

    lines = list(expanded_lines(options.source, options.folder))
    after_version = 1 + next(i for i, line in enumerate(lines) if line.startswith("#version"))
    lines[after_version:after_version] = [f"#define {m.replace('=', ' ')}" for m in options.macros]
    options.output.write_bytes(compile_text(options.source.name, "\n".join(lines) + "\n"))


if __name__ == "__main__":
    main()
