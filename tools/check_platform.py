"""Fails if the library includes an operating system's header anywhere but in src/base."""

import sys
from collections.abc import Iterator
from pathlib import Path

from check_layers import INTRINSICS, RANKS, ROOT, includes

# ISO C's headers, less those whose calls differ between systems: signal.h, threads.h and time.h.
STANDARD = {
    *("assert.h", "complex.h", "ctype.h", "errno.h", "fenv.h", "float.h", "inttypes.h"),
    *("limits.h", "math.h", "stdalign.h", "stdarg.h", "stdatomic.h", "stdbool.h", "stddef.h"),
    *("stdint.h", "stdio.h", "stdlib.h", "string.h"),
}
LIBRARIES = {"zlib.h", "cblas.h", "Accelerate/Accelerate.h"}


def is_portable(path: Path, header: str) -> bool:
    folder = header.split("/")[0]
    is_own = folder in RANKS or folder == "wick" or f'"{header}"' in (ROOT / path).read_text()
    return is_own or header in STANDARD | LIBRARIES or bool(INTRINSICS.search(header))


def faults() -> Iterator[str]:
    for path, header in includes(ROOT / "src"):
        if path.parts[1] != "base" and not is_portable(path, header):
            yield f"{path} includes {header}, but calls to the system belong in src/base"


def main() -> int:
    found = list(faults())
    print(*found or ["Only src/base calls the operating system."], sep="\n")
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main())
