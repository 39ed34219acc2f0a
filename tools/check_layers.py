"""Fails if a file includes a header that its layer may not use, or if two types have one name.

docs/architecture.md describes the layers.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# Each may include those before it. The layers of one group may not include one another.
LAYERS = [
    ["base"],
    ["simd"],
    ["vmath"],
    ["tensor"],
    ["iter"],
    ["gpu"],
    ["cpu", "cuda", "vulkan"],
    ["ops"],
    ["autograd"],
    ["io"],
    ["quant"],
    ["dispatch"],
    ["program"],
]
RANKS = {layer: rank for rank, group in enumerate(LAYERS) for layer in group}
CLIENTS = ["include", "cli", "python", "examples", "bench", "tools"]
INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)[>"]', re.MULTILINE)
INTRINSICS = re.compile(r"intrin\.h$|^arm_neon\.h$")
TYPE_DEFINITION = re.compile(
    r"^(?:struct|union|enum) (wk_\w+) \{"  # the body of a type that was declared ahead
    r"|^typedef [^;\n]*\(\*(wk_\w+)\)"  # a pointer to a function
    r"|^(?:typedef [^\n]*)?\} (wk_\w+);"  # the end of a typedef with a body
    r"|^typedef (?!struct|union)[^;({\n]*\b(wk_\w+);",  # another name for a type
    re.MULTILINE,
)


def includes(folder: Path) -> Iterator[tuple[Path, str]]:
    for path in sorted(folder.rglob("*.[ch]")):
        for header in INCLUDE.findall(path.read_text()):
            yield path.relative_to(ROOT), header


def include_faults() -> Iterator[str]:
    for path, header in includes(ROOT / "src"):
        own, used = path.parts[1], header.split("/")[0]
        if own not in RANKS:
            yield f"{path} is in no known layer"
        elif used == ".." or (used != own and RANKS.get(used, -1) >= RANKS[own]):
            yield f"{path} includes {header}, but {own} comes before {used}"
        elif header == "wick/schema.h" and RANKS[own] < RANKS["dispatch"]:
            yield f"{path} includes {header}, but no layer below dispatch may know of descriptors"
        elif INTRINSICS.search(header) and own != "simd":
            yield f"{path} includes {header}, but intrinsics belong in src/simd"
    for client in CLIENTS:
        for path, header in includes(ROOT / client):
            if header.split("/")[0] in RANKS or "src/" in header:
                yield f"{path} includes {header}, but {client} may use the public API alone"


def repeated_types() -> Iterator[str]:
    first_seen: dict[str, Path] = {}
    for folder in ["src", *CLIENTS]:
        for path in sorted((ROOT / folder).rglob("*.[ch]")):
            here = path.relative_to(ROOT)
            for match in TYPE_DEFINITION.finditer(path.read_text()):
                name = "".join(match.groups(""))
                if first_seen.setdefault(name, here) != here:
                    yield f"{here} defines the type {name}, and so does {first_seen[name]}"


def main() -> int:
    found = [*include_faults(), *repeated_types()]
    print(*found or ["The layers are in order."], sep="\n")
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main())
